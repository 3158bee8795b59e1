// The one place in the engine that asks which kind a destination is.

import { ownPackFolderOf } from '../../ledger/codecs/catalogue-scope.ts';
import type { UncleanTask } from '../../model/task.ts';
import type { Destination } from '../../stores/contract/destination.ts';
import type { ShardContext } from '../context.ts';
import { LooseFiles } from '../packs/loose-files.ts';
import { PackStrategy } from '../packs/pack-strategy.ts';
import { withPackedCopies } from '../packs/packed-view.ts';
import { abortUploads, ObjectStrategy } from './object-strategy.ts';
import { discardTemporaries } from './staged-recovery.ts';
import { StagedStrategy } from './staged-strategy.ts';
import type { ActionContext, CommitStrategy } from './strategy.ts';

/** Adds the job's commit strategy to a shard's context, and the view of any packs. */
export function actionContextOf(plain: ShardContext): ActionContext {
  const packFolder = ownPackFolderOf(plain.settings, plain.jobId);
  const loose = packFolder === undefined ? undefined : new LooseFiles(plain);
  const context = withPackedCopies(plain, loose);
  const strategy = commitStrategyFor(context);
  return {
    ...context,
    strategy: packFolder && loose ? new PackStrategy(context, strategy, packFolder, loose) : strategy,
  };
}

export function commitStrategyFor(context: ShardContext): CommitStrategy {
  const { destination } = context;
  return destination.kind === 'staged'
    ? new StagedStrategy(context, destination)
    : new ObjectStrategy(context, destination);
}

/** Removes the temporaries or the unfinished uploads of a task that will never be continued. */
export function removeUnfinishedCopies(
  destination: Destination,
  jobId: string,
  task: UncleanTask,
  signal: AbortSignal,
): Promise<void> {
  return destination.kind === 'staged'
    ? discardTemporaries(destination, jobId, task, signal)
    : abortUploads(destination, task, signal);
}
