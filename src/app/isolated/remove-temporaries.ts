import { unpackEntries } from '../../ledger/codecs/batches.ts';
import type { UntidyTask } from '../../model/task.ts';
import type { TemporaryName } from '../../stores/contract.ts';
import { openDestination, type Ends } from '../../stores/open.ts';
import { temporaryOf, writeProbeOf } from '../../stores/temporary-name.ts';
import { inLanes, sharedAbortController } from '../../util/concurrency.ts';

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
