import { dueRun, type DueRun } from '../config/schedule/next-run.ts';
import { settingsForRun, withLiveFields } from '../config/schedule/run-settings.ts';
import type { FeedCursor } from '../model/change-feed.ts';
import { commandLine } from '../model/command-line.ts';
import { countRecent, withDeletions } from '../model/deletion-limit.ts';
import { FerryError } from '../model/ferry-error.ts';
import { hasAnotherSourceAddress, sourceFoldersOf, type Job, type JobSettings } from '../model/job.ts';
import { firstPass, type Pass } from '../model/pass.ts';
import {
  isAborted,
  isOutstanding,
  isSourceScanned,
  requireUnfinished,
  resultOf,
  type Run,
  storesForNextRun,
} from '../model/run.ts';
import {
  hasRunsLeft,
  hasRunsOrRetriesLeft,
  newScheduleState,
  type ScheduleState,
  type Trigger,
} from '../model/schedule-state.ts';
import { isFileServerName } from '../model/store-types.ts';
import { addCatalogueUpdates } from './catalogue-events.ts';
import { toJson } from './codecs/codec.ts';
import { PASS_CODEC } from './codecs/pass.ts';
import type { RunCodecs } from './codecs/run-codecs.ts';
import { addRootDirectory } from './directories.ts';
import { saveJob, withScheduleState } from './job-rows.ts';
import { outdatePass } from './passes.ts';
import { reopenRun } from './retries.ts';
import { endLeases } from './run-counters.ts';
import { Runs } from './runs.ts';
import type { Database } from './schema.ts';
import { reserve } from './sequences.ts';

export interface StopResult {
  /** The job's current run at the moment of the change. An earlier or a later read may find another one. */
  readonly run: Run;
  readonly hasChanged: boolean;
}

/** Changes which runs a job makes. A method that returns a boolean says whether it changed anything. */
export class JobControl {
  readonly #database: Database;
  readonly #codecs: RunCodecs;

  constructor(database: Database, codecs: RunCodecs) {
    this.#database = database;
    this.#codecs = codecs;
  }

