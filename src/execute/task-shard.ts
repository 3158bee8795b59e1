import type { SliceOrder, SliceResult, WorkerApi } from '../daemons/worker/copier-api.ts';
import { unpackEntries } from '../ledger/codecs/batches.ts';
import { spoiltIndices, standingOutcomes } from '../ledger/codecs/task-records.ts';
import type { Entry } from '../model/entry.ts';
import { hasKind, messageOf } from '../model/ferry-error.ts';
import { entryAt, plainOutcome } from '../model/outcome.ts';
import { KIB } from '../model/units.ts';
import type { Channel } from '../process/rpc-channel.ts';
import { AbsenceProver } from '../stores/absence.ts';
import { temporaryOf, writeProbeOf } from '../stores/temporary-name.ts';
import { inLanes, sharedAbortController } from '../util/concurrency.ts';
import { AccessGuard } from './access-guard.ts';
import { compareEntry } from './actions/compare.ts';
import { copyFile, makeDirectory, stampDirectory } from './actions/copy.ts';
import { GroupCommit } from './commit/group-commit.ts';
import { Forewarning } from './commit/intent-batcher.ts';
import { recover, type Recovered } from './commit/recovery.ts';
import type { FileItem, TransferContext } from './context.ts';
import { acrossDirectories } from './directory-interleaving.ts';

/** For sharing a task out evenly: making a file costs about as much as copying this many bytes. */
const ENTRY_WEIGHT_BYTES = 64 * KIB;
/** Where so small a file does not fit, the next will not either. A larger one waits while the others go on. */
const SMALL_FILE_BYTES = 64 * KIB;

export type ThreadResources = Pick<
  TransferContext,
  | 'source'
  | 'destination'
  | 'copies'
  | 'allowance'
  | 'fileAllowance'
  | 'buffers'
  | 'blocks'
  | 'memory'
  | 'breather'
  | 'permit'
  | 'waits'
  | 'openedMs'
>;

/** One thread's work on its share of a task. */
export class Slice {
  readonly #order: SliceOrder;
  readonly #entries: readonly Entry[];
  readonly #spoilt: ReadonlySet<number>;
  readonly #context: TransferContext;
  readonly #group: GroupCommit;
  readonly #stop = sharedAbortController();
  #trouble: string | undefined;
  #shortage: string | undefined;
  #hasLitter = false;

  constructor(order: SliceOrder, resources: ThreadResources, worker: Channel<WorkerApi>) {
    const { lease, entries } = order.attempt;
    this.#order = order;
    this.#entries = unpackEntries(entries);
    this.#spoilt = spoiltIndices(order.attempt);
    const intend = (batch: Buffer): Promise<void> => worker.call('intend', lease, batch);
    const forewarning = new Forewarning(intend);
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
      noteLitter: () => (this.#hasLitter = true),
    };
    this.#group = new GroupCommit(
      { ...this.#context, signal: sharedAbortController().signal },
      this.#entries,
      {
        intend,
        record: (packed) => worker.call('record', lease, packed, resources.waits.take()),
      },
      (error) => this.#fail(error),
    );
  }

  async run(): Promise<SliceResult> {
    const { source, destination, signal } = this.#context;
    const { jobId, attempt, maxLanes } = this.#order;
    let isRecovering = false;
    let isRecovered = false;
    try {
      await source.check(signal);
      await destination.check(signal);
      const indices = this.#unsettledIndices();
      isRecovering = true;
      const recovered = await recover(this.#context, jobId, attempt, this.#entries, indices);
      isRecovered = true;
      const lanes = Math.min(maxLanes, Math.max(source.abilities.lanes, destination.abilities.lanes));
      const isSpread = lanes > 1 && destination.abilities.prefersSpread;
      const inOrder = isSpread ? acrossDirectories(this.#entries, indices) : indices;
      await inLanes(inOrder, lanes, (index) => this.#settle(index, recovered));
    } catch (error) {
      if (!signal.aborted) this.#fail(error);
    }
    await this.#group.flush();
    return {
      trouble: this.#trouble,
      shortage: this.#shortage,
      sweptEarlierEpochs: isRecovered && !this.#hasLitter,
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
      if (context.breather.isDue) await context.breather.breathe();
      if (context.permit.hasRunOut) await context.permit.renew(context.signal);
      context.signal.throwIfAborted();
      const { jobType, symlinks } = context.settings;
      const isStamp = this.#order.attempt.kind === 'directory-metadata';
      const isCopied = entry.kind === 'file' || (entry.kind === 'symlink' && symlinks === 'preserve');
      if (isCopied && context.fileAllowance.isLimited) await context.fileAllowance.take(1, context.signal);
      if (adopted !== undefined) {
        this.#group.add(adopted);
      } else if (jobType === 'audit' && (isCopied || isStamp || entry.mark === 'extra')) {
        this.#group.add(await compareEntry(context, index, entry));
      } else if (isCopied) {
        const item = this.#itemFor(index, entry, recovered);
        const outcome = await copyFile(context, item);
        this.#group.add(outcome, item.isStaged ? item : undefined);
      } else if (entry.kind === 'directory') {
        this.#group.add(await (isStamp ? stampDirectory : makeDirectory)(context, index, entry));
      } else {
        this.#group.add(plainOutcome(index, entry, 'skipped', entry.kind, Date.now()));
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
      isSpoilt: entry.mark === 'bad-copy' || this.#spoilt.has(index),
      checkpoint: checkpoints.get(index),
    };
  }

  /** Slices are runs of neighbours, so that threads seldom meet in one directory. */
  #unsettledIndices(): number[] {
    const { attempt, part, parts } = this.#order;
    const standing = standingOutcomes(attempt);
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
