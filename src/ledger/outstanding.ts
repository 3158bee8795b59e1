// A failure counts against its job until a later run copies that path, or proves that the source no longer has it.

import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { hasMacros } from '../config/schedule/run-settings.ts';
import type { Entry } from '../model/entry.ts';
import { sourceIdentityOf, type Job, type JobSettings } from '../model/job.ts';
import { fileServerUserOf, locationKey } from '../model/location.ts';
import { entryAt, type Outcome } from '../model/outcome.ts';
import { asksAboutStaleFiles, isOutstanding, type Resolution, type Run } from '../model/run.ts';
import { NameSet } from '../util/name-set.ts';
import { decodeEntries } from './codecs/batches.ts';
import type { RunCodecs } from './codecs/run-codecs.ts';
import { outstandingFailuresOf, currentOutcomes } from './codecs/task-records.ts';
import { Outcomes } from './outcomes.ts';
import { Runs } from './runs.ts';
import type { Database } from './schema.ts';

/** After a child job has skipped a file for one of these reasons, its parent would have nothing left to copy. */
const SKIPS_THAT_SETTLE_PARENT: readonly string[] = ['unchanged', 'exists', 'moved', 'vanished'];

/**
 * Resolves the failures of earlier runs that this run has dealt with. The run must have finished its work. If it has
 * failed on the same path, its own failure replaces the earlier one.
 */
export async function supersedeEarlierRuns(database: Database, codecs: RunCodecs, run: Run): Promise<void> {
  if (run.otherOutstandingRuns === 0 || run.failure !== undefined) return;
  const earlier = (await new Runs(database, codecs).ofJob(run.job.id)).filter(
    (other) =>
      other.number < run.number && isOutstanding(other) && locationsOf(other.settings) === locationsOf(run.settings),
  );
  const isRescanned = (other: Run): boolean => selectionOf(other.settings) === selectionOf(run.settings);
  // A list may have been rewritten, so only a path that did not exist is settled by having left it.
  const hasList = run.settings.filters.filesFrom !== undefined;
  const byPath = earlier.filter((other) => !isRescanned(other) || hasList || mayHaveLeftOutChanged(run));
  for (const other of earlier) if (!byPath.includes(other)) await resolveRun(database, other.id, 'superseded');
  if (byPath.length === 0) return;

  const retried = await failedPathsRetriedBy(database, [run], byPath);
  try {
    for (const other of byPath) {
      const isAnyLeft = await supersedeByPath(
        database,
        other,
        retried,
        isRescanned(other) && hasList ? isAbsent : isDirectoryIf(isRescanned(other)),
      );
      const hasOtherCause = !isRescanned(other) && (other.failure !== undefined || other.tasks.failed === 0);
      if (!isAnyLeft && !hasOtherCause) await resolveRun(database, other.id, 'superseded');
      else if (!isRescanned(other) && isRedefinedBy(run)) await resolveRun(database, other.id, 'withdrawn');
    }
  } finally {
    retried.close();
  }
}

/**
 * Resolves the failures that a child job has taken over and has copied to the same place. `child` is its run, with the
 * result that it is about to get. If that settles a run of another child job, its parent is next.
 */
export async function settleParentRuns(database: Database, codecs: RunCodecs, child: Run): Promise<void> {
  const runs = new Runs(database, codecs);
  const parentOf = ({ job }: Run): Promise<Run | undefined> => runs.get(job.scheduleState.parentRunId ?? 0);
  const copiers = [child];
  for (let parent = await parentOf(child); parent !== undefined; parent = await parentOf(parent)) {
    const isSameWork = ({ settings }: Run): boolean =>
      settings.jobType === parent.settings.jobType &&
      locationKey(settings.destination) === locationKey(parent.settings.destination);
    if (!isOutstanding(parent) || !copiers.every(isSameWork)) return;
    // A run that went on after it had handed its failures over may have failed on further directories.
    const isHandedOver = (parent.endedMs ?? Infinity) <= (copiers.at(-1) as Run).job.scheduleState.fromMs;
    const trustsSkips = copiers.every(({ settings }) => skipsAlike(settings, parent.settings));
    const hasLeftNothingOut = trustsSkips || copiers.every(({ files }) => files.skipped + files.filtered === 0);
    const isRescanned = child.state === 'succeed' && isHandedOver && hasLeftNothingOut;
    const counts = ({ status, reason }: Outcome): boolean =>
      status === 'done' || (trustsSkips && status === 'skipped' && SKIPS_THAT_SETTLE_PARENT.includes(reason));
    const copied = await failedPathsRetriedBy(database, copiers, [parent], counts);
    try {
      if (await supersedeByPath(database, parent, copied, isDirectoryIf(isRescanned))) return;
    } finally {
      copied.close();
    }
    if (parent.failure !== undefined || asksAboutStaleFiles(parent)) return;
    await resolveRun(database, parent.id, 'delegated');
    copiers.push(parent);
  }
}