  beginDueRun(jobId: string, nowMs: number): Promise<boolean> {
    return changeJob(this.#database, this.#codecs, jobId, nowMs, async (_, { job }) => job);
  }

  pause(jobId: string, nowMs: number): Promise<StopResult> {
    return this.#stop(jobId, nowMs, async (_, run) => {
      requireUnfinished(run);
      return run.job.scheduleState.hold === undefined ? withScheduleState(run.job, { hold: 'paused' }) : undefined;
    });
  }

  resume(jobId: string, nowMs: number): Promise<boolean> {
    return changeJob(this.#database, this.#codecs, jobId, nowMs, async (_, run) => {
      const { hold, fromMs } = run.job.scheduleState;
      return hold && withScheduleState(run.job, { hold: undefined, fromMs: hold === 'created' ? nowMs : fromMs });
    });
  }

  cancel(jobId: string, nowMs: number): Promise<StopResult> {
    return this.#stop(jobId, nowMs, async (transaction, run) => {
      if (run.job.scheduleState.endReason === 'cancelled') return undefined;
      requireUnfinished(run);
      if (run.state === 'running') await new Runs(transaction, this.#codecs).abort(run.id, 'cancelled');
      return withScheduleState(run.job, { hold: undefined, endReason: 'cancelled', triggers: [], retries: undefined });
    });
  }

  trigger(jobId: string, trigger: Trigger, nowMs: number): Promise<boolean> {
    return changeJob(this.#database, this.#codecs, jobId, nowMs, async (_, { job }) => {
      const { triggers, endReason } = job.scheduleState;
      if (trigger.isLast && triggers.at(-1)?.isLast && endReason !== undefined) return undefined;
      const isClosed = trigger.isLast || endReason !== undefined;
      return withScheduleState(job, { triggers: [...triggers, trigger], endReason: isClosed ? 'closed' : undefined });
    });
  }

  /** `amend` is called inside the transaction, so that two updates at the same time cannot lose each other's keys. */
  update(jobId: string, amend: (latest: Run) => JobSettings, nowMs: number): Promise<boolean> {
    return changeJob(this.#database, this.#codecs, jobId, nowMs, async (transaction, latest) => {
      const settings = amend(latest);
      await this.#applyLiveKeys(transaction, jobId, settings);
      // A file server's listing shows only sizes and times, which other content on another server might share.
      if (isFileServerName(settings.source.type) && hasAnotherSourceAddress(latest.job.settings, settings)) {
        await addCatalogueUpdates(transaction, this.#codecs, latest.id, [{ kind: 'replaced' }]);
        if (latest.state === 'running') await outdatePass(transaction, latest);
      }
      const timing = ({ schedule, timeZone }: JobSettings): string => `${schedule} ${timeZone}`;
      const isRescheduled = timing(settings) !== timing(latest.job.settings);
      const job = withScheduleState({ ...latest.job, settings }, isRescheduled ? { fromMs: nowMs } : {});
      // A job must not end on a run that has looked only at the change feed, or has put open files off.
      const isEnded = hasRunsLeft(latest.job.settings, job.scheduleState) && !hasRunsLeft(settings, job.scheduleState);
      if (!isEnded || (latest.pass.feed === undefined && job.scheduleState.feed === undefined))
        return withRunForAddedFolder(job, latest, nowMs);
      return withScheduleState(job, { triggers: [{ plannedMs: nowMs, isLast: true }], endReason: 'closed' });
    });
  }

  /**
   * Gives a job other settings and a new schedule, and keeps its runs, also those that the operator has queued. A run in
   * progress is ended, and a new one takes its place. `amend` is called inside the transaction.
   */
  replace(jobId: string, amend: (latest: Run) => JobSettings, isHeld: boolean, nowMs: number): Promise<boolean> {
    return changeJob(this.#database, this.#codecs, jobId, nowMs, async (transaction, latest) => {
      const settings = amend(latest);
      await this.#applyLiveKeys(transaction, jobId, settings);
      const { hasScanned, recentDeletions, triggers, retries, endReason } = latest.job.scheduleState;
      const isFinishing = endReason === 'closed' && (latest.state === 'running' || triggers.length > 0);
      const hold = isHeld ? 'created' : undefined;
      const scheduleState: ScheduleState = {
        ...newScheduleState(nowMs),
        hold,
        hasScanned,
        recentDeletions,
        isCatchUpNext: true,
        triggers,
        retries: latest.state === 'running' ? retries : undefined,
        endReason: isFinishing ? 'closed' : undefined,
      };
      const job = { ...latest.job, settings, scheduleState };
      if (latest.state !== 'running') return job;
      if (!isAborted(latest)) await new Runs(transaction, this.#codecs).abort(latest.id, 'replaced');
      if ((settings.startAt ?? 0) > nowMs && !isFinishing) return job;
      // With date macros, only a run with the same planned start covers the same files.
      const { plannedMs, isTriggered } = latest;
      const successor: Trigger = {
        plannedMs,
        isLast: isFinishing && triggers.length === 0,
        replaces: { accepted: [], isTriggered },
      };
      return withScheduleState(job, { countedRuns: 1, triggers: [successor, ...triggers] });
    });
  }

  /** Ends a run with its result, unless a `retry` has given it more work in the meantime. */
  endRun(runId: number, nowMs: number): Promise<void> {
    return this.#database.transaction().execute(async (transaction) => {
      const runs = new Runs(transaction, this.#codecs);
      const run = await runs.get(runId);
      const state = run && resultOf(run);
      if (run === undefined || state === undefined) return;
      await runs.setEnded(runId, state, nowMs);
      await endLeases(transaction, runId);
      await transaction.deleteFrom('change_sets').where('run_id', '=', runId).execute();
      await saveJob(transaction, this.#codecs, await reopenNext(transaction, this.#codecs, jobAfter(run, nowMs)));
    });
  }

  async #stop(jobId: string, nowMs: number, change: JobChange): Promise<StopResult> {
    let run!: Run;
    const hasChanged = await changeJob(this.#database, this.#codecs, jobId, nowMs, (transaction, latest) => {
      run = latest;
      return change(transaction, latest);
    });
    return { run, hasChanged };
  }

  /** A failed run may still be retried, and must then have the new credentials and limits. */
  async #applyLiveKeys(transaction: Database, jobId: string, settings: JobSettings): Promise<void> {
    const runs = new Runs(transaction, this.#codecs);
    for (const run of await runs.ofJob(jobId)) {
      if (run.state !== 'succeed')
        await runs.setSettings(run.id, withLiveFields(run.settings, settings, run.plannedMs));
    }
  }
}

