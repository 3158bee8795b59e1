import type { CatalogueUpdate } from '../model/catalogue-update.ts';
import type { Entry } from '../model/entry.ts';
import { bytesOf, pathFrom, type RelativePath } from '../model/relative-path.ts';
import type { IdRange, PendingDirectory, ScanStep, TaskRange } from '../model/scan.ts';
import type { StoreProfiles } from '../model/store-profile.ts';
import { DEFAULT_TASK_ENTRIES } from '../model/task.ts';
import { nearestCalendarUs } from '../model/time.ts';
import { addCatalogueUpdates } from './catalogue-events.ts';
import { TASK_KIND_CODEC } from './codecs/enums.ts';
import type { RunCodecs } from './codecs/run-codecs.ts';
import { encodeTask } from './codecs/task-records.ts';
import { addOutcomes, addScanCounts, addTasks, inChunks } from './run-counters.ts';
import { Runs } from './runs.ts';
import type { Database } from './schema.ts';
import { reserve } from './sequences.ts';

const DIRECTORIES_PER_FETCH = 1000;
const BATCHES_PER_FETCH = 16;
const EMPTY_SOURCE = 'the source is empty, so nothing was copied; check srcPrefix, and that its disk is mounted';
const ALL_FILTERED = 'the filters left every file out, so nothing was copied';

/** The scan's queue of directories, and the tasks that the scan produces. */
export class Scans {
  readonly #database: Database;
  readonly #codecs: RunCodecs;

  constructor(database: Database, codecs: RunCodecs) {
    this.#database = database;
    this.#codecs = codecs;
  }

  /** Stores the results of a run's probe. */
  saveProfiles(
    runId: number,
    profiles: StoreProfiles,
    warnings: readonly string[],
    updates: readonly CatalogueUpdate[],
  ): Promise<void> {
    return this.#database.transaction().execute(async (transaction) => {
      await new Runs(transaction, this.#codecs).setProfiles(runId, profiles, warnings);
      await addCatalogueUpdates(transaction, this.#codecs, runId, updates);
    });
  }

