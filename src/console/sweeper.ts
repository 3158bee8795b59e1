// A thread that removes the temporaries of a job that is being cleaned.

import { unpackEntries } from '../model/batch.ts';
import type { DestinationLocation } from '../model/job.ts';
import { entryAt } from '../model/outcome.ts';
import type { Anchor } from '../model/run.ts';
import { temporaryTag, type UntidyTask } from '../model/task.ts';
import { inLanes } from '../runtime/concurrency.ts';
import { connectToParent } from '../runtime/parent-channel.ts';
import type { TemporaryName } from '../stores/store.ts';
import { openDestination } from '../stores/stores.ts';

export interface SweeperApi {
  sweep(jobId: string, location: DestinationLocation, anchor: Anchor, task: UntidyTask): Promise<void>;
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
  for (const { epoch, index } of leftovers.checkpoints) yield nameOf(epoch, index);
  for (const epoch of leftovers.untidyEpochs) {
    for (const [index, entry] of entries.entries()) if (entry.kind === 'file') yield nameOf(epoch, index);
  }
}

connectToParent({
  async sweep(jobId, location, anchor, task) {
    const destination = openDestination(location, anchor);
    const { signal } = new AbortController();
    await destination.check(signal);
    await inLanes(temporariesOf(jobId, task), destination.abilities.lanes, (name) => destination.discard(name, signal));
  },
} satisfies SweeperApi);
