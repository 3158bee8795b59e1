import type { CatalogueUpdate } from '../model/catalogue-update.ts';
import type { Entry } from '../model/entry.ts';
import type { JobSettings } from '../model/job.ts';
import { formatLocation } from '../model/location.ts';
import { addToPassCounts, MAX_CHECKS } from '../model/pass.ts';
import { pathFrom, type RelativePath } from '../model/relative-path.ts';
import type { Run } from '../model/run.ts';
import type { IdRange, PendingDirectory, ScanStep, TaskRange } from '../model/scan.ts';
import type { StoreProfiles } from '../model/store-profile.ts';
import { DEFAULT_TASK_ENTRIES, WRITE_PHASES } from '../model/task.ts';
import { inChunks } from './chunks.ts';
import { addCatalogueUpdates } from './catalogue-events.ts';
import { MANIFEST_REFERENCE_CODEC } from './codecs/batches.ts';
import { fromJson, toJson } from './codecs/codec.ts';
import { TASK_KIND_CODEC } from './codecs/enums.ts';
import type { RunCodecs } from './codecs/run-codecs.ts';
import { encodeTask } from './codecs/task-records.ts';
import { addDirectories } from './directories.ts';
import { readPass, savePass } from './passes.ts';
import { addOutcomes, addTasks, addUnchangedFiles, adjustCounts } from './run-counters.ts';
import { Runs } from './runs.ts';
import type { Database } from './schema.ts';
import { reserve } from './sequences.ts';

