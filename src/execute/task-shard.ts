import type { ShardRequest, ShardResult, WorkerApi } from '../daemons/worker/copier-api.ts';
import { decodeEntries } from '../ledger/codecs/batches.ts';
import { badCopyIndices, currentOutcomes } from '../ledger/codecs/task-records.ts';
import type { Entry } from '../model/entry.ts';
import { hasKind, messageOf } from '../model/ferry-error.ts';
import { entryAt, basicOutcome } from '../model/outcome.ts';
import { KIB } from '../model/units.ts';
import type { RpcChannel } from '../process/rpc-channel.ts';
import { AbsenceProver } from '../stores/absence.ts';
import { temporaryOf, writeProbeOf } from '../stores/temporary-name.ts';
import { forEachConcurrently, sharedAbortController } from '../util/concurrency.ts';
import { AccessGuard } from './access-guard.ts';
import { compareEntry } from './actions/compare.ts';
import { copyFile, makeDirectory, setDirectoryMetadata } from './actions/copy.ts';
import { GroupCommit } from './commit/group-commit.ts';
import { IntentBatcher } from './commit/intent-batcher.ts';
import { recover, type Recovered } from './commit/recovery.ts';
import type { FileItem, TransferContext } from './context.ts';
import { interleaveDirectories } from './directory-interleaving.ts';

/** For sharing a task out evenly: making a file costs about as much as copying this many bytes. */
const ENTRY_WEIGHT_BYTES = 64 * KIB;
/** Where so small a file does not fit, the next will not either. A larger one waits while the others go on. */
const SMALL_FILE_BYTES = 64 * KIB;

export type ThreadResources = Pick<
  TransferContext,
  | 'source'
  | 'destination'
  | 'copies'
  | 'byteLimiter'
  | 'fileLimiter'
  | 'buffers'
  | 'blocks'
  | 'memory'
  | 'yielder'
  | 'leaseGuard'
  | 'waits'
  | 'openedMs'
>;

/** One thread's work on its share of a task. */
export class TaskShard {
  readonly #order: ShardRequest;
  readonly #entries: readonly Entry[];
  readonly #spoilt: ReadonlySet<number>;
  readonly #context: TransferContext;
  readonly #group: GroupCommit;
  readonly #stop = sharedAbortController();
  #trouble: string | undefined;
  #shortage: string | undefined;
  #hasLitter = false;

