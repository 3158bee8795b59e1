// The one place in the engine that asks which kind a destination is.

import type { UncleanTask } from '../../model/task.ts';
import type { Destination } from '../../stores/contract.ts';
import type { ShardContext } from '../context.ts';
import { abortUploads, ObjectStrategy } from './object-strategy.ts';
import { discardTemporaries } from './staged-recovery.ts';
import { StagedStrategy } from './staged-strategy.ts';
import type { CommitStrategy } from './strategy.ts';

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