const DIRECTORIES_PER_FETCH = 1000;
const BATCHES_PER_FETCH = 16;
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
      ({
        id,
        path,
        mtime_us: mtimeUs,
        is_dropped: isDropped,
        cursor,
        first_task_id: firstTaskId,
        last_task_id: lastTaskId,
      }) => ({
        id,
        path: pathFrom(path),
        mtimeUs,
        isDropped: isDropped === 1,
        cursor: cursor ?? undefined,
        recordedIn: firstTaskId === null || lastTaskId === null ? undefined : { firstTaskId, lastTaskId },
      }),
    );
  }

  /** Returns the entries of the first few tasks that the scan has made for the run in a range of ids. */
  entryBatches(runId: number, range: TaskRange): Promise<{ id: number; batch: Buffer }[]> {
    return this.#database
      .selectFrom('task_entries')
      .innerJoin('tasks', 'tasks.id', 'task_id')
      .select(['id', 'batch'])
      .where('task_id', '>=', range.firstTaskId)
      .where('task_id', '<=', range.lastTaskId)
      .where('run_id', '=', runId)
      .where('kind', 'in', WRITE_PHASES.map(TASK_KIND_CODEC.encode))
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
      const firstTaskId = await addTasks(transaction, runId, 'copy', step.tasks.copy);
      for (const phase of WRITE_PHASES.slice(1))
        if (step.tasks[phase].length > 0) await addTasks(transaction, runId, phase, step.tasks[phase]);
      for (const { id, cursor } of step.advanced) {
        await transaction
          .updateTable('directories')
          .set((eb) => ({
            cursor: cursor ?? null,
            first_task_id: eb.fn.coalesce('first_task_id', eb.val(firstTaskId)),
            last_task_id: firstTaskId + Object.values(step.tasks).flat().length - 1,
          }))
          .where('id', '=', id)
          .execute();
      }
      for (const ids of inChunks(step.listedIds)) {
        await transaction.updateTable('directories').set({ state: 'listed' }).where('id', 'in', ids).execute();
      }
      await markModified(transaction, step.modifiedIds);
      for (const { id, manifest } of step.described)
        await transaction
          .updateTable('directories')
          .set({ manifest: toJson(MANIFEST_REFERENCE_CODEC, manifest) })
          .where('id', '=', id)
          .execute();
      await addFindings(transaction, runId, step.findings);
      await addCatalogueUpdates(transaction, this.#codecs, runId, step.catalogueUpdates);
      const failedEarlier = await addDirectories(transaction, runId, step.found);
      for (const unlisted of step.unlisted) await addUnlisted(transaction, runId, master, unlisted);
      const failedNow = step.unlisted.filter(({ outcome }) => outcome.counts.failedAddedFiles > 0).length;
      const counts = { ...step.counts, missing: step.counts.missing + failedEarlier + failedNow };
      await addScanCounts(transaction, runId, counts, step.unlisted.length - failedNow);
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
      const run = await new Runs(transaction, this.#codecs).get(runId);
      const ownsTop = run?.profiles?.destinations.some((profile) => profile.ownsTop === true);
      const details = run?.pass.number ? ({ isRepair: true } as const) : undefined;
      const entries = listed
        .filter((row) => row.is_dropped === 0)
        .filter((row) =>
          row.path.length === 0 ? ownsTop && (topNeedsMetadata || modified.has(row.id)) : modified.has(row.id),
        )
        .map(({ path, mtime_us: mtimeUs, version, manifest }): Entry => ({
          path: pathFrom(path),
          kind: 'directory',
          sizeBytes: 0,
          mtimeUs,
          version: version ?? undefined,
          manifest: manifest === null ? undefined : fromJson(MANIFEST_REFERENCE_CODEC, manifest),
          details,
        }));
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

      await this.#markFinished(transaction, runId);
      return false;
    });
  }

  async #markFinished(transaction: Database, runId: number): Promise<void> {
    const runs = new Runs(transaction, this.#codecs);
    const { pass, tallies } = (await runs.get(runId)) as Run;
    const { number, counts, feed } = pass;
    if (number > 0) await addUnchangedFiles(transaction, runId, counts.unchanged - (tallies.unchangedFiles ?? 0));
    const run = await transaction
      .updateTable('runs')
      .set({ scan_finished: 1, scan_trouble: null })
      .$if(number > 0, (update) => update.set({ files_filtered: counts.filtered }))
      .where('id', '=', runId)
      .returningAll()
      .executeTakeFirstOrThrow();
    // The total of a partial pass is an estimate.
    const isEmpty = run.files_total === 0 && counts.postponed === 0 && feed?.isPartial !== true;
    const emptySource = emptySourceWarning((await runs.get(runId))?.settings);
    const warnings = isEmpty ? [run.files_filtered > 0 ? ALL_FILTERED : emptySource] : [];
    await runs.addWarnings(runId, warnings, [ALL_FILTERED, emptySource]);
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

export async function addScanCounts(
  transaction: Database,
  runId: number,
  added: ScanStep['counts'],
  vanishedDirectories = 0,
): Promise<void> {
  const pass = await readPass(transaction, runId);
  addToPassCounts(pass.counts, added);
  // A directory that vanishes during a closing check may have a new name, in a directory that is listed already.
  if (pass.check > 0) pass.counts[pass.check === MAX_CHECKS ? 'changing' : 'postponed'] += vanishedDirectories;
  // After a `retry`, a pass whose deletions have been approved may find more.
  const trash = added.removable > 0 ? { ...pass.trash, isApproved: false, hold: undefined } : pass.trash;
  await savePass(transaction, runId, { ...pass, trash });
  // A later pass counts the same files again, so its counts replace the run's only when its scan has finished.
  if (pass.number > 0) return;
  if (added.filtered > 0) await adjustCounts(transaction, runId, { files_filtered: added.filtered });
  await addUnchangedFiles(transaction, runId, added.unchanged);
}

async function addFindings(transaction: Database, runId: number, findings: ScanStep['findings']): Promise<void> {
  if (findings.length === 0) return;
  for (const ids of inChunks(findings.flatMap(({ directoryId, isFirst }) => (isFirst ? directoryId : []))))
    await transaction.deleteFrom('findings').where('directory_id', 'in', ids).execute();
  const firstId = await reserve(transaction, 'finding', findings.length);
  const rows = findings.map(({ directoryId, batch }, index) => ({
    id: firstId + index,
    run_id: runId,
    directory_id: directoryId,
    batch,
  }));
  for (const chunk of inChunks(rows)) await transaction.insertInto('findings').values(chunk).execute();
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
  const state = outcome.counts.failedAddedFiles > 0 ? 'failed' : 'done';
  await transaction.updateTable('directories').set({ state }).where('id', '=', id).execute();
}

function emptySourceWarning(settings: JobSettings | undefined): string {
  if (settings?.filters.filesFrom !== undefined)
    return `${settings.filters.filesFrom} names no file, so nothing was copied`;
  const source = settings === undefined ? '' : ` from ${formatLocation(settings.source)}`;
  return `the source is empty, so nothing was copied${source}${settings?.source.type === 'local' ? '; is its disk mounted?' : ''}`;
}
