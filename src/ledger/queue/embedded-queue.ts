import type { Wakeup } from '../../process/wakeup.ts';
import type { QueueTable } from './queue-table.ts';
import type { Holding, Queue } from './queue.ts';

/** The queue for one machine: a table in the ledger's own file. */
export class EmbeddedQueue implements Queue {
  readonly #table: QueueTable;
  readonly #wakeup: Wakeup;

  constructor(table: QueueTable, wakeup: Wakeup) {
    this.#table = table;
    this.#wakeup = wakeup;
  }

  async offer(runId: number, taskIds: readonly number[]): Promise<void> {
    const queued = new Set((await this.#table.ofRun(runId)).map((row) => row.taskId));
    const missing = taskIds.filter((taskId) => !queued.has(taskId));
    if (missing.length === 0) return;
    await this.#table.add(runId, missing);
    this.#wakeup.notify('worker');
  }

  async take(runId: number, worker: string): Promise<number | undefined> {
    for (const { taskId, holder } of await this.#table.ofRun(runId)) {
      if (holder === null && (await this.#table.hold(taskId, worker))) return taskId;
    }
    return undefined;
  }

  async holdings(runId: number): Promise<Holding[]> {
    return (await this.#table.ofRun(runId)).flatMap(({ taskId, holder }) =>
      holder === null ? [] : { taskId, holder },
    );
  }

  giveBack(_runId: number, taskId: number): Promise<void> {
    return this.#table.free(taskId);
  }

  finish(_runId: number, taskId: number, worker: string): Promise<void> {
    return this.#table.remove(taskId, worker);
  }

  clear(runId: number): Promise<void> {
    return this.#table.removeRun(runId);
  }

  async close(): Promise<void> {}
}