/** Returns the changed job, or undefined if nothing is to be saved. */
type JobChange = (transaction: Database, latest: Run) => Promise<Job | undefined>;

/** Changes a job in one transaction, and begins a run if the change has made one due. */
export function changeJob(
  database: Database,
  codecs: RunCodecs,
  jobId: string,
  nowMs: number,
  change: JobChange,
): Promise<boolean> {
  return database.transaction().execute(async (transaction) => {
    const [latest] = await new Runs(transaction, codecs).latest(jobId);
    if (latest?.job.lifecycle !== 'live') throw new FerryError('refused', 'the job is being cleaned');
    const job = await change(transaction, latest);
    if (job === undefined) return false;
    await saveJob(transaction, codecs, job);
    if (latest.state !== 'running') await beginDueRun(transaction, codecs, job, latest, nowMs);
    return true;
  });
}

/**
 * Reopens the next run that `retry` has queued. It skips runs whose failures a later run has repaired. The newest run may
 * be queued only for its closing check.
 */
async function reopenNext(transaction: Database, codecs: RunCodecs, job: Job): Promise<Job> {
  const retries = [...(job.scheduleState.retries ?? [])];
  const runs = new Runs(transaction, codecs);
  while (retries.length > 0 && job.lifecycle === 'live') {
    const run = await runs.numbered(job.id, retries.shift() as number);
    if (run === undefined || isAborted(run) || !(isOutstanding(run) || (run.isNewest && run.pass.check > 0))) continue;
    // `update` leaves a run alone that has succeeded.
    if (run.state === 'succeed')
      await runs.setSettings(run.id, withLiveFields(run.settings, job.settings, run.plannedMs));
    await reopenRun(transaction, codecs, run);
    return withScheduleState(job, { retries: retries.length > 0 ? retries : undefined });
  }
  return withoutNeedlessHold(withScheduleState(job, { retries: retries.length > 0 ? retries : undefined }));
}

/** For a job with no run in progress. If it has nothing left to do, it has finished, and is no longer paused. */
function withoutNeedlessHold(job: Job): Job {
  return hasRunsOrRetriesLeft(job.settings, job.scheduleState) ? job : withScheduleState(job, { hold: undefined });
}

/** A job must not end without a look at a source folder that it has got since this run began. */
export function withRunForAddedFolder(job: Job, run: Run, nowMs: number): Job {
  const { settings, scheduleState } = job;
  const hasAddedFolder = sourceFoldersOf(settings).length > sourceFoldersOf(run.settings).length;
  if (!hasAddedFolder || hasRunsLeft(settings, scheduleState) || scheduleState.endReason === 'cancelled') return job;
  return withScheduleState(job, {
    triggers: [{ plannedMs: nowMs, isLast: true, isCatchUp: true }],
    endReason: 'closed',
  });
}

