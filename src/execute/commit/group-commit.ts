// Collects a shard's outcomes, and has the commit strategy make them durable many at a time. One sync for a thousand
// small files is what lets ferry sync every copy and still be fast.

import { hasKind } from '../../model/ferry-error.ts';
import { failedOutcome, type Outcome } from '../../model/outcome.ts';
import { FULL_PACK_BYTES } from '../../model/pack.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import { outcomeForTakenName } from '../actions/existing-copy.ts';
import { HANDLERS } from '../actions/handlers.ts';
import type { WorkItem } from '../context.ts';
import { throwIfOutage } from '../outage.ts';
import { MAX_TRIES, withRetries } from '../retries.ts';
import type { ActionContext, GroupWaits, PendingOutcome } from './strategy.ts';

/** While a rate limit sets the pace there is time for more syncs, and progress should show as evenly as the bytes flow. */
const WAIT_MS: GroupWaits = { unlimited: 1000, limited: 200 };
/** A thread's first groups are small, so that files appear soon after a job starts or resumes. */
const FIRST_WAIT_MS = 100;
/** A limit sets the pace if the thread waits for it for at least this share of the time. */
const LIMITED_SHARE = 0.25;

export interface GroupListener {
  /** Records committed outcomes in the ledger. `batch` is their encoded form, if the strategy has made it already. */
  record(outcomes: readonly Outcome[], batch: Buffer | undefined): Promise<void>;
  /** Hears that a group could not be committed. Its entries have no outcome, so a later attempt does them again. */
  onFailure(error: unknown): void;
}

export class GroupCommit {
  readonly #context: ActionContext;
  readonly #listener: GroupListener;
  #waiting: PendingOutcome[] = [];
  #heldBytes = 0;
  #draining: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #commits: Promise<void> = Promise.resolve();

  constructor(context: ActionContext, listener: GroupListener) {
    // A shard that is told to stop still commits what it has copied.
    this.#context = { ...context, signal: NEVER_ABORTED };
    this.#listener = listener;
  }

  /** If the group is full, this returns a promise. The caller must wait for that before it copies another file. */
  add(item: WorkItem, outcome: Outcome): Promise<void> | undefined {
    this.#waiting.push({ item, outcome });
    this.#heldBytes += this.#context.strategy.bytesHeldFor?.(item) ?? 0;
    if (this.#timer === undefined) this.#flushLater();
    if (this.#heldBytes < FULL_PACK_BYTES) return undefined;
    this.#draining ??= this.flush();
    return this.#draining;
  }

  /** Resolves once everything that was added has been recorded, or has been reported to `onFailure`. */
  flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#commits = this.#commits.then(async () => {
      clearTimeout(this.#timer);
      this.#timer = undefined;
      const group = this.#waiting;
      this.#waiting = [];
      this.#heldBytes = 0;
      this.#draining = undefined;
      try {
        if (group.length > 0) await this.#commit(group);
      } catch (error) {
        this.#listener.onFailure(error);
        await this.#context.strategy.rollBack(group);
      }
    });
    return this.#commits;
  }

  #flushLater(): void {
    const { byteLimiter, fileLimiter } = this.#context;
    const { limited, unlimited } = this.#waits();
    const waitedBeforeMs = byteLimiter.waitedMs + fileLimiter.waitedMs;
    this.#timer = setTimeout(() => {
      const waitedMs = byteLimiter.waitedMs + fileLimiter.waitedMs - waitedBeforeMs;
      if (waitedMs >= limited * LIMITED_SHARE) void this.flush();
      else this.#timer = setTimeout(() => void this.flush(), unlimited - limited);
    }, limited);
  }

  #waits(): GroupWaits {
    const { openedMs, strategy } = this.#context;
    if (strategy.groupWaitMs !== undefined) return strategy.groupWaitMs;
    const mostMs = FIRST_WAIT_MS + performance.now() - openedMs;
    return { unlimited: Math.min(WAIT_MS.unlimited, mostMs), limited: Math.min(WAIT_MS.limited, mostMs) };
  }

  async #commit(group: readonly PendingOutcome[]): Promise<void> {
    const batch = await this.#context.strategy.commit(group, {
      afterPublishError: (item, error) => this.#afterPublishError(item, error),
      repeat: (item) => HANDLERS[item.action](this.#context, item),
    });
    const outcomes = group.flatMap(({ outcome }) => outcome ?? []);
    if (outcomes.length > 0) await this.#listener.record(outcomes, batch);
  }

  async #afterPublishError(item: WorkItem, error: unknown): Promise<Outcome | undefined> {
    const context = this.#context;
    await throwIfOutage(context, error);
    await context.strategy.abandon(item);
    if (hasKind(error, 'name-taken')) {
      return withRetries(context, item, async () => {
        const outcome = await outcomeForTakenName(context, item);
        if (outcome === undefined) throw error;
        return outcome;
      });
    }
    // A lost temporary is copied again by the next attempt, not by this one. This epoch's intent says that its temporary
    // is complete, so after a crash a half-written one of the same name would be published.
    if (hasKind(error, 'not-found') && item.intentCount + 1 < MAX_TRIES) return undefined;
    await context.strategy.requireWritable(item.entry, error, context.signal);
    return failedOutcome(item.index, item.entry, error, Date.now());
  }
}
