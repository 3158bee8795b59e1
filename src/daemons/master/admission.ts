import { priorityRankOf } from '../../model/job.ts';
import { wantsSlot, type Run } from '../../model/run.ts';

/** The waiting runs that may begin: each finds fewer than the maximum running at its priority or higher. */
export function admissible(oldestFirst: readonly Run[], maxRunningJobs: number, nowMs: number): Run[] {
  const wanting = oldestFirst.filter((run) => wantsSlot(run, nowMs));
  const runningRanks = wanting.filter((run) => run.admitted).map((run) => priorityRankOf(run.settings));
  const waiting = wanting
    .filter((run) => !run.admitted)
    .sort((a, b) => priorityRankOf(a.settings) - priorityRankOf(b.settings));
  return waiting.filter(({ settings }) => {
    const hasSlot = runningRanks.filter((rank) => rank <= priorityRankOf(settings)).length < maxRunningJobs;
    if (hasSlot) runningRanks.push(priorityRankOf(settings));
    return hasSlot;
  });
}
