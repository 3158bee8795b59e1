import type { Entry } from '../model/entry.ts';
import type { TaskKind, TaskRecord, TaskState } from '../model/task.ts';
import { decodeEntries } from './codecs/batches.ts';
import { type StoredTaskKind, TASK_KIND_CODEC } from './codecs/enums.ts';
import type { Database } from './schema.ts';
import { recordOf } from './task-record.ts';

const BATCHES_PER_FETCH = 16;

export interface OutcomeBatch {
  readonly sequence: number;
  readonly runId: number;
  readonly taskId: number;
  readonly kind: TaskKind;
  readonly round: number;
  readonly listedMs: number;
  readonly worker: string;
  readonly entries: Buffer;
  readonly outcomes: Buffer;
  readonly committedMs: number | undefined;
}

/** Selects the batches of these jobs or, with `pushed`, the batches of runs that have `logPush`. */
interface BatchFilter {
  readonly jobIds?: readonly string[];
  readonly pushed?: boolean;
}

type BatchRow = Omit<OutcomeBatch, 'kind' | 'committedMs'> & { kind: StoredTaskKind; committed_ms: number | null };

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

  /** Returns the next few batches after `sequence`, in the order in which they were committed. */
  async after(sequence: number, filter: BatchFilter = {}): Promise<OutcomeBatch[]> {
    const rows = await this.#batches(filter).where('sequence', '>', sequence).orderBy('sequence').execute();
    return rows.map(toOutcomeBatch);
  }

  async *newestFirst(jobId: string): AsyncGenerator<OutcomeBatch> {
    let before = Number.MAX_SAFE_INTEGER;
    while (true) {
      const batches = await this.#batches({ jobIds: [jobId] })
        .where('sequence', '<', before)
        .orderBy('sequence', 'desc')
        .execute();
      if (batches.length === 0) return;
      yield* batches.map(toOutcomeBatch);
      before = batches.at(-1)?.sequence ?? 0;
    }
  }

  /** Returns the ids of the job's runs that have recorded an outcome at or before `sequence`. */
  async runIdsUpTo(jobId: string, sequence: number): Promise<number[]> {
    const rows = await this.#database
      .selectFrom('runs')
      .select('id')
      .where('job_id', '=', jobId)
      .where((eb) =>
        eb.exists(
          eb
            .selectFrom('tasks')
            .innerJoin('outcomes', 'outcomes.task_id', 'tasks.id')
            .select('sequence')
            .whereRef('run_id', '=', 'runs.id')
            .where('sequence', '<=', sequence),
        ),
      )
      .execute();
    return rows.map(({ id }) => id);
  }

  async task(taskId: number): Promise<EndedTask | undefined> {
    return this.#withRecord(await this.#tasks().where('id', '=', taskId).executeTakeFirst());
  }

  /** Returns a task whose `error.list` is out of date, if there is one. */
  async nextWithStaleErrorList(): Promise<EndedTask | undefined> {
    return this.#withRecord(await this.#tasks().where('evidence_due', '=', 1).executeTakeFirst());
  }

  /** Has no effect if the task has begun a new round or gained outcomes since it was read. */
  async markErrorListWritten(task: EndedTask): Promise<void> {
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

  /** Yields a run's tasks one at a time, so that memory does not grow with their number. */
  async *tasksOf(runId: number, state?: TaskState, kind?: TaskKind): AsyncGenerator<EndedTask> {
    const ofRun = this.#tasks()
      .where('run_id', '=', runId)
      .$if(kind !== undefined, (tasks) => tasks.where('kind', '=', TASK_KIND_CODEC.encode(kind as TaskKind)))
      .orderBy('id');
    const query = state === undefined ? ofRun : ofRun.where('state', '=', state);
    let afterId = 0;
    while (true) {
      const task = await this.#withRecord(await query.where('id', '>', afterId).executeTakeFirst());
      if (task === undefined) return;
      afterId = task.id;
      yield task;
    }
  }

  async *heldDeletions(runId: number): AsyncGenerator<Entry[], undefined> {
    for await (const task of this.tasksOf(runId, 'pending', 'trash')) yield decodeEntries(task.entries);
  }

  #batches({ jobIds, pushed }: BatchFilter) {
    return this.#database
      .selectFrom('outcomes')
      .innerJoin('tasks', 'tasks.id', 'outcomes.task_id')
      .innerJoin('task_entries', 'task_entries.task_id', 'outcomes.task_id')
      .select(['sequence', 'run_id as runId', 'tasks.id as taskId', 'kind', 'listed_ms as listedMs', 'committed_ms'])
      .select(['outcomes.round', 'outcomes.worker', 'task_entries.batch as entries', 'outcomes.batch as outcomes'])
      .where((eb) => {
        const run = eb.selectFrom('runs').select('runs.id').whereRef('runs.id', '=', 'tasks.run_id');
        const ofJob = jobIds === undefined ? run : run.where('job_id', 'in', jobIds);
        return eb.exists(pushed ? ofJob.where('pushes_logs', '=', 1) : ofJob);
      })
      .limit(BATCHES_PER_FETCH);
  }

  #tasks() {
    return this.#database
      .selectFrom('tasks')
      .select(['id', 'run_id as runId', 'kind', 'round', 'superseded', 'replaced'])
      .limit(1);
  }

  async #withRecord(
    task: (Parameters<typeof recordOf>[1] & { runId: number }) | undefined,
  ): Promise<EndedTask | undefined> {
    return task && { ...task, ...(await recordOf(this.#database, task)) };
  }
}

function toOutcomeBatch({ committed_ms: committedMs, kind, ...row }: BatchRow): OutcomeBatch {
  return { ...row, kind: TASK_KIND_CODEC.decode(kind), committedMs: committedMs ?? undefined };
}
