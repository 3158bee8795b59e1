import type { RecoveryState, TaskKind, TaskRecord, UncleanTask } from '../model/task.ts';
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

/** Tasks as the master and the console see them. */
export class Tasks {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Dispatches pending tasks, oldest first, until `window` are out. Returns the ids of all that are out. */
  async dispatch(runId: number, window: number): Promise<number[]> {
    const seen = await dispatchable(this.#database, runId, window);
    if (seen.next.length === 0) return seen.out;
    return this.#database.transaction().execute(async (transaction) => {
      const { out, next } = await dispatchable(transaction, runId, window);
      if (next.length === 0) return out;
      await transaction.updateTable('tasks').set({ state: 'dispatched' }).where('id', 'in', next).execute();
      await adjustCounts(transaction, runId, { tasks_pending: -next.length, tasks_dispatched: next.length });
      return [...out, ...next];
    });
  }

  /** Tasks that a worker has claimed. The worker may since have died. */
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

  /** The next few tasks that may have temporaries at the destination. */
  async unclean(runId: number, afterId: number): Promise<UncleanTask[]> {
    const rows = await this.#database
      .selectFrom('tasks')
      .innerJoin('task_entries', 'task_id', 'tasks.id')
      .selectAll('tasks')
      .select('batch')
      .where('run_id', '=', runId)
      .where('state', 'in', ['pending', 'dispatched', 'failed'])
      .where('kind', '=', 'copy')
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

async function dispatchable(
  database: Database,
  runId: number,
  window: number,
): Promise<{ out: number[]; next: number[] }> {
  const ofRun = database.selectFrom('tasks').select(['id', 'kind', 'deferrals']).where('run_id', '=', runId);
  const out = await ofRun.where('state', '=', 'dispatched').execute();
  const pending = async (kind: TaskKind): Promise<{ id: number }[]> => {
    const waiting = ofRun
      .where('state', '=', 'pending')
      .where('kind', '=', TASK_KIND_CODEC.encode(kind))
      .limit(window - out.length);
    const untried = await waiting.where('deferrals', '=', 0).orderBy('id').execute();
    // A task that found no room waits for all that may yet find some.
    if (untried.length > 0 || out.some((task) => task.deferrals === 0)) return untried;
    return waiting.orderBy('deferrals').orderBy('id').execute();
  };

  let next = out.length < window ? await pending('copy') : [];
  if (next.length === 0 && out.length < window && out.every((task) => task.kind === 'stamp')) {
    const run = await database.selectFrom('runs').select('scan_finished').where('id', '=', runId).executeTakeFirst();
    if (run?.scan_finished === 1) next = await pending('directory-metadata');
  }
  return { out: out.map((task) => task.id), next: next.map((task) => task.id) };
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
