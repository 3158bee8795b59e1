// Deals with the temporaries that earlier attempts at a task have left on a file system.

import { decodeEntries, decodeOutcomes } from '../../ledger/codecs/batches.ts';
import type { Entry } from '../../model/entry.ts';
import { entryAt, type Outcome } from '../../model/outcome.ts';
import type { Checkpoint, UncleanTask } from '../../model/task.ts';
import type { StagedDestination, TemporaryName } from '../../stores/contract/destination.ts';
import { temporaryOf, writeProbeOf } from '../../stores/temporary-name.ts';
import { forEachConcurrently } from '../../util/concurrency.ts';
import type { ShardContext } from '../context.ts';
import { throwIfOutage } from '../outage.ts';
import { mustBeNew, protectsOthersWork } from '../overwrite-policy.ts';
import { unstage } from './staging-directories.ts';
import { NOTHING_RECOVERED, type Recovered, type RecoveryRequest } from './strategy.ts';

/**
 * Publishes the temporaries that have an intent, takes over those that have a checkpoint, and removes all others.
 * Afterwards a worker of an earlier epoch that was only frozen has nothing left to rename.
 */
export async function recoverTemporaries(
  context: ShardContext,
  destination: StagedDestination,
  { recovery, indices }: RecoveryRequest,
): Promise<Recovered> {
  const { settings, jobId, lease, entries, signal } = context;
  const { uncleanEpochs } = recovery;
  if (uncleanEpochs.length + recovery.intents.length + recovery.checkpoints.length === 0) return NOTHING_RECOVERED;

  const latestIntents = new Map<number, { epoch: number; outcome: Outcome }>();
  for (const { epoch, batch } of recovery.intents) {
    for (const outcome of decodeOutcomes(batch)) latestIntents.set(outcome.index, { epoch, outcome });
  }
  const savedCheckpoints = new Map(recovery.checkpoints.map((saved) => [saved.index, saved]));
  const adopted = new Map<number, Outcome>();
  const checkpoints = new Map<number, Checkpoint>();
  const temporaryIn = (epoch: number, index: number): TemporaryName =>
    temporaryOf(jobId, { ...lease, epoch }, entries, index);

  const adopt = async (index: number, epoch: number, outcome: Outcome): Promise<void> => {
    // The rename usually fails because the earlier attempt has done it already. The identity shows whether it has.
    // A file that the policy may protect is not replaced here. The entry is then copied again, in the usual way.
    const needsFreeName = mustBeNew(settings, false) || protectsOthersWork(settings);
    await destination.publish(temporaryIn(epoch, index), signal, needsFreeName).catch(() => {});
    const identity = await destination.identityOf(entryAt(entries, index).path, signal);
    if (identity === outcome.identity) adopted.set(index, outcome);
  };

  const takeOver = async (index: number, savedEpoch: number, checkpoint: Checkpoint): Promise<void> => {
    // A later attempt may have taken the temporary over, and died before it could save the checkpoint again.
    for (const epoch of [savedEpoch, ...uncleanEpochs.filter((unclean) => unclean > savedEpoch)]) {
      if (await destination.takeOver(temporaryIn(epoch, index), temporaryIn(lease.epoch, index).tag, signal)) {
        await context.saveCheckpoint(index, checkpoint);
        checkpoints.set(index, checkpoint);
        return;
      }
    }
    // Before the checkpoint is dropped, make sure that the temporary is not merely hidden by a lost mount.
    await destination.check(signal);
  };

  if (uncleanEpochs.length > 0)
    await destination.discard(context.probeName, signal).catch(() => context.noteOrphanedTemporary());

  for (const epoch of uncleanEpochs) {
    const earlier = { jobId, lease: { ...lease, epoch }, entries };
    const isUnstaged = await unstage(destination, earlier, signal).catch((error: unknown) =>
      throwIfOutage(context, error),
    );
    if (!isUnstaged) context.noteOrphanedTemporary();
  }

  const files = indices.filter((index) => entryAt(entries, index).kind !== 'directory');
  await forEachConcurrently(files, destination.capabilities.concurrency, async (index) => {
    const intent = latestIntents.get(index);
    const saved = savedCheckpoints.get(index);
    try {
      if (intent !== undefined) await adopt(index, intent.epoch, intent.outcome);
      if (saved !== undefined && !adopted.has(index)) await takeOver(index, saved.epoch, saved.checkpoint);
      for (const epoch of uncleanEpochs) await destination.discard(temporaryIn(epoch, index), signal);
    } catch (error) {
      // An error of this file alone is not reported here. The copy will meet it too, and fail the file by name.
      await throwIfOutage(context, error);
      context.noteOrphanedTemporary();
    }
    if (saved !== undefined && !checkpoints.has(index)) await context.saveCheckpoint(index, undefined);
  });
  return { adopted, checkpoints };
}

export async function discardTemporaries(
  destination: StagedDestination,
  jobId: string,
  task: UncleanTask,
  signal: AbortSignal,
): Promise<void> {
  const { concurrency } = destination.capabilities;
  const entries = decodeEntries(task.entries);
  for (const epoch of task.recovery.uncleanEpochs)
    await unstage(destination, { jobId, lease: { taskId: task.id, epoch }, entries }, signal);
  await forEachConcurrently(possibleTemporaries(jobId, task, entries), concurrency, (name) =>
    destination.discard(name, signal),
  );
}

function* possibleTemporaries(jobId: string, task: UncleanTask, entries: readonly Entry[]): Generator<TemporaryName> {
  const taskId = task.id;
  for (const { epoch, index } of task.recovery.checkpoints) yield temporaryOf(jobId, { taskId, epoch }, entries, index);
  yield writeProbeOf(jobId, taskId);
  for (const epoch of task.recovery.uncleanEpochs) {
    for (const [index, { kind }] of entries.entries()) {
      if (kind !== 'directory') yield temporaryOf(jobId, { taskId, epoch }, entries, index);
    }
  }
}
