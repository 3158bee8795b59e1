import type { TaskRecord } from '../model/task.ts';
import type { Database } from './schema.ts';
import { recordOf } from './tasks.ts';

const BATCHES_PER_FETCH = 16;

export interface OutcomeBatch {
  readonly sequence: number;
  readonly runId: number;
  readonly taskId: number;
  readonly worker: string;
  readonly entries: Buffer;
  readonly outcomes: Buffer;
}

export interface EndedTask extends TaskRecord {
  readonly id: number;
  readonly runId: number;
}

/** Recorded outcomes, as the tracker and the console read them. */
export class Outcomes {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async lastSequence(): Promise<number> {
    const last = await this.#database
      .selectFrom('outcomes')
      .select('sequence')
      .orderBy('sequence', 'desc')
      .limit(1)
      .executeTakeFirst();
    return last?.sequence ?? 0;
  }

  /** The next few batches, of any job, in the order of their commits. */
  after(sequence: number): Promise<OutcomeBatch[]> {
    return this.#database
      .selectFrom('outcomes')
      .innerJoin('tasks', 'tasks.id', 'outcomes.task_id')
      .innerJoin('task_entries', 'task_entries.task_id', 'outcomes.task_id')
      .select(['sequence', 'run_id as runId', 'tasks.id as taskId', 'outcomes.worker'])
      .select(['task_entries.batch as entries', 'outcomes.batch as outcomes'])
      .where('sequence', '>', sequence)
      .orderBy('sequence')
      .limit(BATCHES_PER_FETCH)
      .execute();
  }

  /** A task that has failed, or ended anew, since its `error.list` was last written. */
  async taskDueEvidence(): Promise<EndedTask | undefined> {
    return this.#ended(await this.#tasks().where('evidence_due', '=', 1).executeTakeFirst());
  }

  async evidenceWritten(task: EndedTask): Promise<void> {
    await this.#database
      .updateTable('tasks')
      .set({ evidence_due: 0 })
      .where('id', '=', task.id)
      .where('round', '=', task.round)
      .where(
        (eb) => eb.selectFrom('outcomes').select(eb.fn.countAll().as('count')).where('task_id', '=', task.id),
        '=',
        task.recorded.length,
      )
      .execute();
  }

  async firstFailedTask(runId: number): Promise<EndedTask | undefined> {
    return this.#ended(
      await this.#tasks().where('run_id', '=', runId).where('state', '=', 'failed').executeTakeFirst(),
    );
  }

  #tasks() {
    return this.#database.selectFrom('tasks').select(['id', 'run_id as runId', 'kind', 'round']).limit(1);
  }

  async #ended(task: Omit<EndedTask, 'entries' | 'recorded'> | undefined): Promise<EndedTask | undefined> {
    return task && { ...task, ...(await recordOf(this.#database, task)) };
  }
}
