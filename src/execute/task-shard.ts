// One thread's work on its part of a task: recover what earlier attempts left, carry out each entry's action, and
// commit the outcomes in groups.

import { decodeEntries, decodeOutcomes } from '../ledger/codecs/batches.ts';
import { badCopyIndices, currentOutcomes, encodeWithCounts } from '../ledger/codecs/task-records.ts';
import { isWriting } from '../model/action.ts';
import type { Entry } from '../model/entry.ts';
import { hasKind, messageOf } from '../model/ferry-error.ts';
import { linkTargetOf, type LinkTarget } from '../model/hard-links.ts';
import type { JobSettings } from '../model/job.ts';
import { entryAt } from '../model/outcome.ts';
import type { Attempt, Checkpoint, CleanupResult, EncodedOutcomes, NameClaim, RunPhase } from '../model/task.ts';
import { KIB } from '../model/units.ts';
import { actionPolicyOf, planAction, type ActionPolicy } from '../scan/plan-action.ts';
import { AbsenceProver } from '../stores/absence.ts';
import { temporaryOf, writeProbeOf } from '../stores/temporary-name.ts';
import { forEachConcurrently, sharedAbortController } from '../util/concurrency.ts';
import { HANDLERS } from './actions/handlers.ts';
import { linkTargetFinder } from './actions/hard-link.ts';
import { GroupCommit } from './commit/group-commit.ts';
import { actionContextOf } from './commit/strategies.ts';
import { NOTHING_RECOVERED, type ActionContext, type Recovered } from './commit/strategy.ts';
import type { ShardContext, ThreadResources, WorkItem } from './context.ts';
import { interleaveDirectories } from './directory-interleaving.ts';
import { MetadataGuard } from './metadata-guard.ts';
import { MetadataRecorder } from './metadata-recorder.ts';

/** To divide a task evenly, creating a file is taken to cost as much as copying this many bytes. */
const ENTRY_WEIGHT_BYTES = 64 * KIB;
/** If a file of this size does not fit, no other will, so the shard stops. A larger file is left for later instead. */
const SMALL_FILE_BYTES = 64 * KIB;

export interface ShardRequest {
  readonly settings: JobSettings;
  readonly jobId: string;
  readonly runNumber: number;
  readonly attempt: Attempt;
  /** The attempt is divided into `shardCount` shards, and this is the one with `shardIndex`. */
  readonly shardIndex: number;
  readonly shardCount: number;
  /** The most entries that the shard may have in flight. */
  readonly maxConcurrency: number;
  readonly recordsMd5: boolean;
  readonly isLedgerShared: boolean;
  /** See `ShardContext.hasRivals`. */
  readonly hasRivals: boolean;
}

export interface ShardResult extends CleanupResult {
  /** The outage that stopped the shard. It is undefined if the shard finished, was told to stop, or lost its lease. */
  readonly outage: string | undefined;
  /** Why a file was left for later: it fitted in no destination folder. */
  readonly shortage?: string;
  /** An object was left for later, because the source is restoring it from an archive. */
  readonly awaitsRestore?: boolean;
}

/** The shard's access to the ledger. Each write throws `refused` if the attempt's lease has been lost. */
export interface TaskJournal {
  storeIntents(batch: Buffer): Promise<readonly NameClaim[]>;
  record(outcomes: EncodedOutcomes): Promise<void>;
  saveCheckpoint(index: number, checkpoint: Checkpoint | undefined): Promise<void>;
  findLinkTargets(linkKeys: readonly string[]): Promise<readonly LinkTarget[]>;
}

export class TaskShard {
  readonly #request: ShardRequest;
  readonly #entries: readonly Entry[];
  readonly #policy: ActionPolicy;
  readonly #badCopies: ReadonlySet<number>;
  readonly #intentCounts: ReadonlyMap<number, number>;
  readonly #context: ActionContext;
  readonly #group: GroupCommit;
  readonly #stopping = sharedAbortController();
  #outage: string | undefined;
  #shortage: string | undefined;
  #awaitsRestore = false;
  #hasOrphanedTemporary = false;

