import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { LIVE_FIELDS } from '../config/live-keys.ts';
import { settingsForRun } from '../config/schedule/run-settings.ts';
import { commandLine } from '../model/command-line.ts';
import { FerryError, KeyError } from '../model/ferry-error.ts';
import { usesTrash, withFirstAddressOf, type Job, type JobSettings } from '../model/job.ts';
import { describeLocation } from '../model/location.ts';
import { jobStateOf, type Run } from '../model/run.ts';
import { newScheduleState, type ScheduleState } from '../model/schedule-state.ts';
import { inChunks } from './chunks.ts';
import type { RunCodecs } from './codecs/run-codecs.ts';
import { addRun, beginDueRun, halfCleanedError } from './job-control.ts';
import { jobColumns, saveJob } from './job-rows.ts';
import { withdrawIfRedefined } from './outstanding.ts';
import { adoptFailures } from './retries.ts';
import { endLeases } from './run-counters.ts';
import { Runs } from './runs.ts';
import type { Database } from './schema.ts';
import { reserve } from './sequences.ts';

const PURGED_TASKS_PER_TRANSACTION = 200;
const FOLDED_RUN =
  'later runs have been folded into this one, so its report lists their files too, and its counts do not';

export interface UnneededTasks {
  readonly ids: readonly number[];
  /** None of their outcomes has a later sequence number. */
  readonly lastSequence: number;
}

/** Adds jobs to the ledger, and removes them. */
export class Jobs {
  readonly #database: Database;
  readonly #codecs: RunCodecs;

  constructor(database: Database, codecs: RunCodecs) {
    this.#database = database;
    this.#codecs = codecs;
  }