/** Returns the job as it will be after this run has ended. */
export function jobAfter(run: Run, nowMs: number): Job {
  const { job } = run;
  return withScheduleState(withoutNeedlessHold(job), {
    lastEndedMs: run.pass.isFollowing ? job.scheduleState.lastEndedMs : nowMs,
    hasScanned: job.scheduleState.hasScanned || isSourceScanned(run),
    feed: cursorAfter(run),
    recentDeletions: recentDeletionsAfter(run, nowMs),
  });
}

/** A run that was cut short has not covered its changes, so the next one reads them again. */
function cursorAfter({ id, job, isNewest, failure, pass: { feed, counts } }: Run): FeedCursor | undefined {
  if (!isNewest || failure !== undefined) return job.scheduleState.feed;
  const sourceFiles = counts.listed - counts.filtered;
  return feed?.point && { point: feed.point, settingsKey: feed.settingsKey, runId: id, sourceFiles };
}

/** Once the operator has accepted deletions, the count starts again. */
function recentDeletionsAfter({ job, pass, files }: Run, nowMs: number): ScheduleState['recentDeletions'] {
  if (!job.settings.follow || pass.trash.acceptedFiles > 0) return undefined;
  return withDeletions(job.scheduleState.recentDeletions, files.trashed, nowMs);
}

export function halfCleanedError(name: string): FerryError {
  return new FerryError('refused', `the job ${name} is half cleaned; to finish that: ${commandLine(`clean ${name}`)}`);
}

/** Begins a run if one is due. The job must have no run in progress. The new run expects the stores of `earlier`. */
export async function beginDueRun(
  transaction: Database,
  codecs: RunCodecs,
  job: Job,
  earlier: Run | undefined,
  nowMs: number,
): Promise<void> {
  const due = dueRun(job.settings, job.scheduleState, nowMs);
  if (due === undefined) return;
  const settings = settingsForRun(job.settings, due);
  const runId = await addRun(transaction, codecs, { job, settings, due, earlier, nowMs });
  await addRootDirectory(transaction, runId);
}

interface NewRun {
  readonly job: Job;
  /** The job's settings with the macros expanded for this run. */
  readonly settings: JobSettings;
  readonly due: Pick<DueRun, 'plannedMs' | 'isTriggered' | 'isCatchUp' | 'scheduleState' | 'accepted'> &
    Pick<Pass, 'isFollowing'>;
  /** The run whose stores the new run expects to find. */
  readonly earlier: Run | undefined;
  readonly nowMs: number;
}

/** Adds a run with no directory to scan, and returns its id. */
export async function addRun(
  transaction: Database,
  codecs: RunCodecs,
  { job, settings, due, earlier, nowMs }: NewRun,
): Promise<number> {
  await saveJob(transaction, codecs, { ...job, scheduleState: due.scheduleState });
  const id = await reserve(transaction, 'run', 1);
  const { last } = await transaction
    .selectFrom('runs')
    .select(({ fn }) => fn.max<number | null>('number').as('last'))
    .where('job_id', '=', job.id)
    .executeTakeFirstOrThrow();
  const pass = firstPass(due.isCatchUp === true);
  const earlierFiles = settings.follow ? countRecent(due.scheduleState.recentDeletions, nowMs) : 0;
  const previousStores = earlier && storesForNextRun(earlier);
  await transaction
    .insertInto('runs')
    .values({
      id,
      job_id: job.id,
      number: (last ?? 0) + 1,
      settings: toJson(codecs.settings, settings),
      state: 'running',
      known: previousStores && toJson(codecs.previousStores, previousStores),
      accepted: JSON.stringify(due.accepted ?? []),
      pass: toJson(PASS_CODEC, { ...pass, isFollowing: due.isFollowing, trash: { ...pass.trash, earlierFiles } }),
      warnings: '[]',
      skips: '{}',
      planned_ms: due.plannedMs,
      is_triggered: due.isTriggered ? 1 : 0,
      pushes_logs: settings.logPush === 'none' ? 0 : 1,
      started_ms: nowMs,
    })
    .execute();
  return id;
}