  constructor(order: ShardRequest, resources: ThreadResources, worker: RpcChannel<WorkerApi>) {
    const { lease, entries } = order.attempt;
    this.#order = order;
    this.#entries = decodeEntries(entries);
    this.#spoilt = badCopyIndices(order.attempt);
    const storeIntent = (batch: Buffer): Promise<void> => worker.call('storeIntent', lease, batch);
    const forewarning = new IntentBatcher(storeIntent);
    this.#context = {
      ...resources,
      settings: order.settings,
      absence: new AbsenceProver(resources.source, this.#entries),
      access: new AccessGuard(resources, order.settings, this.#stop.signal),
      probeName: writeProbeOf(order.jobId, lease.taskId),
      recordsMd5: order.recordsMd5,
      hasRivals: order.hasRivals,
      signal: this.#stop.signal,
      saveCheckpoint: (index, checkpoint) =>
        worker.call('checkpoint', lease, index, checkpoint, resources.waits.take()),
      forewarn: (outcome) => forewarning.give(outcome),
      noteOrphanedTemporary: () => (this.#hasLitter = true),
    };
    this.#group = new GroupCommit(
      { ...this.#context, signal: sharedAbortController().signal },
      this.#entries,
      {
        storeIntent,
        record: (packed) => worker.call('record', lease, packed, resources.waits.take()),
      },
      (error) => this.#fail(error),
    );
  }

  async run(): Promise<ShardResult> {
    const { source, destination, signal } = this.#context;
    const { jobId, attempt, maxConcurrency } = this.#order;
    let isRecovering = false;
    let isRecovered = false;
    try {
      await source.check(signal);
      await destination.check(signal);
      const indices = this.#unsettledIndices();
      isRecovering = true;
      const recovered = await recover(this.#context, jobId, attempt, this.#entries, indices);
      isRecovered = true;
      const concurrency = Math.min(
        maxConcurrency,
        Math.max(source.capabilities.concurrency, destination.capabilities.concurrency),
      );
      const isSpread = concurrency > 1 && destination.capabilities.prefersSpread;
      const inOrder = isSpread ? interleaveDirectories(this.#entries, indices) : indices;
      await forEachConcurrently(inOrder, concurrency, (index) => this.#settle(index, recovered));
    } catch (error) {
      if (!signal.aborted) this.#fail(error);
    }
    await this.#group.flush();
    return {
      outage: this.#trouble,
      shortage: this.#shortage,
      cleanedEarlierEpochs: isRecovered && !this.#hasLitter,
      mayHaveLeftTemporaries: this.#hasLitter || isRecovering !== isRecovered,
    };
  }

  yield(): void {
    this.#stop.abort();
  }

  async #settle(index: number, recovered: Recovered): Promise<void> {
    const context = this.#context;
    const entry = entryAt(this.#entries, index);
    const adopted = recovered.adopted.get(index);
    try {
      if (context.yielder.isDue) await context.yielder.yieldNow();
      if (context.leaseGuard.hasRunOut) await context.leaseGuard.renew(context.signal);
      context.signal.throwIfAborted();
      const { jobType, symlinks } = context.settings;
      const isStamp = this.#order.attempt.kind === 'directory-metadata';
      const isCopied = entry.kind === 'file' || (entry.kind === 'symlink' && symlinks === 'preserve');
      if (isCopied && context.fileLimiter.isLimited) await context.fileLimiter.take(1, context.signal);
      if (adopted !== undefined) {
        this.#group.add(adopted);
      } else if (jobType === 'audit' && (isCopied || isStamp || entry.mark === 'extra')) {
        this.#group.add(await compareEntry(context, index, entry));
      } else if (isCopied) {
        const item = this.#itemFor(index, entry, recovered);
        const outcome = await copyFile(context, item);
        this.#group.add(outcome, item.isStaged ? item : undefined);
      } else if (entry.kind === 'directory') {
        this.#group.add(await (isStamp ? setDirectoryMetadata : makeDirectory)(context, index, entry));
      } else {
        this.#group.add(basicOutcome(index, entry, 'skipped', entry.kind, Date.now()));
      }
    } catch (error) {
      if (hasKind(error, 'full')) this.#shortage ??= messageOf(error);
      if (hasKind(error, 'full') && entry.sizeBytes > SMALL_FILE_BYTES) return;
      // The other lanes stop too, and do not each run into the same trouble.
      if (!context.signal.aborted) this.#fail(error);
      throw error;
    }
  }

  #itemFor(index: number, entry: Entry, { inDoubt, checkpoints }: Recovered): FileItem {
    return {
      index,
      entry,
      temporary: temporaryOf(this.#order.jobId, this.#order.attempt.lease, this.#entries, index),
      mustCopy: inDoubt.has(index),
      timesStaged: inDoubt.get(index) ?? 0,
      hasBadCopy: entry.mark === 'bad-copy' || this.#spoilt.has(index),
      checkpoint: checkpoints.get(index),
    };
  }

  /** Slices are runs of neighbours, so that threads seldom meet in one directory. */
  #unsettledIndices(): number[] {
    const { attempt, part, parts } = this.#order;
    const standing = currentOutcomes(attempt);
    const totalWeight = attempt.sizeBytes + attempt.entryCount * ENTRY_WEIGHT_BYTES;
    const indices: number[] = [];
    let weightBefore = 0;
    for (const [index, { sizeBytes }] of this.#entries.entries()) {
      const owner = Math.min(parts - 1, Math.floor((weightBefore / totalWeight) * parts));
      if (owner === part && !standing.has(index)) indices.push(index);
      weightBefore += sizeBytes + ENTRY_WEIGHT_BYTES;
    }
    return indices;
  }

  #fail(error: unknown): void {
    if (!hasKind(error, 'refused')) this.#trouble ??= messageOf(error);
    this.#stop.abort();
  }
}
