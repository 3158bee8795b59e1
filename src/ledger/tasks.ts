import { RUN_PHASES, type RecoveryState, type RunPhase, type TaskRecord, type UncleanTask } from '../model/task.ts';
import { CHECKPOINT_CODEC } from './codecs/checkpoint.ts';
import { fromJson } from './codecs/codec.ts';
import { TASK_KIND_CODEC } from './codecs/enums.ts';
import { adjustCounts, type TaskRow } from './run-counters.ts';
import type { Database } from './schema.ts';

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

  /** Returns the next few tasks that may have temporaries at the destination. */
  async unclean(runId: number, afterId: number): Promise<UncleanTask[]> {
    const rows = await this.#database
      .selectFrom('tasks')
      .innerJoin('task_entries', 'task_id', 'tasks.id')
      .selectAll('tasks')
      .select('batch')
      .where('run_id', '=', runId)
      .where('state', 'in', ['pending', 'dispatched', 'failed'])
      .where('kind', '=', TASK_KIND_CODEC.encode('copy'))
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

  for (const [index, phase] of RUN_PHASES.entries()) {
    if (index > 0 && !(await isScanFinished(database, runId))) break;
    const ofPhase = dispatched.filter((task) => task.kind === TASK_KIND_CODEC.encode(phase));
    const nextIds = await nextOfPhase(database, runId, phase, ofPhase, count);
    if (nextIds.length > 0 || ofPhase.length > 0) return { dispatchedIds, nextIds };
  }
  return { dispatchedIds, nextIds: [] };
}

/**
 * A task that was deferred for lack of free space waits for every task that has not been, since their files may still
 * fit. So if the phase has no dispatched task, an empty result means that it has no pending task either.
 */
async function nextOfPhase(
  database: Database,
  runId: number,
  phase: RunPhase,
  dispatched: readonly Pick<TaskRow, 'deferrals'>[],
  count: number,
): Promise<number[]> {
  const pending = tasksIn(database, runId, 'pending').where('kind', '=', TASK_KIND_CODEC.encode(phase)).limit(count);
  const neverDeferred = await pending.where('deferrals', '=', 0).orderBy('id').execute();
  const mustDeferredWait = neverDeferred.length > 0 || dispatched.some((task) => task.deferrals === 0);
  const next = mustDeferredWait ? neverDeferred : await pending.orderBy('deferrals').orderBy('id').execute();
  return next.map((task) => task.id);
}

function tasksIn(database: Database, runId: number, state: 'pending' | 'dispatched') {
  return database
    .selectFrom('tasks')
    .select(['id', 'kind', 'deferrals'])
    .where('run_id', '=', runId)
    .where('state', '=', state);
}

async function isScanFinished(database: Database, runId: number): Promise<boolean> {
  const run = await database.selectFrom('runs').select('scan_finished').where('id', '=', runId).executeTakeFirst();
  return run?.scan_finished === 1;
}

export async function recordOf(
  database: Database,
  task: Pick<TaskRow, 'id' | 'kind' | 'round' | 'superseded'>,
): Promise<TaskRecord> {
  const { batch } = await database
    .selectFrom('task_entries')
    .select('batch')
    .where('task_id', '=', task.id)
    .executeTakeFirstOrThrow();
  const recorded = await database
    .selectFrom('outcomes')
    .select(['round', 'batch'])
    .where('task_id', '=', task.id)
    .orderBy('sequence')
    .execute();
  const superseded = JSON.parse(task.superseded) as number[];
  return { kind: TASK_KIND_CODEC.decode(task.kind), round: task.round, entries: batch, recorded, superseded };
}

export async function recoveryStateOf(database: Database, task: TaskRow): Promise<RecoveryState> {
  const intents = await database
    .selectFrom('intents')
    .select(['epoch', 'batch'])
    .where('task_id', '=', task.id)
    .orderBy('epoch')
    .execute();
  const checkpoints = await database.selectFrom('checkpoints').selectAll().where('task_id', '=', task.id).execute();
  return {
    uncleanEpochs: JSON.parse(task.untidy_epochs) as number[],
    intents,
    checkpoints: checkpoints.map((row) => ({
      epoch: row.epoch,
      index: row.entry_index,
      checkpoint: fromJson(CHECKPOINT_CODEC, row.state),
    })),
  };
}
