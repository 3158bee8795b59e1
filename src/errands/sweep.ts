import { unpackEntries } from '../ledger/codecs/batches.ts';
import type { UntidyTask } from '../model/task.ts';
import { inLanes, sharedAbortController } from '../runtime/concurrency.ts';
import { openDestination, type Ends } from '../stores/stores.ts';
import type { TemporaryName } from '../stores/store.ts';
import { temporaryOf, writeProbeOf } from '../stores/temporary-name.ts';

/** Removes the temporaries that a task may have left. */
export async function sweep(jobId: string, ends: Ends, task: UntidyTask): Promise<void> {
  const destination = await openDestination(ends);
  const { signal } = sharedAbortController();
  await destination.check(signal);
  await inLanes(temporariesOf(jobId, task), destination.abilities.lanes, (name) => destination.discard(name, signal));
}

function* temporariesOf(
  jobId: string,
  { id: taskId, entries: batch, leftovers }: UntidyTask,
): Generator<TemporaryName> {
  const entries = unpackEntries(batch);
  const nameOf = (index: number, epoch: number): TemporaryName => temporaryOf(jobId, { taskId, epoch }, entries, index);
  for (const { epoch, index, checkpoint } of leftovers.checkpoints)
    yield { ...nameOf(index, epoch), upload: checkpoint.upload };
  yield writeProbeOf(jobId, taskId);
  for (const epoch of leftovers.untidyEpochs) {
    for (const [index, entry] of entries.entries()) if (entry.kind !== 'directory') yield nameOf(index, epoch);
  }
}
