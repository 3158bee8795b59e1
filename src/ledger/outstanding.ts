// A failure counts against its job until a later run copies that path, or proves that the source no longer has it.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Job, JobSettings } from '../model/job.ts';
import { locationKey } from '../model/location.ts';
import { entryAt } from '../model/outcome.ts';
import { isOutstanding, type Resolution, type Run } from '../model/run.ts';
import { NameSet } from '../util/name-set.ts';
import { decodeEntries } from './codecs/batches.ts';
import type { RunCodecs } from './codecs/run-codecs.ts';
import { outstandingFailuresOf, currentOutcomes } from './codecs/task-records.ts';
import { Outcomes } from './outcomes.ts';
import { Runs } from './runs.ts';
import type { Database } from './schema.ts';

/** For a run that has done its work. What it has failed at itself takes the place of the earlier failure. */
export async function supersedeEarlierRuns(database: Database, codecs: RunCodecs, run: Run): Promise<void> {
  if (run.otherOutstandingRuns === 0 || run.failure !== undefined) return;
  const earlier = (await new Runs(database, codecs).ofJob(run.job.id)).filter(
    (each) => each.number < run.number && isOutstanding(each) && endsOf(each.settings) === endsOf(run.settings),
  );
  const isRescanned = (each: Run): boolean => selectionOf(each.settings) === selectionOf(run.settings);
  const byPath = earlier.filter((each) => !isRescanned(each) || mayHaveLeftOutByTime(run));
  for (const each of earlier) if (!byPath.includes(each)) await resolve(database, each.id, 'superseded');
  if (byPath.length === 0) return;

  const reached = await failedPathsReachedBy(database, run, byPath);
  try {
    for (const each of byPath) await supersedeByPath(database, each, reached, isRescanned(each));
  } finally {
    reached.close();
  }
}

/** For a finished job that begins anew with these settings. No later run could mend what it no longer selects. */
export async function withdrawIfRedefined(
  transaction: Database,
  codecs: RunCodecs,
  job: Job,
  settings: JobSettings,
): Promise<void> {
  const definitionOf = (each: JobSettings): string => each.jobType + endsOf(each) + selectionOf(each);
  if (definitionOf(job.settings) === definitionOf(settings)) return;
  for (const run of await new Runs(transaction, codecs).ofJob(job.id))
    if (isOutstanding(run)) await resolve(transaction, run.id, 'withdrawn');
}

export async function resolve(database: Database, runId: number, resolution: Resolution): Promise<void> {
  const change = async (transaction: Database): Promise<void> => {
    await transaction
      .updateTable('runs')
      .set({ resolution })
      .where('id', '=', runId)
      .where('state', '=', 'failed')
      .execute();
    await transaction
      .updateTable('tasks')
      .set({ evidence_due: 1 })
      .where('run_id', '=', runId)
      .where('state', '=', 'failed')
      .execute();
  };
  await (database.isTransaction ? change(database) : database.transaction().execute(change));
}

function endsOf({ source, destination }: JobSettings): string {
  return locationKey(source) + locationKey(destination);
}

/** `importSince` and `minAge` differ between the first, the last and the other runs of one selection. */
function selectionOf({ filters }: JobSettings): string {
  return JSON.stringify({ ...filters, importSince: 0, minAge: 0 });
}

/** A file that failed may have been changed since, so that a filter hides it though it is still there. */
function mayHaveLeftOutByTime({ settings: { filters }, files }: Run): boolean {
  const limits = [filters.minAge, filters.modifiedFrom, filters.modifiedTo, filters.modifiedBefore];
  return files.filtered > 0 && limits.some(Boolean);
}

/** The files that failed in `earlier`, and have an outcome in `run`. */
async function failedPathsReachedBy(database: Database, run: Run, earlier: readonly Run[]): Promise<NameSet> {
  const outcomes = new Outcomes(database);
  const [failed, reached] = [new NameSet(), new NameSet()];
  try {
    for (const { id } of earlier) {
      for await (const task of outcomes.tasksOf(id, 'failed'))
        for (const { entry } of outstandingFailuresOf(task)) failed.add(entry.path);
    }
    for await (const task of outcomes.tasksOf(run.id)) {
      const entries = decodeEntries(task.entries);
      for (const index of currentOutcomes(task).keys()) {
        const { path, kind } = entryAt(entries, index);
        if (kind !== 'directory' && failed.has(path)) reached.add(path);
      }
      await nextTurn();
    }
    return reached;
  } finally {
    failed.close();
  }
}

/** Only a scan of the same selection makes up for a directory that failed, or for a run that was cut short. */
async function supersedeByPath(database: Database, run: Run, reached: NameSet, isRescanned: boolean): Promise<void> {
  let isAnyLeft = !isRescanned && (run.failure !== undefined || run.tasks.failed === 0);
  for await (const task of new Outcomes(database).tasksOf(run.id, 'failed')) {
    const failures = outstandingFailuresOf(task);
    const mended = failures.filter(({ entry }) => (entry.kind === 'directory' ? isRescanned : reached.has(entry.path)));
    isAnyLeft ||= mended.length < failures.length;
    if (mended.length === 0) continue;
    const superseded = JSON.stringify([...task.superseded, ...mended.map(({ outcome }) => outcome.index)]);
    await database.updateTable('tasks').set({ superseded, evidence_due: 1 }).where('id', '=', task.id).execute();
  }
  if (!isAnyLeft) await resolve(database, run.id, 'superseded');
}
