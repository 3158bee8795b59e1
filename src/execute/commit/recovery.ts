import { decodeOutcomes } from '../../ledger/codecs/batches.ts';
import type { Entry } from '../../model/entry.ts';
import { entryAt, type Outcome } from '../../model/outcome.ts';
import type { Attempt, Checkpoint } from '../../model/task.ts';
import type { TemporaryName } from '../../stores/contract.ts';
import { temporaryOf } from '../../stores/temporary-name.ts';
import { forEachConcurrently } from '../../util/concurrency.ts';
import { mustBeNew } from '../actions/overwrite-policy.ts';
import { requireOwnFault } from '../attempts.ts';
import type { TransferContext } from '../context.ts';

export interface Recovered {
  /** Files that an earlier attempt finished, and that now stand under their names. */
  readonly adopted: Map<number, Outcome>;
  /** Files that it may have put there, though the destination cannot prove it, and how often each was about to be. */
  readonly inDoubt: Map<number, number>;
  /** Large files whose temporaries now belong to this attempt. */
  readonly checkpoints: Map<number, Checkpoint>;
}

/** Deals with what earlier attempts left of some entries. Afterwards no temporary of theirs remains. */
export async function recover(
  context: TransferContext,
  jobId: string,
  { lease, recovery }: Attempt,
  entries: readonly Entry[],
  indices: readonly number[],
): Promise<Recovered> {
  const { destination, settings, signal } = context;
  const recovered: Recovered = { adopted: new Map(), inDoubt: new Map(), checkpoints: new Map() };
  const intents = new Map<number, { epoch: number; outcome: Outcome }>();
  for (const { epoch, batch } of recovery.intents) {
    for (const outcome of decodeOutcomes(batch)) {
      intents.set(outcome.index, { epoch, outcome });
      recovered.inDoubt.set(outcome.index, (recovered.inDoubt.get(outcome.index) ?? 0) + 1);
    }
  }
  const checkpoints = new Map(recovery.checkpoints.map((saved) => [saved.index, saved]));
  if (settings.jobType === 'audit') return recovered;
  if (recovery.uncleanEpochs.length + intents.size + checkpoints.size === 0) return recovered;

  const nameOf = (index: number, epoch: number): TemporaryName =>
    temporaryOf(jobId, { ...lease, epoch }, entries, index);

  const adopt = async (index: number, epoch: number, outcome: Outcome): Promise<void> => {
    // Mostly it fails because the file has its name already.
    await destination.publish(nameOf(index, epoch), signal, mustBeNew(settings, false)).catch(() => {});
    if ((await destination.identityOf(entryAt(entries, index).path, signal)) === outcome.identity) {
      recovered.adopted.set(index, outcome);
    }
  };

  const takeOver = async (index: number, savedEpoch: number, checkpoint: Checkpoint): Promise<void> => {
    // A later attempt may have renamed the temporary, and died before it could say so.
    for (const epoch of [savedEpoch, ...recovery.uncleanEpochs.filter((untidy) => untidy > savedEpoch)]) {
      const name = { ...nameOf(index, epoch), upload: checkpoint.upload };
      if (await destination.takeOver(name, nameOf(index, lease.epoch).tag, signal)) {
        await context.saveCheckpoint(index, checkpoint);
        recovered.checkpoints.set(index, checkpoint);
        return;
      }
    }
    await destination.check(signal);
  };

  if (recovery.uncleanEpochs.length > 0 && destination.capabilities.upload === undefined)
    await destination.discard(context.probeName, signal).catch(() => context.noteOrphanedTemporary());
  const files = indices.filter((index) => entryAt(entries, index).kind !== 'directory');
  await forEachConcurrently(files, destination.capabilities.concurrency, async (index) => {
    const [intent, saved] = [intents.get(index), checkpoints.get(index)];
    try {
      if (intent !== undefined) await adopt(index, intent.epoch, intent.outcome);
      if (saved !== undefined && !recovered.adopted.has(index)) await takeOver(index, saved.epoch, saved.checkpoint);
      for (const epoch of recovery.uncleanEpochs) await destination.discard(nameOf(index, epoch), signal);
    } catch (error) {
      // The copy will meet the same error, and fail the file by name.
      await requireOwnFault(context, error);
      context.noteOrphanedTemporary();
    }
    if (saved !== undefined && !recovered.checkpoints.has(index)) await context.saveCheckpoint(index, undefined);
  });
  return recovered;
}
