import { priorityRankOf } from '../../model/job.ts';
import { isRunnable, type Run } from '../../model/run.ts';

/**
 * Returns the waiting runs that may begin. A run may begin if fewer than `maxRunningJobs` runs of the same or a higher
 * priority are running.
 */
export function admissible(oldestFirst: readonly Run[], maxRunningJobs: number, nowMs: number): Run[] {
  const runnable = oldestFirst.filter((run) => isRunnable(run, nowMs));
  const runningRanks = runnable.filter((run) => run.admitted).map((run) => priorityRankOf(run.settings));
  const waiting = runnable
    .filter((run) => !run.admitted)
    .sort((a, b) => priorityRankOf(a.settings) - priorityRankOf(b.settings));
  return waiting.filter(({ settings }) => {
    const isAdmitted = runningRanks.filter((rank) => rank <= priorityRankOf(settings)).length < maxRunningJobs;
    if (isAdmitted) runningRanks.push(priorityRankOf(settings));
    return isAdmitted;
  });
}
