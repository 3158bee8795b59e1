import type { Entry } from '../model/entry.ts';
import { bytesOf, pathFrom } from '../model/relative-path.ts';
import type { PendingDirectory, ScanStep, TaskRange } from '../model/scan.ts';
import { DEFAULT_TASK_ENTRIES, packTask } from '../model/task.ts';
import { addOutcomes, addTasks, inStatements } from './books.ts';
import { reserve } from './counters.ts';
import type { Database } from './schema.ts';

const DIRECTORIES_PER_FETCH = 1000;
const BATCHES_PER_FETCH = 16;
const EMPTY_SOURCE = 'the source is empty, so nothing was copied; check srcPrefix, and that its disk is mounted';

/** The scan's queue of directories, and the tasks that come of it. */
export class Scans {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async pendingDirectories(runId: number, afterId: number): Promise<PendingDirectory[]> {
    const rows = await directoriesIn(this.#database, runId, 'pending')
      .where('id', '>', afterId)
      .limit(DIRECTORIES_PER_FETCH)
      .execute();
    return rows.map(
      ({ id, path, mtime_us: mtimeUs, cursor, first_task_id: firstTaskId, last_task_id: lastTaskId }) => ({
        id,
        path: pathFrom(path),
        mtimeUs,
        cursor: cursor ?? undefined,
        recordedIn: firstTaskId === null || lastTaskId === null ? undefined : { firstTaskId, lastTaskId },
      }),
    );
  }

  /** The first few of the run's `copy` tasks in a range. */
  entryBatches(runId: number, range: TaskRange): Promise<{ id: number; batch: Buffer }[]> {
    return this.#database
      .selectFrom('task_entries')
      .innerJoin('tasks', 'tasks.id', 'task_id')
      .select(['id', 'batch'])
      .where('task_id', '>=', range.firstTaskId)
      .where('task_id', '<=', range.lastTaskId)
      .where('run_id', '=', runId)
      .where('kind', '=', 'copy')
      .orderBy('task_id')
      .limit(BATCHES_PER_FETCH)
      .execute();
  }

  commit(runId: number, step: ScanStep, master: string): Promise<void> {
    return this.#database.transaction().execute(async (transaction) => {
      // A run that was purged under its scan must not gain rows that nothing would ever delete.
      await transaction
        .updateTable('runs')
        .set({ scan_trouble: null })
        .where('id', '=', runId)
        .returning('id')
        .executeTakeFirstOrThrow();
      const firstTaskId = await addTasks(transaction, runId, 'copy', step.tasks);
      for (const { id, cursor } of step.advanced) {
        await transaction
          .updateTable('directories')
          .set((eb) => ({
            cursor: cursor ?? null,
            first_task_id: eb.fn.coalesce('first_task_id', eb.val(firstTaskId)),
            last_task_id: firstTaskId + step.tasks.length - 1,
          }))
          .where('id', '=', id)
          .execute();
      }
      for (const ids of inStatements(step.listedIds)) {
        await transaction.updateTable('directories').set({ state: 'listed' }).where('id', 'in', ids).execute();
      }
      await addDirectories(transaction, runId, step.found);
      for (const unlisted of step.unlisted) await addUnlisted(transaction, runId, master, unlisted);
    });
  }

  /**
   * One step towards the end of a scan that has listed everything: it cuts a `stamp` task, or, with no directory
   * left, marks the scan finished. True while it should be called again.
   */
  finishSome(runId: number): Promise<boolean> {
    return this.#database.transaction().execute(async (transaction) => {
      // A `retry` may just have given the scan more to do.
      if ((await directoriesIn(transaction, runId, 'pending').limit(1).execute()).length > 0) return false;
      const listed = await directoriesIn(transaction, runId, 'listed').limit(DEFAULT_TASK_ENTRIES).execute();
      // The destination's own folder may hold other things, and is not the job's to stamp.
      const entries = listed
        .filter((row) => row.path.length > 0)
        .map((row): Entry => ({ path: pathFrom(row.path), kind: 'directory', sizeBytes: 0, mtimeUs: row.mtime_us }));
      if (entries.length > 0) await addTasks(transaction, runId, 'stamp', [packTask(entries)]);
      for (const ids of inStatements(listed.map((row) => row.id))) {
        await transaction.deleteFrom('directories').where('id', 'in', ids).execute();
      }
      if (listed.length === DEFAULT_TASK_ENTRIES) return true;

      const run = await transaction.selectFrom('runs').selectAll().where('id', '=', runId).executeTakeFirstOrThrow();
      const warnings = new Set(JSON.parse(run.warnings) as string[]);
      if (run.files_total === 0) warnings.add(EMPTY_SOURCE);
      await transaction
        .updateTable('runs')
        .set({ scan_finished: 1, scan_trouble: null, warnings: JSON.stringify([...warnings]) })
        .where('id', '=', runId)
        .execute();
      return false;
    });
  }
}

function directoriesIn(database: Database, runId: number, state: 'pending' | 'listed') {
  return database
    .selectFrom('directories')
    .selectAll()
    .where('run_id', '=', runId)
    .where('state', '=', state)
    .orderBy('id');
}

async function addDirectories(transaction: Database, runId: number, found: ScanStep['found']): Promise<void> {
  if (found.length === 0) return;
  const firstId = await reserve(transaction, 'directory', found.length);
  const rows = found.map(({ path, mtimeUs }, at) => ({
    id: firstId + at,
    run_id: runId,
    path: bytesOf(path),
    mtime_us: mtimeUs,
    state: 'pending' as const,
  }));
  for (const some of inStatements(rows)) await transaction.insertInto('directories').values(some).execute();
}

async function addUnlisted(
  transaction: Database,
  runId: number,
  master: string,
  { id, task, outcome }: ScanStep['unlisted'][number],
): Promise<void> {
  const taskId = await addTasks(transaction, runId, 'unlisted', [task]);
  const row = await transaction.selectFrom('tasks').selectAll().where('id', '=', taskId).executeTakeFirstOrThrow();
  await addOutcomes(transaction, row, master, outcome);
  if (outcome.tally.failedDirectories > 0) {
    await transaction.updateTable('directories').set({ state: 'failed' }).where('id', '=', id).execute();
  } else {
    await transaction.deleteFrom('directories').where('id', '=', id).execute();
  }
}
