import { removeUnfinishedCopies } from '../../execute/commit/strategies.ts';
import type { UncleanTask } from '../../model/task.ts';
import { openDestination, type StoreConfig } from '../../stores/open.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';

/** Removes the temporaries and unfinished uploads that a task may have left. `clean` and `cancel` use it. */
export async function removeTemporaries(jobId: string, config: StoreConfig, task: UncleanTask): Promise<void> {
  const destination = await openDestination(config);
  await destination.check(NEVER_ABORTED);
  await removeUnfinishedCopies(destination, jobId, task, NEVER_ABORTED);
}
