import type { Database } from '../schema.ts';

/** The table behind the embedded queue: task ids, each free or held by a worker. */
export class QueueTable {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async ofRun(runId: number): Promise<{ taskId: number; holder: string | null }[]> {
    const rows = this.#database.selectFrom('queue').select(['task_id as taskId', 'holder']);
    return rows.where('run_id', '=', runId).orderBy('task_id').execute();
  }

  async add(runId: number, taskIds: readonly number[]): Promise<void> {
    await this.#database
      .insertInto('queue')
      .values(taskIds.map((taskId) => ({ task_id: taskId, run_id: runId })))
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  /** Returns false if the task is gone, or if another worker has taken it first. */
  async hold(taskId: number, holder: string): Promise<boolean> {
    const update = this.#database.updateTable('queue').set({ holder });
    const result = await update.where('task_id', '=', taskId).where('holder', 'is', null).executeTakeFirstOrThrow();
    return result.numUpdatedRows > 0n;
  }

  async free(taskId: number): Promise<void> {
    await this.#database.updateTable('queue').set({ holder: null }).where('task_id', '=', taskId).execute();
  }

  async remove(taskId: number, holder: string): Promise<void> {
    await this.#database.deleteFrom('queue').where('task_id', '=', taskId).where('holder', '=', holder).execute();
  }

  async removeRun(runId: number): Promise<void> {
    if ((await this.ofRun(runId)).length > 0)
      await this.#database.deleteFrom('queue').where('run_id', '=', runId).execute();
  }
}
