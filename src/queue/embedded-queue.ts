import type { QueueLeases } from '../ledger/queue-leases.ts';
import type { Bell } from '../runtime/bell.ts';
import type { Queue } from './queue.ts';

/** The queue for one machine. A home has one worker at a time, so a lease lasts as long as that process. */
export class EmbeddedQueue implements Queue {
  readonly #leases: QueueLeases;
  readonly #bell: Bell;

  constructor(leases: QueueLeases, bell: Bell) {
    this.#leases = leases;
    this.#bell = bell;
  }

  async offer(runId: number, taskIds: readonly number[]): Promise<void> {
    const queued = new Set((await this.#leases.ofRun(runId)).map((lease) => lease.taskId));
    const missing = taskIds.filter((taskId) => !queued.has(taskId));
    if (missing.length === 0) return;
    await this.#leases.add(runId, missing);
    this.#bell.ring('worker');
  }

  async take(runId: number, worker: string): Promise<number | undefined> {
    for (const { taskId, holder } of await this.#leases.ofRun(runId)) {
      if (holder === null && (await this.#leases.hold(taskId, worker))) return taskId;
    }
    return undefined;
  }

  giveBack(taskId: number): Promise<void> {
    return this.#leases.free(taskId);
  }

  finish(taskId: number): Promise<void> {
    return this.#leases.remove(taskId);
  }

  reclaim(): Promise<void> {
    return this.#leases.freeAll();
  }
}