  async lastPendingId(runId: number): Promise<number> {
    return (
      (await directoriesIn(this.#database, runId, 'pending').orderBy('id', 'desc').limit(1).executeTakeFirst())?.id ?? 0
    );
  }

  async pendingDirectories(runId: number, { afterId, lastId }: IdRange, count: number): Promise<PendingDirectory[]> {
    const rows = await directoriesIn(this.#database, runId, 'pending')
      .orderBy('id')
      .where('id', '>', afterId)
      .where('id', '<=', lastId)
      .limit(count)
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

  /** Returns the entries of the first few `copy` tasks of the run in a range of ids. */
  entryBatches(runId: number, range: TaskRange): Promise<{ id: number; batch: Buffer }[]> {
    return this.#database
      .selectFrom('task_entries')
      .innerJoin('tasks', 'tasks.id', 'task_id')
      .select(['id', 'batch'])
      .where('task_id', '>=', range.firstTaskId)
      .where('task_id', '<=', range.lastTaskId)
      .where('run_id', '=', runId)
      .where('kind', '=', TASK_KIND_CODEC.encode('copy'))
      .orderBy('task_id')
      .limit(BATCHES_PER_FETCH)
      .execute();
  }

  /** Returns the next few subdirectories that the scan has recorded for a directory. */
  async subdirectories(parentId: number, afterId: number): Promise<{ id: number; path: RelativePath }[]> {
    const rows = await this.#database
      .selectFrom('directories')
      .select(['id', 'path'])
      .where('id', '>', afterId)
      .where('parent_id', '=', parentId)
      .orderBy('id')
      .limit(DIRECTORIES_PER_FETCH)
      .execute();
    return rows.map(({ id, path }) => ({ id, path: pathFrom(path) }));
  }

  commit(runId: number, step: ScanStep, master: string): Promise<void> {
    return this.#database.transaction().execute(async (transaction) => {
      // This throws if the run was purged during its scan, since nothing would ever delete rows that are added to it.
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
      for (const ids of inChunks(step.listedIds)) {
        await transaction.updateTable('directories').set({ state: 'listed' }).where('id', 'in', ids).execute();
      }
      await markModified(transaction, step.modifiedIds);
      await addScanCounts(transaction, runId, step.counts);
      await addCatalogueUpdates(transaction, this.#codecs, runId, step.catalogueUpdates);
      await addDirectories(transaction, runId, step.found);
      for (const unlisted of step.unlisted) await addUnlisted(transaction, runId, master, unlisted);
    });
  }

  /**
   * Takes one step to finish a scan that has listed everything. It adds a `directory-metadata` task for some of the
   * directories and, when none is left, marks the scan as finished. Returns true if it must be called again. With
   * `topNeedsMetadata`, the top folder gets its metadata even if nothing below it has changed.
   */
  finishSome(runId: number, topNeedsMetadata: boolean): Promise<boolean> {
    return this.#database.transaction().execute(async (transaction) => {
      // A `retry` may just have given the scan more to do.
      if ((await directoriesIn(transaction, runId, 'pending').limit(1).execute()).length > 0) return false;
      // Children have higher ids than their parent, so each directory comes after all its children have marked it.
      const listed = await directoriesIn(transaction, runId, 'listed')
        .orderBy('id', 'desc')
        .limit(DEFAULT_TASK_ENTRIES)
        .execute();
      const modified = new Set<number>();
      for (const row of listed)
        if (row.is_touched === 1 || modified.has(row.id)) modified.add(row.id).add(row.parent_id);
      await markModified(transaction, [...modified]);
      // The job sets the metadata of the destination's top folder only if that folder belongs to this job alone.
      const ownsTop = (await new Runs(transaction, this.#codecs).get(runId))?.profiles?.destinations.some(
        (profile) => profile.ownsTop === true,
      );
      const entries = listed
        .filter((row) =>
          row.path.length === 0 ? ownsTop && (topNeedsMetadata || modified.has(row.id)) : modified.has(row.id),
        )
        .map(({ path, mtime_us: mtimeUs, version }): Entry => {
          return { path: pathFrom(path), kind: 'directory', sizeBytes: 0, mtimeUs, version: version ?? undefined };
        });
      if (entries.length > 0) await addTasks(transaction, runId, 'directory-metadata', [encodeTask(entries)]);
      for (const ids of inChunks(listed.map((row) => row.id))) {
        const failed = directoriesIn(transaction, runId, 'failed').clearSelect().select('id');
        await transaction
          .deleteFrom('directories')
          .where('id', 'in', ids)
          .where('parent_id', 'not in', failed)
          .execute();
        await transaction.updateTable('directories').set({ state: 'done' }).where('id', 'in', ids).execute();
      }
      if (listed.length === DEFAULT_TASK_ENTRIES) return true;

      const run = await transaction
        .updateTable('runs')
        .set({ scan_finished: 1, scan_trouble: null })
        .where('id', '=', runId)
        .returningAll()
        .executeTakeFirstOrThrow();
      if (run.files_total === 0)
        await new Runs(transaction, this.#codecs).addWarnings(runId, [
          run.files_filtered > 0 ? ALL_FILTERED : EMPTY_SOURCE,
        ]);
      return false;
    });
  }
}

function directoriesIn(database: Database, runId: number, state: 'pending' | 'listed' | 'failed') {
  return database.selectFrom('directories').selectAll().where('run_id', '=', runId).where('state', '=', state);
}

async function markModified(transaction: Database, directoryIds: readonly number[]): Promise<void> {
  for (const ids of inChunks(directoryIds)) {
    await transaction.updateTable('directories').set({ is_touched: 1 }).where('id', 'in', ids).execute();
  }
}

async function addDirectories(transaction: Database, runId: number, found: ScanStep['found']): Promise<void> {
  if (found.length === 0) return;
  const firstId = await reserve(transaction, 'directory', found.length);
  const rows = found.map(({ parentId, entry: { path, mtimeUs, version }, needsMetadata, isListed }, index) => ({
    id: firstId + index,
    run_id: runId,
    path: bytesOf(path),
    // A negative id refers to a directory of the same step: -1 is the first.
    parent_id: parentId < 0 ? firstId - 1 - parentId : parentId,
    mtime_us: nearestCalendarUs(mtimeUs),
    version,
    is_touched: needsMetadata ? (1 as const) : (0 as const),
    state: isListed ? ('listed' as const) : ('pending' as const),
  }));
  for (const chunk of inChunks(rows)) await transaction.insertInto('directories').values(chunk).execute();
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
  const state = outcome.counts.failedDirectories > 0 ? 'failed' : 'done';
  await transaction.updateTable('directories').set({ state }).where('id', '=', id).execute();
}
