import { workersAmong } from '../../model/member.ts';
import type { Daemon } from '../daemon.ts';

/**
 * Frees a run's tasks that nobody works on: those of workers that are gone, and those that this one asked for and,
 * since the answer was lost, never began. `begun` is what it held before this call.
 */
export async function reclaim(
  { ledger, queue, name }: Daemon,
  runId: number,
  begun: ReadonlySet<number>,
): Promise<void> {
  for (const { id, worker } of await ledger.tasks.claimed(runId)) {
    if (worker === name && !begun.has(id)) await ledger.attempts.releaseUnknown(id, name);
  }
  const holdings = await queue.holdings(runId);
  if (holdings.every(({ taskId }) => begun.has(taskId))) return;
  // Read second, so that a worker that has only just joined is among them.
  const living = workersAmong(await ledger.members.all()).map((member) => member.name);
  for (const { taskId, holder } of holdings) {
    if (holder === name ? !begun.has(taskId) : !living.includes(holder)) await queue.giveBack(runId, taskId);
  }
}