/** Whether one job would skip a file only if the other did too. A file may be missing from just one of two sources. */
function skipsAlike(first: JobSettings, second: JobSettings): boolean {
  const rulesOf = ({ source, filters, symlinks, overwriteMode, isSkipExistFile }: JobSettings): unknown[] => [
    locationKey(source),
    fileServerUserOf(source),
    { filters, symlinks, overwriteMode, isSkipExistFile },
  ];
  return isDeepStrictEqual(rulesOf(first), rulesOf(second));
}

/**
 * Withdraws the failures of a finished job that starts again with another type, other stores or other filters. No later
 * run could repair a failure that the job no longer selects.
 */
export async function withdrawIfRedefined(
  transaction: Database,
  codecs: RunCodecs,
  job: Job,
  settings: JobSettings,
): Promise<void> {
  const definitionOf = (each: JobSettings): string => each.jobType + locationsOf(each) + selectionOf(each);
  if (definitionOf(job.settings) === definitionOf(settings)) return;
  for (const run of await new Runs(transaction, codecs).ofJob(job.id))
    if (isOutstanding(run)) await resolveRun(transaction, run.id, 'withdrawn');
}

export async function resolveRun(database: Database, runId: number, resolution: Resolution): Promise<void> {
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

/**
 * For a run whose filters differ from an earlier run's. Without date macros, the operator has changed them. The run has then
 * tried each earlier failure that the job still selects, and counts the others as left out.
 */
function isRedefinedBy({ job, settings, files }: Run): boolean {
  const hasJobsFilters = !hasMacros(job.settings) && selectionOf(settings) === selectionOf(job.settings);
  return hasJobsFilters && (settings.filters.minAge === 0 || files.filtered === 0);
}

function locationsOf(settings: JobSettings): string {
  return JSON.stringify(sourceIdentityOf(settings)) + locationKey(settings.destination);
}

/**
 * `importSince` and `minAge` are ignored, since they differ between the first, the last and other runs of one job. The
 * fields are sorted, because a job file and the ledger's codec give them in different orders.
 */
function selectionOf({ filters }: JobSettings): string {
  return JSON.stringify({ ...filters, importSince: 0, minAge: 0 }, Object.keys(filters).sort());
}

/** A failed file may have changed since, so that a filter of times or sizes hides it although it still exists. */
function mayHaveLeftOutChanged({ settings: { filters }, files }: Run): boolean {
  const limits = [
    filters.minAge,
    filters.modifiedFrom,
    filters.modifiedTo,
    filters.modifiedBefore,
    filters.minSize,
    filters.maxSize !== undefined,
  ];
  return files.filtered > 0 && limits.some(Boolean);
}

/** Returns the paths of the files that failed in `earlier` and have an outcome in `later` that counts. */
async function failedPathsRetriedBy(
  database: Database,
  later: readonly Run[],
  earlier: readonly Run[],
  counts: (outcome: Outcome) => boolean = () => true,
): Promise<NameSet> {
  const outcomes = new Outcomes(database);
  const failed = new NameSet();
  const retried = new NameSet();
  try {
    for (const { id } of earlier) {
      for await (const task of outcomes.tasksOf(id, 'failed'))
        for (const { entry } of outstandingFailuresOf(task)) failed.add(entry.path);
    }
    for (const { id } of later) {
      for await (const task of outcomes.tasksOf(id)) {
        const entries = decodeEntries(task.entries);
        for (const outcome of currentOutcomes(task).values()) {
          const { path, kind } = entryAt(entries, outcome.index);
          if (kind !== 'directory' && counts(outcome) && failed.has(path)) retried.add(path);
        }
        await yieldToEventLoop();
      }
    }
    return retried;
  } finally {
    failed.close();
  }
}

/** Says whether a later scan has settled a failure, although the path has no outcome in it. */
type ScanRule = (failed: Entry) => boolean;

const isAbsent: ScanRule = ({ isRequired }) => isRequired === true;

/** A failed directory is superseded only by a scan with the same filters. */
function isDirectoryIf(isRescanned: boolean): ScanRule {
  return ({ kind }) => isRescanned && kind === 'directory';
}

/** Returns whether any failure is left. */
async function supersedeByPath(
  database: Database,
  run: Run,
  retried: NameSet,
  isSettledByScan: ScanRule,
): Promise<boolean> {
  let isAnyLeft = false;
  for await (const task of new Outcomes(database).tasksOf(run.id, 'failed')) {
    const failures = outstandingFailuresOf(task);
    const repaired = failures.filter(
      ({ entry }) => isSettledByScan(entry) || (entry.kind !== 'directory' && retried.has(entry.path)),
    );
    isAnyLeft ||= repaired.length < failures.length;
    if (repaired.length === 0) continue;
    const superseded = JSON.stringify([...task.superseded, ...repaired.map(({ outcome }) => outcome.index)]);
    await database.updateTable('tasks').set({ superseded, evidence_due: 1 }).where('id', '=', task.id).execute();
  }
  return isAnyLeft;
}
