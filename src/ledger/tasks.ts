import { awaitsTrashApproval } from '../model/pass.ts';
import { RUN_PHASES, WRITE_PHASES, type RunPhase, type UncleanTask } from '../model/task.ts';
import { TASK_KIND_CODEC } from './codecs/enums.ts';
import { decodePass } from './codecs/pass.ts';
import { adjustCounts } from './run-counters.ts';
import type { Database, TaskRow } from './schema.ts';
import { recoveryStateOf } from './task-record.ts';

const TASKS_PER_FETCH = 16;

export interface TaskProgress {
  readonly id: number;
  readonly worker: string;
  readonly bytesDone: number;
  readonly bytesTotal: number;
  readonly filesDone: number;
  readonly filesTotal: number;
}

/** The operations of the master and the console on tasks. */
export class Tasks {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Dispatches pending tasks, oldest first, until the run has `limit` dispatched tasks. Returns all their ids. */
  async dispatch(runId: number, limit: number): Promise<number[]> {
    // Most calls find nothing to do, and this first read saves them a write transaction.
    const preview = await planDispatch(this.#database, runId, limit);
    if (preview.nextIds.length === 0) return preview.dispatchedIds;
    return this.#database.transaction().execute(async (transaction) => {
      const { dispatchedIds, nextIds } = await planDispatch(transaction, runId, limit);
      if (nextIds.length === 0) return dispatchedIds;
      await transaction.updateTable('tasks').set({ state: 'dispatched' }).where('id', 'in', nextIds).execute();
      await adjustCounts(transaction, runId, { tasks_pending: -nextIds.length, tasks_dispatched: nextIds.length });
      return [...dispatchedIds, ...nextIds];
    });
  }

  /** Returns the tasks that a worker has claimed. That worker may have died since. */
  async claimed(runId: number): Promise<TaskProgress[]> {
    const rows = await this.#database
      .selectFrom('tasks')
      .selectAll()
      .select((eb) =>
        eb
          .selectFrom('checkpoints')
          .select((inner) => inner.fn.sum<number>('offset_bytes').as('sum'))
          .whereRef('task_id', '=', 'tasks.id')
          .as('partial_bytes'),
      )
      .where('run_id', '=', runId)
      .where('state', '=', 'dispatched')
      .where('worker', 'is not', null)
      .orderBy('id')
      .execute();
    return rows.map((row) => ({
      id: row.id,
      worker: row.worker ?? '',
      bytesDone: row.settled_bytes + (row.partial_bytes ?? 0),
      bytesTotal: row.size_bytes,
      filesDone: row.settled_files,
      filesTotal: row.file_count,
    }));
  }

  /** Returns how many tasks of the run have yet to write files, and how many bytes those files have. */
  async unwritten(runId: number): Promise<{ tasks: number; bytes: number }> {
    const { tasks, bytes } = await this.#database
      .selectFrom('tasks')
      .select((eb) => [
        eb.fn.countAll<number>().as('tasks'),
        eb.fn.sum<number | null>(eb('size_bytes', '-', eb.ref('settled_bytes'))).as('bytes'),
      ])
      .where('run_id', '=', runId)
      .where('state', 'in', ['pending', 'dispatched'])
      .where('kind', 'in', WRITE_PHASES.map(TASK_KIND_CODEC.encode))
      .executeTakeFirstOrThrow();
    return { tasks, bytes: bytes ?? 0 };
  }

  /** Returns the next few tasks that may have temporaries at the destination. */
  async unclean(runId: number, afterId: number): Promise<UncleanTask[]> {
    const rows = await this.#database
      .selectFrom('tasks')
      .innerJoin('task_entries', 'task_id', 'tasks.id')
      .selectAll('tasks')
      .select('batch')
      .where('run_id', '=', runId)
      .where('state', 'in', ['pending', 'dispatched', 'failed'])
      .where('kind', 'in', WRITE_PHASES.map(TASK_KIND_CODEC.encode))
      .where('id', '>', afterId)
      .where((eb) => eb('untidy_epochs', '!=', '[]').or('id', 'in', eb.selectFrom('checkpoints').select('task_id')))
      .orderBy('id')
      .limit(TASKS_PER_FETCH)
      .execute();
    return Promise.all(
      rows.map(async (row) => ({
        id: row.id,
        entries: row.batch,
        recovery: await recoveryStateOf(this.#database, row),
      })),
    );
  }
}

/**
 * Chooses tasks from the earliest phase that has not ended. The first phase may run during the scan. A later phase
 * starts only when the scan has finished and no task of an earlier phase is pending or dispatched.
 */
async function planDispatch(
  database: Database,
  runId: number,
  limit: number,
): Promise<{ dispatchedIds: number[]; nextIds: number[] }> {
  const dispatched = await tasksIn(database, runId, 'dispatched').execute();
  const dispatchedIds = dispatched.map((task) => task.id);
  const count = limit - dispatched.length;
  if (count <= 0) return { dispatchedIds, nextIds: [] };

  for (const phase of await openPhases(database, runId)) {
    const ofPhase = dispatched.filter((task) => task.kind === TASK_KIND_CODEC.encode(phase));
    const next = await nextOfPhase(database, runId, phase, ofPhase, count);
    const nextIds = next.filter((task) => (task.not_before_ms ?? 0) <= Date.now()).map((task) => task.id);
    if (next.length > 0 || ofPhase.length > 0) return { dispatchedIds, nextIds };
  }
  return { dispatchedIds, nextIds: [] };
}

/**
 * A task that was deferred waits for every task that has not been, since their files may still fit, or be readable.
 * So if the phase has no dispatched task, an empty result means that it has no pending task either.
 */
async function nextOfPhase(
  database: Database,
  runId: number,
  phase: RunPhase,
  dispatched: readonly Pick<TaskRow, 'deferrals'>[],
  count: number,
): Promise<Pick<TaskRow, 'id' | 'not_before_ms'>[]> {
  const pending = tasksIn(database, runId, 'pending').where('kind', '=', TASK_KIND_CODEC.encode(phase)).limit(count);
  const neverDeferred = await pending.where('deferrals', '=', 0).orderBy('id').execute();
  const mustDeferredWait = neverDeferred.length > 0 || dispatched.some((task) => task.deferrals === 0);
  if (mustDeferredWait) return neverDeferred;
  return pending
    .orderBy((eb) => eb.fn.coalesce('not_before_ms', eb.lit(0)))
    .orderBy('deferrals')
    .orderBy('id')
    .execute();
}

function tasksIn(database: Database, runId: number, state: 'pending' | 'dispatched') {
  return database
    .selectFrom('tasks')
    .select(['id', 'kind', 'deferrals', 'not_before_ms'])
    .where('run_id', '=', runId)
    .where('state', '=', state);
}

async function openPhases(database: Database, runId: number): Promise<readonly RunPhase[]> {
  const run = await database
    .selectFrom('runs')
    .select(['scan_finished', 'pass'])
    .where('id', '=', runId)
    .executeTakeFirst();
  if (run?.scan_finished !== 1) return RUN_PHASES.slice(0, 1);
  return awaitsTrashApproval(decodePass(run.pass)) ? WRITE_PHASES : RUN_PHASES;
}
