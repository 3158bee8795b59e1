import { removeUnfinishedCopies } from '../../execute/commit/strategies.ts';
import { ownPackFolderOf } from '../../ledger/codecs/catalogue-scope.ts';
import { packTag, type UncleanTask } from '../../model/task.ts';
import { openDestination, type StoreConfig } from '../../stores/open.ts';
import { discardPack } from '../../stores/packs/pack-writer.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';

/** Removes the temporaries and unfinished uploads that a task may have left. `clean` and `cancel` use it. */
export async function removeTemporaries(jobId: string, config: StoreConfig, task: UncleanTask): Promise<void> {
  const destination = await openDestination(config);
  await destination.check(NEVER_ABORTED);
  await removeUnfinishedCopies(destination, jobId, task, NEVER_ABORTED);
  const packFolder = ownPackFolderOf(config.settings, jobId);
  if (packFolder === undefined) return;
  for (const epoch of task.recovery.uncleanEpochs)
    await discardPack(destination, packFolder, packTag(jobId, { taskId: task.id, epoch }), NEVER_ABORTED);
}
