import { removeUnfinishedCopies } from '../../execute/commit/strategies.ts';
import { UNSTOPPABLE } from '../../execute/unstoppable.ts';
import type { UncleanTask } from '../../model/task.ts';
import { openDestination, type StoreConfig } from '../../stores/open.ts';

/** Removes the temporaries and unfinished uploads that a task may have left. `clean` and `cancel` use it. */
export async function removeTemporaries(jobId: string, config: StoreConfig, task: UncleanTask): Promise<void> {
  const destination = await openDestination(config);
  await destination.check(UNSTOPPABLE);
  await removeUnfinishedCopies(destination, jobId, task, UNSTOPPABLE);
}
