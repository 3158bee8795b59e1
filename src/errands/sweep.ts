import { unpackEntries } from '../model/batch.ts';
import { entryAt } from '../model/outcome.ts';
import { temporaryTag, type UntidyTask } from '../model/task.ts';
import { inLanes, sharedAbortController } from '../runtime/concurrency.ts';
import type { TemporaryName } from '../stores/store.ts';
import { openDestination, type Ends } from '../stores/stores.ts';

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
  const nameOf = (epoch: number, index: number): TemporaryName => ({
    path: entryAt(entries, index).path,
    tag: temporaryTag(jobId, { taskId, epoch }, index),
  });
  for (const { epoch, index, checkpoint } of leftovers.checkpoints)
    yield { ...nameOf(epoch, index), upload: checkpoint.upload };
  for (const epoch of leftovers.untidyEpochs) {
    for (const [index, entry] of entries.entries()) if (entry.kind !== 'directory') yield nameOf(epoch, index);
  }
}