  /** Returns the job's id. Its first run begins at once, unless it is held or has a later start. */
  submit(settings: JobSettings, nowMs: number, isHeld = false): Promise<string> {
    return this.#database.transaction().execute(async (transaction) => {
      const job = await addJob(transaction, this.#codecs, settings, {
        ...newScheduleState(nowMs),
        hold: isHeld ? 'created' : undefined,
      });
      await beginDueRun(transaction, this.#codecs, job, undefined, nowMs);
      return job.id;
    });
  }

  /** Adds a job that retries the failures of another job's run. Returns the number of those failures. */
  submitChild(settings: JobSettings, parent: Run, nowMs: number): Promise<number> {
    return this.#database.transaction().execute(async (transaction) => {
      const scheduleState = { ...newScheduleState(nowMs), countedRuns: 1, parentRunId: parent.id };
      const job = await addJob(transaction, this.#codecs, settings, scheduleState);
      const { plannedMs } = parent;
      const runId = await addRun(transaction, this.#codecs, {
        job,
        settings: settingsForRun(settings, { plannedMs, isFirst: true, isLast: false }),
        due: { plannedMs, isTriggered: false, scheduleState },
        earlier: parent,
        nowMs,
      });
      return adoptFailures(transaction, parent.id, runId);
    });
  }

  /**
   * Serves the command `run`. It adds a new job, resumes an unfinished one, or starts a finished one again with these
   * settings.
   */
  submitOrResume(typed: JobSettings, nowMs: number): Promise<{ jobId: string; isResumed: boolean }> {
    return this.#database.transaction().execute(async (transaction) => {
      const latest = await latestRunNamed(transaction, this.#codecs, typed.name);
      if (latest !== undefined && latest.job.lifecycle !== 'live') throw halfCleanedError(typed.name);
      const settings = latest === undefined ? typed : withFirstAddressOf(latest.job.settings, typed);
      if (latest !== undefined && jobStateOf(latest) === 'running') {
        // Live keys are not compared, so the job keeps what `update` has changed.
        if (isDeepStrictEqual(fixedPartOf(latest.job.settings), fixedPartOf(settings)))
          return { jobId: latest.job.id, isResumed: true };
        throw new FerryError(
          'refused',
          `an unfinished job ${settings.name} has other settings; ${commandLine(`show ${settings.name}`)} shows them, ${howToReplace(settings.name)}`,
        );
      }
      if (latest !== undefined) await withdrawIfRedefined(transaction, this.#codecs, latest.job, settings);
      const scheduleState = {
        ...newScheduleState(nowMs),
        hasScanned: settings.isIncremental && latest?.job.scheduleState.hasScanned === true,
      };
      const job =
        latest === undefined
          ? await addJob(transaction, this.#codecs, settings, scheduleState)
          : { ...latest.job, settings, scheduleState };
      await saveJob(transaction, this.#codecs, job);
      // What earlier runs have copied is true only of their volumes. A job that acts on it must find the same ones.
      const actsOnEarlierRuns = settings.isIncremental || usesTrash(settings);
      await beginDueRun(transaction, this.#codecs, job, actsOnEarlierRuns ? latest : undefined, nowMs);
      return { jobId: job.id, isResumed: false };
    });
  }

  /** After this call, no attempt at a task of the job can begin. */
  async beginDeleting(jobId: string): Promise<void> {
    await this.#database
      .updateTable('jobs')
      .set({ life: 'deleting' })
      .where('id', '=', jobId)
      .where('life', '=', 'live')
      .execute();
  }

  /** Hides the job, frees its name, and ends all its leases. `purgeSome` deletes its rows later. */
  forget(jobId: string): Promise<void> {
    return this.#database.transaction().execute(async (transaction) => {
      await transaction
        .updateTable('jobs')
        .set({ life: 'forgotten', live_name: null })
        .where('id', '=', jobId)
        .execute();
      const cancelled = await transaction
        .updateTable('runs')
        .set({ failure: 'the job was cleaned' })
        .where('job_id', '=', jobId)
        .where('state', '=', 'running')
        .returning('id')
        .execute();
      for (const run of cancelled) await endLeases(transaction, run.id);
    });
  }

  /**
   * Moves ended runs to a new job that is already forgotten. They disappear at once, and are purged like the runs of
   * any forgotten job. A run that has been retried since it was read stays where it is.
   */
  forgetRuns(runs: readonly Run[]): Promise<void> {
    return this.#database.transaction().execute((transaction) => forgetRuns(transaction, this.#codecs, runs));
  }

  /**
   * Gives the tasks of `others` to the run `into`, except the unneeded ones of all these runs, and forgets `others`. It does
   * nothing if one of the runs has been retried since it was read.
   */
  foldRuns(into: Run, others: readonly Run[], unneeded: UnneededTasks): Promise<void> {
    return this.#database.transaction().execute(async (transaction) => {
      const runs = new Runs(transaction, this.#codecs);
      const endTimes = new Map((await runs.ofJob(into.job.id)).map(({ id, endedMs }) => [id, endedMs]));
      const [discarded] = others;
      if (discarded === undefined || [into, ...others].some(({ id, endedMs }) => endTimes.get(id) !== endedMs)) return;
      for (const ids of inChunks(others.map(({ id }) => id)))
        await transaction.updateTable('tasks').set({ run_id: into.id }).where('run_id', 'in', ids).execute();
      for (const ids of inChunks(unneeded.ids))
        await transaction.updateTable('tasks').set({ run_id: discarded.id }).where('id', 'in', ids).execute();
      await transaction
        .updateTable('jobs')
        .set({ compacted_until: unneeded.lastSequence })
        .where('id', '=', into.job.id)
        .where((eb) => eb('compacted_until', 'is', null).or('compacted_until', '<', unneeded.lastSequence))
        .execute();
      // Later runs have dealt with each failure among these tasks.
      await transaction.updateTable('runs').set({ resolution: 'superseded' }).where('id', '=', into.id).execute();
      await runs.addWarnings(into.id, [FOLDED_RUN]);
      await forgetRuns(transaction, this.#codecs, others);
    });
  }

  async forgottenIds(): Promise<string[]> {
    const rows = await this.#database.selectFrom('jobs').select('id').where('life', '=', 'forgotten').execute();
    return rows.map((row) => row.id);
  }

  /** Deletes a part of a forgotten job, small enough not to delay other jobs. Returns true when nothing is left. */
  purgeSome(jobId: string): Promise<boolean> {
    return this.#database.transaction().execute(async (transaction) => {
      const runIds = transaction.selectFrom('runs').select('id').where('job_id', '=', jobId);
      const tasks = await transaction
        .selectFrom('tasks')
        .select('id')
        .where('run_id', 'in', runIds)
        .limit(PURGED_TASKS_PER_TRANSACTION)
        .execute();
      if (tasks.length > 0) {
        const ids = tasks.map((task) => task.id);
        for (const table of ['task_entries', 'outcomes', 'intents', 'checkpoints', 'queue'] as const) {
          await transaction.deleteFrom(table).where('task_id', 'in', ids).execute();
        }
        await transaction.deleteFrom('tasks').where('id', 'in', ids).execute();
        return false;
      }
      for (const table of ['directories', 'findings', 'change_sets', 'rations'] as const)
        await transaction.deleteFrom(table).where('run_id', 'in', runIds).execute();
      for (const table of ['catalogue_notes', 'link_targets', 'runs'] as const)
        await transaction.deleteFrom(table).where('job_id', '=', jobId).execute();
      await transaction.deleteFrom('jobs').where('id', '=', jobId).execute();
      return true;
    });
  }
}

