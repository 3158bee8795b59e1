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
import type { ActionContext, PendingOutcome } from './strategy.ts';

const WAIT_MS = 1000;
/** A thread's first groups are small, so that files appear soon after a job starts or resumes. */
const FIRST_WAIT_MS = 100;
/** Under a rate limit there is time for more syncs, and progress should show as evenly as the bytes flow. */
const LIMITED_WAIT_MS = 200;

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
    this.#timer ??= setTimeout(() => void this.flush(), this.#waitMs());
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

  #waitMs(): number {
    const { byteLimiter, fileLimiter, openedMs, strategy } = this.#context;
    const isLimited = byteLimiter.isLimited || fileLimiter.isLimited;
    if (strategy.groupWaitMs !== undefined) return strategy.groupWaitMs[isLimited ? 'limited' : 'unlimited'];
    return Math.min(isLimited ? LIMITED_WAIT_MS : WAIT_MS, FIRST_WAIT_MS + performance.now() - openedMs);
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
