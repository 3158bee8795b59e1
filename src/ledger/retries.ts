import type { Entry } from '../model/entry.ts';
import { bytesOf, parentOf, ROOT, type RelativePath } from '../model/relative-path.ts';
import type { Run } from '../model/run.ts';
import { RUN_PHASES } from '../model/task.ts';
import { nearestCalendarUs } from '../model/time.ts';
import { decodeEntries } from './codecs/batches.ts';
import { TASK_KIND_CODEC } from './codecs/enums.ts';
import type { RunCodecs } from './codecs/run-codecs.ts';
import { encodeTask, failuresOf, isRepeatedWhole } from './codecs/task-records.ts';
import { Outcomes } from './outcomes.ts';
import { outdatePass, savePass } from './passes.ts';
import { addTasks, adjustCounts, forgetMissingEntries } from './run-counters.ts';
import { Runs } from './runs.ts';
import type { Database } from './schema.ts';
import { reserve } from './sequences.ts';

// The stored task kinds, by what a new round repeats of them.
const REPEATS_ALL = RUN_PHASES.filter(isRepeatedWhole).map(TASK_KIND_CODEC.encode);
const REPEATS_FAILURES = RUN_PHASES.filter((phase) => !isRepeatedWhole(phase)).map(TASK_KIND_CODEC.encode);
const UNLISTED = TASK_KIND_CODEC.encode('unlisted');

/** Whether `retry` would find anything to do in a run. One that has failed only for its stale files is checked again. */
export function hasFailures({ tasks, failure, state, pass }: Run): boolean {
  return tasks.failed > 0 || failure !== undefined || (state === 'failed' && pass.check > 0);
}

/**
 * Reopens a run, to retry its failed files, its unlisted directories or its probe. It runs in the caller's transaction,
 * and returns the number of failures that it resets.
 */
export async function reopenRun(transaction: Database, codecs: RunCodecs, run: Run): Promise<number> {
  const failures = await reopenTasks(transaction, run.id);
  await forgetMissingEntries(transaction, run.id);
  await outdatePass(transaction, run);
  // An older run changes the destination too, so the newest run's verdict no longer holds.
  const newest = run.isNewest ? undefined : (await new Runs(transaction, codecs).ofJob(run.job.id)).at(-1);
  if (newest !== undefined) await savePass(transaction, newest.id, { ...newest.pass, isOutdated: true });
  const relisted = await transaction
    .updateTable('directories')
    .set({ state: 'pending' })
    .where('run_id', '=', run.id)
    .where('state', '=', 'failed')
    .executeTakeFirstOrThrow();
  await transaction
    .updateTable('runs')
    .set({
      state: 'running',
      failure: null,
      resolution: null,
      ended_ms: null,
      admitted: run.state === 'running' && run.admitted ? 1 : 0,
      scan_finished: relisted.numUpdatedRows === 0n && run.scanFinished ? 1 : 0,
    })
    .where('id', '=', run.id)
    .execute();
  return failures;
}

/** Gives a new run the failed files and the unlisted directories of another run. Returns their number. */
export async function adoptFailures(transaction: Database, fromRunId: number, runId: number): Promise<number> {
  let count = 0;
  const parents = new Set<RelativePath>();
  for await (const task of new Outcomes(transaction).tasksOf(fromRunId, 'failed')) {
    const entries = failuresOf(task).map(forChildJob);
    count += entries.length;
    if (task.kind === 'unlisted') {
      for (const { path, mtimeUs } of entries) {
        const id = await reserve(transaction, 'directory', 1);
        const row = { id, run_id: runId, parent_id: 0, path: bytesOf(path), mtime_us: nearestCalendarUs(mtimeUs) };
        await transaction
          .insertInto('directories')
          .values({ ...row, is_touched: 1, state: 'pending' })
          .execute();
      }
    } else {
      await addTasks(transaction, runId, task.kind, [encodeTask(entries)]);
    }
    for (const { path } of entries) parents.add(parentOf(path));
  }
  parents.delete(ROOT);
  await addDirectoryTasks(transaction, fromRunId, runId, parents);
  return count;
}

/** A directory's metadata may come from a manifest, to which the other run's entry for it refers. */
async function addDirectoryTasks(
  transaction: Database,
  fromRunId: number,
  runId: number,
  paths: Set<RelativePath>,
): Promise<void> {
  const add = async (entries: readonly Entry[]): Promise<void> => {
    if (entries.length > 0) await addTasks(transaction, runId, 'directory-metadata', [encodeTask(entries)]);
  };
  for await (const task of new Outcomes(transaction).tasksOf(fromRunId, undefined, 'directory-metadata'))
    await add(decodeEntries(task.entries).filter(({ path }) => paths.delete(path)));
  await add([...paths].map((path) => ({ path, kind: 'directory', sizeBytes: 0, mtimeUs: Date.now() * 1000 })));
}

function forChildJob({ entry, outcome }: ReturnType<typeof failuresOf>[number]): Entry {
  const mark = entry.mark === 'unrepaired' ? 'unverified' : entry.mark;
  // The parent's earlier outcomes are not the child's to replace.
  const details = entry.details && { ...entry.details, replaces: undefined };
  return { ...entry, mark: outcome.details?.hasBadCopy ? 'bad-copy' : mark, details };
}

/** Begins a new round of each task that has something to repeat. Returns the number of failures that it resets. */
async function reopenTasks(transaction: Database, runId: number): Promise<number> {
  const groups = await transaction
    .selectFrom('tasks')
    .select(['kind', 'state'])
    .select(({ fn }) => [
      fn.countAll<number>().as('count'),
      fn.sum<number>('failed_files').as('files'),
      fn.sum<number>('failed_directories').as('directories'),
    ])
    .where('run_id', '=', runId)
    .where((eb) => eb('state', '=', 'failed').or('kind', 'in', REPEATS_ALL))
    .groupBy(['kind', 'state'])
    .execute();
  for (const { kind, state, count, files, directories } of groups) {
    await adjustCounts(transaction, runId, { [`tasks_${state}`]: -count });
    await adjustCounts(transaction, runId, {
      tasks_pending: kind === UNLISTED ? 0 : count,
      files_total: -directories,
      files_failed: -files - directories,
    });
  }

  const nextRound = transaction
    .updateTable('tasks')
    .set((eb) => ({
      round: eb('round', '+', 1),
      worker: null,
      superseded: '[]',
      failed_files: 0,
      failed_directories: 0,
      failed_bytes: 0,
    }))
    .where('run_id', '=', runId);
  await nextRound
    .set((eb) => ({
      state: 'pending',
      settled_count: eb('settled_count', '-', eb.parens(eb('failed_files', '+', eb.ref('failed_directories')))),
      settled_files: eb('settled_files', '-', eb.ref('failed_files')),
      settled_bytes: eb('settled_bytes', '-', eb.ref('failed_bytes')),
    }))
    .where('state', '=', 'failed')
    .where('kind', 'in', REPEATS_FAILURES)
    .execute();
  await nextRound.set({ state: 'pending', settled_count: 0 }).where('kind', 'in', REPEATS_ALL).execute();
  await nextRound
    .set({ state: 'replaced', evidence_due: 1 })
    .where('state', '=', 'failed')
    .where('kind', '=', UNLISTED)
    .execute();
  return groups.reduce((sum, group) => sum + group.files + group.directories, 0);
}