export function nameTakenError(name: string): KeyError {
  const reason = `the job ${name} already exists; ${howToReplace(name)}`;
  return new KeyError('jobName', reason, reason, 'refused');
}

function howToReplace(name: string): string {
  return `to change it, run ${commandLine('submit --replace CFG')}; or, to start over (${commandLine(`clean ${name}`)}), please clean it first`;
}

async function forgetRuns(transaction: Database, codecs: RunCodecs, runs: readonly Run[]): Promise<void> {
  const job = runs[0]?.job;
  if (job === undefined) return;
  const id = newJobId();
  const columns = { ...jobColumns(job, codecs), id, sequence: 0, name: job.settings.name };
  await transaction
    .insertInto('jobs')
    .values({ ...columns, life: 'forgotten' })
    .execute();
  for (const run of runs) {
    await transaction
      .updateTable('runs')
      .set({ job_id: id })
      .where('id', '=', run.id)
      .where('state', '!=', 'running')
      .where('ended_ms', '=', run.endedMs ?? 0)
      .execute();
  }
}

async function latestRunNamed(transaction: Database, codecs: RunCodecs, name: string): Promise<Run | undefined> {
  return (await new Runs(transaction, codecs).latest(name))[0];
}

async function addJob(
  transaction: Database,
  codecs: RunCodecs,
  settings: JobSettings,
  scheduleState: ScheduleState,
): Promise<Job> {
  const { name } = settings;
  if ((await latestRunNamed(transaction, codecs, name)) !== undefined) throw nameTakenError(name);
  const job: Job = { id: newJobId(), lifecycle: 'live', settings, scheduleState };
  const sequence = await reserve(transaction, 'job', 1);
  await transaction
    .insertInto('jobs')
    .values({
      id: job.id,
      sequence,
      name,
      live_name: name.toLowerCase(),
      life: job.lifecycle,
      ...jobColumns(job, codecs),
    })
    .execute();
  return job;
}

/**
 * The id is random because it is part of the names of temporaries. Another home may write to the same folder, and so
 * may this home after its ledger has been lost.
 */
function newJobId(): string {
  return randomBytes(6).toString('hex');
}

/** The settings that `update` cannot change, in a form that can be compared. */
function fixedPartOf(settings: JobSettings): unknown {
  const live = Object.fromEntries(LIVE_FIELDS.map((field) => [field, undefined]));
  const source = describeLocation(settings.source);
  const destination = describeLocation(settings.destination);
  return JSON.parse(JSON.stringify({ ...settings, ...live, source, destination }));
}
