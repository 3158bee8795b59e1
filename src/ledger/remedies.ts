// What an operator can do about a job's failures and interruptions: `retry`, and `resume --accept`.

import { countDismissibleRuns, hasMacros } from '../config/schedule/run-settings.ts';
import { commandLine } from '../model/command-line.ts';
import { FerryError } from '../model/ferry-error.ts';
import type { Job } from '../model/job.ts';
import { causeOf, isAborted, isOutstanding, needsProbe, type Run } from '../model/run.ts';
import type { Trigger } from '../model/schedule-state.ts';
import { isVolumeChange } from '../model/volume.ts';
import type { RunCodecs } from './codecs/run-codecs.ts';
import { changeJob, halfCleanedError, withRunForAddedFolder } from './job-control.ts';
import { saveJob, withScheduleState } from './job-rows.ts';
import { resolveRun } from './outstanding.ts';
import { acceptHeldDeletions } from './passes.ts';
import { hasFailures, reopenRun } from './retries.ts';
import { Runs } from './runs.ts';
import type { Database } from './schema.ts';

/** What `resume --accept` has accepted: the cause of an interruption, or the failures of earlier runs. */
export type Acceptance = { readonly cause: string } | { readonly dismissedRuns: readonly number[] };

export class Remedies {
  readonly #database: Database;
  readonly #codecs: RunCodecs;

  constructor(database: Database, codecs: RunCodecs) {
    this.#database = database;
    this.#codecs = codecs;
  }