  constructor(request: ShardRequest, resources: ThreadResources, journal: TaskJournal) {
    const { settings, jobId, attempt } = request;
    const { signal } = this.#stopping;
    this.#request = request;
    this.#entries = decodeEntries(attempt.entries);
    this.#policy = actionPolicyOf(settings);
    this.#badCopies = badCopyIndices(attempt);
    this.#intentCounts = intentCountsOf(attempt);
    const context: ShardContext = {
      ...resources,
      settings,
      jobId,
      lease: attempt.lease,
      entries: this.#entries,
      isOnlyShard: request.shardCount === 1,
      signal,
      absence: new AbsenceProver(resources.source, this.#entries),
      deletions: new AbsenceProver(
        resources.source,
        this.#entries.map((entry) => entry.details?.origin ?? entry),
        { allowsOtherKind: true },
      ),
      runNumber: request.runNumber,
      trashFolder: `${jobId}/${request.runNumber}`,
      hasRivals: request.hasRivals,
      guard: new MetadataGuard(resources, settings, signal),
      recorder: new MetadataRecorder(settings, resources),
      findLinkTarget: linkTargetFinder(this.#entries, (linkKeys) => journal.findLinkTargets(linkKeys)),
      probeName: writeProbeOf(jobId, attempt.lease.taskId),
      mailboxes: new Map(),
      recordsMd5: request.recordsMd5,
      isLedgerShared: request.isLedgerShared,
      saveCheckpoint: (index, checkpoint) => journal.saveCheckpoint(index, checkpoint),
      storeIntents: (batch) => journal.storeIntents(batch),
      noteOrphanedTemporary: () => {
        this.#hasOrphanedTemporary = true;
      },
    };
    this.#context = actionContextOf(context);
    this.#group = new GroupCommit(this.#context, {
      record: (outcomes, batch) => {
        const committedMs = resources.destination.capabilities.hasLocalClock ? Date.now() : undefined;
        const linked = context.recorder.keepsHardLinks ? outcomes : [];
        const linkTargets = linked.flatMap(
          (outcome) => linkTargetOf(entryAt(this.#entries, outcome.index), outcome, committedMs) ?? [],
        );
        return journal.record({ ...encodeWithCounts(this.#entries, outcomes, batch), committedMs, linkTargets });
      },
      onFailure: (error) => this.#fail(error),
    });
  }

  /** It never throws. Entries that get no outcome stay in the task, for the next attempt. */
  async run(): Promise<ShardResult> {
    const { source, destination, signal } = this.#context;
    let recovery: 'not started' | 'started' | 'done' = 'not started';
    try {
      await source.check(signal);
      await destination.check(signal);
      const indices = this.#indicesWithoutOutcome();
      recovery = 'started';
      const recovered = await this.#recover(indices);
      recovery = 'done';
      await this.#executeAll(indices, recovered);
    } catch (error) {
      if (!signal.aborted) this.#fail(error);
    }
    await this.#group.flush();
    await this.#context.strategy.finish?.();
    return {
      outage: this.#outage,
      shortage: this.#shortage,
      // A shard that was stopped has other work left, which need not wait.
      awaitsRestore: this.#awaitsRestore && !signal.aborted,
      cleanedEarlierEpochs: recovery === 'done' && !this.#hasOrphanedTemporary,
      // A recovery that was cut short may have renamed a temporary to this epoch without saving its checkpoint.
      mayHaveLeftTemporaries: this.#hasOrphanedTemporary || recovery === 'started',
    };
  }

  /** Makes `run` return soon. What has been copied is still committed, and large files save a checkpoint. */
  stop(): void {
    this.#stopping.abort();
  }

  async #recover(indices: readonly number[]): Promise<Recovered> {
    if (!isWriting(this.#policy.file)) return NOTHING_RECOVERED;
    return this.#context.strategy.recover({ recovery: this.#request.attempt.recovery, indices });
  }

  async #executeAll(indices: readonly number[], recovered: Recovered): Promise<void> {
    const { source, destination, strategy } = this.#context;
    if (this.#request.attempt.kind === 'directory-metadata' && isWriting(this.#policy.file))
      await strategy.prepareDirectories?.(indices.map((index) => entryAt(this.#entries, index).path));
    const preferred = Math.max(source.capabilities.concurrency, destination.capabilities.concurrency);
    const concurrency = Math.min(this.#request.maxConcurrency, preferred);
    const isInterleaved = concurrency > 1 && destination.capabilities.prefersSpread;
    const ordered = isInterleaved ? interleaveDirectories(this.#entries, indices) : indices;
    return forEachConcurrently(ordered, concurrency, (index) => this.#execute(index, recovered));
  }

  async #execute(index: number, recovered: Recovered): Promise<void> {
    const context = this.#context;
    const { yielder, leaseGuard, fileLimiter, signal } = context;
    const item = this.#workItemAt(index, recovered);
    try {
      if (yielder.isDue) await yielder.yieldNow();
      if (leaseGuard.hasExpired) await leaseGuard.renew(signal);
      signal.throwIfAborted();
      if (fileLimiter.isLimited && item.entry.kind !== 'directory' && item.action !== 'skip')
        await fileLimiter.take(1, signal);
      const outcome = recovered.adopted.get(index) ?? (await HANDLERS[item.action](context, item));
      const draining = this.#group.add(item, outcome);
      if (draining !== undefined) await draining;
    } catch (error) {
      if (hasKind(error, 'restoring')) {
        this.#awaitsRestore = true;
        return;
      }
      if (hasKind(error, 'full')) {
        this.#shortage ??= messageOf(error);
        if (item.entry.sizeBytes > SMALL_FILE_BYTES) return;
      }
      // This stops the other entries in flight too, so that they do not each run into the same outage.
      if (!signal.aborted) this.#fail(error);
      throw error;
    }
  }

  #workItemAt(index: number, { checkpoints }: Recovered): WorkItem {
    const { jobId, attempt } = this.#request;
    const entry = entryAt(this.#entries, index);
    const intentCount = this.#intentCounts.get(index) ?? 0;
    const isRetry = attempt.round > 0;
    return {
      index,
      entry,
      isRetry,
      // No worker is ever given an `unlisted` task.
      action: planAction(entry, attempt.kind as RunPhase, this.#policy, isRetry),
      temporary: temporaryOf(jobId, attempt.lease, this.#entries, index),
      intentCount,
      isInDoubt: intentCount > 0,
      hasBadCopy: entry.mark === 'bad-copy' || this.#badCopies.has(index),
      isWritten: false,
      checkpoint: checkpoints.get(index),
    };
  }

  /** Each shard gets neighbouring entries, so that two threads seldom work in the same directory. */
  #indicesWithoutOutcome(): number[] {
    const { attempt, shardIndex, shardCount } = this.#request;
    const outcomes = currentOutcomes(attempt);
    const totalWeight = attempt.sizeBytes + attempt.entryCount * ENTRY_WEIGHT_BYTES;
    const indices: number[] = [];
    let weightBefore = 0;
    for (const [index, { sizeBytes }] of this.#entries.entries()) {
      const owner = Math.min(shardCount - 1, Math.floor((weightBefore / totalWeight) * shardCount));
      if (owner === shardIndex && !outcomes.has(index)) indices.push(index);
      weightBefore += sizeBytes + ENTRY_WEIGHT_BYTES;
    }
    return indices;
  }

  #fail(error: unknown): void {
    const isLeaseLost = hasKind(error, 'refused');
    if (!isLeaseLost) this.#outage ??= messageOf(error);
    this.stop();
  }
}

/** How many intents earlier attempts have stored for each entry, by its index. */
function intentCountsOf({ recovery }: Attempt): Map<number, number> {
  const counts = new Map<number, number>();
  for (const { batch } of recovery.intents) {
    for (const { index } of decodeOutcomes(batch)) counts.set(index, (counts.get(index) ?? 0) + 1);
  }
  return counts;
}
