import { workersAmong } from '../../model/member.ts';
import type { Daemon } from '../daemon.ts';

/**
 * Frees a run's tasks that nobody works on. They are the tasks of workers that are gone, and those that this worker
 * asked for but never started because the reply was lost. `started` has the ids of this worker's attempts.
 */
export async function reclaim(
  { ledger, queue, name }: Daemon,
  runId: number,
  started: ReadonlySet<number>,
): Promise<void> {
  for (const { id, worker } of await ledger.tasks.claimed(runId)) {
    if (worker === name && !started.has(id)) await ledger.attempts.releaseUnknown(id, name);
  }
  const holdings = await queue.holdings(runId);
  if (holdings.every(({ taskId }) => started.has(taskId))) return;
  // The members are read after the queue, so that a worker that has only just joined is among them.
  const living = workersAmong(await ledger.members.all()).map((member) => member.name);
  for (const { taskId, holder } of holdings) {
    const isOrphaned = holder === name ? !started.has(taskId) : !living.includes(holder);
    if (isOrphaned) await queue.giveBack(runId, taskId);
  }
}
