import type { Wakeup } from '../../process/wakeup.ts';
import type { QueueTable } from './queue-table.ts';
import type { Holding, Queue } from './queue.ts';

/** The queue for one machine: a table in the ledger's own file. */
export class EmbeddedQueue implements Queue {
  readonly #leases: QueueTable;
  readonly #wakeup: Wakeup;

  constructor(leases: QueueTable, wakeup: Wakeup) {
    this.#leases = leases;
    this.#wakeup = wakeup;
  }

  async offer(runId: number, taskIds: readonly number[]): Promise<void> {
    const queued = new Set((await this.#leases.ofRun(runId)).map((lease) => lease.taskId));
    const missing = taskIds.filter((taskId) => !queued.has(taskId));
    if (missing.length === 0) return;
    await this.#leases.add(runId, missing);
    this.#wakeup.notify('worker');
  }

  async take(runId: number, worker: string): Promise<number | undefined> {
    for (const { taskId, holder } of await this.#leases.ofRun(runId)) {
      if (holder === null && (await this.#leases.hold(taskId, worker))) return taskId;
    }
    return undefined;
  }

  async holdings(runId: number): Promise<Holding[]> {
    return (await this.#leases.ofRun(runId)).flatMap(({ taskId, holder }) =>
      holder === null ? [] : { taskId, holder },
    );
  }

  giveBack(_runId: number, taskId: number): Promise<void> {
    return this.#leases.free(taskId);
  }

  finish(_runId: number, taskId: number, worker: string): Promise<void> {
    return this.#leases.remove(taskId, worker);
  }

  clear(runId: number): Promise<void> {
    return this.#leases.removeRun(runId);
  }

  async close(): Promise<void> {}
}