  /** Reopens one run at once. Returns the number of failures that will be retried, or undefined if it has none. */
  retryRun(runId: number): Promise<number | undefined> {
    return this.#database.transaction().execute(async (transaction) => {
      const runs = new Runs(transaction, this.#codecs);
      const run = await runs.get(runId);
      if (run === undefined || !hasFailures(run)) return undefined;
      const latest = await liveRunOf(transaction, this.#codecs, run.job.id);
      if (isAborted(run)) throw cannotRetry(run);
      if (latest.state === 'running' && latest.id !== runId)
        throw refusal(run, `is busy with run ${latest.number}; first: ${commandLine(`wait ${run.settings.name}`)}`);
      const queued = run.job.scheduleState.retries ?? [];
      const retries = run.isNewest ? queued : withClosingCheck(queued, await runs.ofJob(run.job.id));
      await saveJob(transaction, this.#codecs, withScheduleState(uncancelled(latest), { retries }));
      return reopenRun(transaction, this.#codecs, run);
    });
  }

  /**
   * Like `retryRun`, for every run with outstanding failures. They are retried oldest first, after a run in progress.
   */
  retryJob(jobId: string): Promise<number | undefined> {
    return this.#database.transaction().execute(async (transaction) => {
      const latest = await liveRunOf(transaction, this.#codecs, jobId);
      const runs = await new Runs(transaction, this.#codecs).ofJob(jobId);
      const outstanding = runs.filter(isOutstanding);
      if (latest.abortReason === 'cancelled') throw cannotRetry(latest);
      const queued = outstanding.filter((run) => !isAborted(run));
      const first = latest.state === 'running' ? latest : queued.shift();
      const isReopened = first !== undefined && hasFailures(first) && !isAborted(first);
      if (!isReopened && queued.length === 0) {
        if (outstanding[0] !== undefined && first === undefined) throw cannotRetry(outstanding[0]);
        return undefined;
      }
      const numbers = queued.map(({ number }) => number);
      const retries = numbers.length === 0 && first?.isNewest ? numbers : withClosingCheck(numbers, runs);
      await saveJob(transaction, this.#codecs, withScheduleState(uncancelled(latest), { retries }));
      const failures = isReopened ? await reopenRun(transaction, this.#codecs, first) : 0;
      return queued.reduce((sum, run) => sum + run.files.failed, failures);
    });
  }

  /**
   * Accepts the changed volume or the deletions that interrupt the job. If there is no such cause, it dismisses the failed
   * runs that no later run may cover. With `expectedCause`, it refuses to accept any other.
   */
  async accept(jobId: string, nowMs: number, expectedCause?: string): Promise<Acceptance | undefined> {
    let acceptance: Acceptance | undefined;
    await changeJob(this.#database, this.#codecs, jobId, nowMs, async (transaction, latest) => {
      if (expectedCause !== undefined && expectedCause !== (causeOf(latest, nowMs) ?? ''))
        throw refusal(latest, 'has another cause by now; read that before you accept it');
      const outages = latest.failure === undefined ? [latest.copyOutage, latest.scanOutage] : [];
      const cause = outages.find((outage) => outage !== undefined && isVolumeChange(outage));
      if (cause !== undefined) {
        acceptance = { cause };
        return acceptVolume(transaction, this.#codecs, latest, cause);
      }
      const { hold } = latest.pass.trash;
      if (hold !== undefined && outages.includes(hold.cause)) {
        acceptance = { cause: hold.cause };
        await acceptHeldDeletions(transaction, latest);
        return undefined;
      }
      // A repeated call that was meant for a volume must not dismiss any failure.
      if (latest.state === 'running' || countDismissibleRuns(latest) === 0) return undefined;
      const outstanding = (await new Runs(transaction, this.#codecs).ofJob(jobId)).filter(
        (run) => isOutstanding(run) && (hasMacros(latest.job.settings) || !run.isNewest),
      );
      for (const { id } of outstanding) await resolveRun(transaction, id, 'dismissed');
      acceptance = outstanding.length === 0 ? undefined : { dismissedRuns: outstanding.map(({ number }) => number) };
      return undefined;
    });
    return acceptance;
  }
}

/** The retry of an older run changes the destination, so the job's last run must check it again afterwards. */
function withClosingCheck(queued: readonly number[], runs: readonly Run[]): number[] {
  const newest = runs.at(-1) as Run;
  const makesCheck = newest.pass.check > 0 || (newest.state === 'running' && newest.settings.closingCheck);
  const isNeeded = makesCheck && !isAborted(newest) && queued.at(-1) !== newest.number;
  return isNeeded ? [...queued, newest.number] : [...queued];
}

/** What a run has listed or copied on the old volume is not true of the new one, so a new run replaces it. */
async function acceptVolume(transaction: Database, codecs: RunCodecs, run: Run, cause: string): Promise<Job> {
  const runs = new Runs(transaction, codecs);
  // A run that was migrated from ledger format 3 has no profiles, but may already have worked on its stores.
  const isUnused = run.profiles !== undefined || (run.files.total === 0 && !run.scanFinished);
  if (needsProbe(run) && isUnused && cause === run.scanOutage) {
    await runs.setAccepted(run.id, [...run.accepted, cause]);
    return run.job;
  }
  await runs.abort(run.id, 'replaced');
  const { plannedMs, isTriggered, settings, job } = run;
  const isLast = settings.filters.minAge === 0;
  const successor: Trigger = {
    plannedMs,
    isLast,
    isCatchUp: run.pass.isCatchUp,
    replaces: { accepted: [cause], isTriggered },
  };
  return withScheduleState(job, { triggers: [successor, ...job.scheduleState.triggers] });
}

async function liveRunOf(transaction: Database, codecs: RunCodecs, jobId: string): Promise<Run> {
  const [latest] = await new Runs(transaction, codecs).latest(jobId);
  if (latest === undefined) throw new FerryError('refused', 'the job has been cleaned');
  if (latest.job.lifecycle !== 'live') throw halfCleanedError(latest.settings.name);
  return latest;
}

function uncancelled(latest: Run): Job {
  const { job } = latest;
  if (job.scheduleState.endReason !== 'cancelled') return job;
  return withRunForAddedFolder(withScheduleState(job, { endReason: 'closed' }), latest, Date.now());
}

function cannotRetry(run: Run): FerryError {
  const what = run.abortReason === 'cancelled' ? 'was cancelled' : `ended run ${run.number} early`;
  return refusal(run, `${what}; ${commandLine(`trigger ${run.settings.name}`)} starts a new run`);
}

function refusal({ settings }: Run, reason: string): FerryError {
  return new FerryError('refused', `the job ${settings.name} ${reason}`);
}
