import { decodeEntries } from '../../ledger/codecs/batches.ts';
import type { UncleanTask } from '../../model/task.ts';
import type { TemporaryName } from '../../stores/contract.ts';
import { openDestination, type StoreConfig } from '../../stores/open.ts';
import { temporaryOf, writeProbeOf } from '../../stores/temporary-name.ts';
import { forEachConcurrently, sharedAbortController } from '../../util/concurrency.ts';

/** Removes the temporaries that a task may have left. */
export async function removeTemporaries(jobId: string, ends: StoreConfig, task: UncleanTask): Promise<void> {
  const destination = await openDestination(ends);
  const { signal } = sharedAbortController();
  await destination.check(signal);
  await forEachConcurrently(temporariesOf(jobId, task), destination.capabilities.concurrency, (name) =>
    destination.discard(name, signal),
  );
}

function* temporariesOf(
  jobId: string,
  { id: taskId, entries: batch, recovery }: UncleanTask,
): Generator<TemporaryName> {
  const entries = decodeEntries(batch);
  const nameOf = (index: number, epoch: number): TemporaryName => temporaryOf(jobId, { taskId, epoch }, entries, index);
  for (const { epoch, index, checkpoint } of recovery.checkpoints)
    yield { ...nameOf(index, epoch), upload: checkpoint.upload };
  yield writeProbeOf(jobId, taskId);
  for (const epoch of recovery.uncleanEpochs) {
    for (const [index, entry] of entries.entries()) if (entry.kind !== 'directory') yield nameOf(index, epoch);
  }
}
