// A run, and the rules that derive the state, the job phase and the cause from it.

import { commandLine, withJobCommands } from './command-line.ts';
import { formatSpan, isInSpan, secondOfDay } from './daily-span.ts';
import { FerryError } from './ferry-error.ts';
import { type Job, type JobSettings, destinationsOf, isAudit } from './job.ts';
import { writesManifest } from './job-policy.ts';
import { locationKey } from './location.ts';
import type { Loss } from './metadata.ts';
import type { SkipReason, Verification } from './outcome.ts';
import type { Tally } from './outcome-counts.ts';
import { awaitsTrashApproval, isConclusive, MAX_CHECKS, type Pass } from './pass.ts';
import { hasRunsLeft, hasRunsOrRetriesLeft } from './schedule-state.ts';
import type { StoreProfile, StoreProfiles, PreviousStores } from './store-profile.ts';
import { formatCount } from './units.ts';

/** The tracker changes a run from `running` to its result. `retry` changes a failed run back to `running`. */
export type RunState = 'running' | 'succeed' | 'failed';
export type JobPhase =
  'created' | 'starting' | 'preparing' | 'migrating' | 'paused' | 'stopping' | 'finished' | 'interrupted' | 'deleting';

/** What a run spends most of its time waiting for. */
export type Bottleneck = 'scan' | 'source' | 'destination' | 'limit';

/** Why a run was ended on purpose: by `cancel`, or because `resume --accept` or `submit --replace` began a new one. */
export type AbortReason = 'cancelled' | 'replaced';

export const ABORT_MESSAGES: Readonly<Record<AbortReason, string>> = {
  cancelled: 'the job was cancelled',
  replaced: 'the next run took over, with another volume or other settings',
};

/**
 * Why a failed run no longer counts against its job. `superseded`: later runs have dealt with all its failures.
 * `delegated`: a child job has copied what failed. `dismissed`: the operator has accepted the failures. `withdrawn`: the
 * job has been given other stores or filters.
 */
export type Resolution = 'superseded' | 'delegated' | 'dismissed' | 'withdrawn';

/** A job that has made no run yet is shown with an empty run, whose number is 0. */
export interface Run {
  readonly id: number;
  readonly job: Job;
  readonly number: number;
  /** The highest number among the job's runs, or 0 if it has made none. */
  readonly newestNumber: number;
  /** The job has no run with a higher number. */
  readonly isNewest: boolean;
  /** The job's settings, with macros and times resolved for this run. */
  readonly settings: JobSettings;
  readonly state: RunState | undefined;
  readonly plannedMs: number;
  readonly isTriggered: boolean;
  /** The master has let the run start, within `maxRunningJobs`. */
  readonly admitted: boolean;
  /** This is undefined until both sides have been probed. */
  readonly profiles: StoreProfiles | undefined;
  readonly previousStores: PreviousStores | undefined;
  /** Causes that the operator has accepted with `resume --accept`. */
  readonly accepted: readonly string[];
  readonly pass: Pass;
  /** The scan of the current pass has listed everything. */
  readonly scanFinished: boolean;
  /** Why the run could not begin, or was cut short. */
  readonly failure: string | undefined;
  readonly abortReason: AbortReason | undefined;
  readonly resolution: Resolution | undefined;
  /** How many of the job's other runs have failed, and have no resolution. */
  readonly otherOutstandingRuns: number;
  /** The current outage, as the scan and the copying each see it. */
  readonly scanOutage: string | undefined;
  readonly copyOutage: string | undefined;
  readonly warnings: readonly string[];
  readonly startedMs: number;
  readonly endedMs: number | undefined;
  readonly bytesPerSecond: number;
  /** The bottleneck that a worker measured last. */
  readonly bottleneck: Bottleneck | undefined;
  readonly tasks: Readonly<Record<'pending' | 'dispatched' | 'succeed' | 'failed', number>>;
  /**
   * `total` is the sum of `transferred`, `skipped` and `failed`. The `moved` files are among the skipped ones. Only an
   * audit job counts `extra` files here.
   */
  readonly files: Readonly<
    Record<'total' | 'transferred' | 'skipped' | 'failed' | 'filtered' | 'extra' | 'moved' | 'trashed', number>
  >;
  readonly tallies: Readonly<Partial<Record<Tally, number>>>;
  readonly skips: Readonly<Partial<Record<SkipReason, number>>>;
  readonly verifications: Readonly<Partial<Record<Verification, number>>>;
  readonly notKept: Readonly<Partial<Record<Loss, number>>>;
  /** `partial` counts the synced bytes of large files that are not complete yet. */
  readonly bytes: Readonly<Record<'total' | 'transferred' | 'partial', number>>;
}

/** Returns the state of the whole job, given its current run. A job is `running` until its last run has ended. */
export function jobStateOf(run: Run): RunState {
  const { settings, scheduleState } = run.job;
  if (run.state === 'running' || hasRunsOrRetriesLeft(settings, scheduleState)) return 'running';
  if (scheduleState.endReason === 'cancelled' || run.state === undefined) return 'failed';
  return isOutstanding(run) || run.otherOutstandingRuns > 0 ? 'failed' : 'succeed';
}

/**
 * Returns the result that `wait`, notifications and reports show for a job's current run. That is the job's state, or
 * the run's own state if the job has more runs to make.
 */
export function currentResultOf(run: Run): { state: RunState | undefined; cause: string | undefined } {
  const state = jobStateOf(run);
  return state === 'running' ? { state: run.state, cause: failureOf(run) } : { state, cause: jobFailureOf(run) };
}

export function isOutstanding({ state, resolution }: Run): boolean {
  return state === 'failed' && resolution === undefined;
}

export function outstandingText({ otherOutstandingRuns: count }: Run): string | undefined {
  if (count === 0) return undefined;
  return `${count === 1 ? 'an earlier run has' : `${count} earlier runs have`} failures that no later run has mended`;
}

/** Whether the run was ended on purpose. Such a run is never continued. */
export function isAborted({ abortReason }: Run): boolean {
  return abortReason !== undefined;
}

/** Whether the run has stores that it has not probed yet. */
export function needsProbe({ profiles, settings }: Run): boolean {
  return (profiles?.destinations.length ?? 0) < destinationsOf(settings).length;
}

/** Returns the store profiles that the next run must compare its own with. */
export function storesForNextRun({
  profiles,
  previousStores,
  settings,
}: Pick<Run, 'profiles' | 'previousStores' | 'settings'>): Run['previousStores'] {
  if (profiles === undefined) return previousStores;
  return {
    source: { location: locationKey(settings.source), profile: profiles.source },
    destinations: destinationsOf(settings)
      .slice(0, profiles.destinations.length)
      .map((location, index) => ({
        location: locationKey(location),
        profile: profiles.destinations[index] as StoreProfile,
      })),
  };
}

export function requireUnfinished(run: Run): void {
  if (jobStateOf(run) === 'running') return;
  const { name } = run.settings;
  throw new FerryError('refused', `the job ${name} has finished; for another run: ${commandLine(`trigger ${name}`)}`);
}

export function phaseOf(run: Run, nowMs: number): JobPhase {
  if (run.job.lifecycle === 'deleting') return 'deleting';
  if (jobStateOf(run) !== 'running') return 'finished';
  if (run.state === 'running' && isAborted(run)) return 'stopping';
  if (run.job.scheduleState.hold !== undefined) return run.job.scheduleState.hold;
  if (run.state !== 'running') return run.state === undefined ? 'created' : 'starting';
  if (isOutsideWindow(run, nowMs)) return 'paused';
  if (!run.admitted) return 'starting';
  if ((run.scanOutage ?? run.copyOutage) !== undefined) return 'interrupted';
  return run.profiles === undefined ? 'preparing' : 'migrating';
}

/** Returns what has stopped the job, or what it is waiting for. Between runs, it returns why the last run failed. */
export function causeOf(run: Run, nowMs: number): string | undefined {
  const { scheduleState } = run.job;
  if (scheduleState.endReason === 'cancelled') return ABORT_MESSAGES.cancelled;
  if (scheduleState.hold !== undefined)
    return scheduleState.hold === 'paused' ? 'it was paused' : 'it was submitted with --hold';
  if (run.state !== 'running') return jobStateOf(run) === 'running' ? outstandingFailureOf(run) : jobFailureOf(run);
  if (run.settings.runWindow !== undefined && isOutsideWindow(run, nowMs)) {
    return `it is outside its runWindow, ${formatSpan(run.settings.runWindow)}`;
  }
  const outage = run.copyOutage ?? run.scanOutage;
  return outage && withJobCommands(outage, run.settings.name);
}

export function failureOf(run: Run): string | undefined {
  if (run.state !== 'failed') return undefined;
  if (run.failure !== undefined) return withJobCommands(run.failure, run.settings.name);
  const { files } = run;
  if (files.failed > 0) {
    const failed = `${files.failed} of ${files.total} files failed`;
    return asksAboutStaleFiles(run) ? `${failed}; ${staleFilesText(run)}` : failed;
  }
  if (filesWithOutcome(run) === files.total) return staleFilesText(run);
  return `the counts do not add up: ${files.total} files were selected, but ${filesWithOutcome(run)} have an outcome`;
}

/** Whether the run is the job's last, and has found stale files that the operator has not decided about. */
export function asksAboutStaleFiles({ settings, pass, job, isNewest }: Run): boolean {
  const isLastRun = pass.check > 0 || (isNewest && !hasRunsLeft(job.settings, job.scheduleState));
  return settings.onSourceDelete === 'ask' && isLastRun && pass.counts.stale > 0;
}

function staleFilesText({ settings: { name }, pass }: Run): string {
  const command = (value: string): string => commandLine(`finish ${name} --set onSourceDelete=${value}`);
  return (
    `the destination has ${formatCount(pass.counts.stale, 'stale file')} that the source no longer has, and these may be ` +
    `the only copies; move them to the trash with ${command('trash')}, or keep them with ${command('keep')}`
  );
}

function outstandingFailureOf(run: Run): string | undefined {
  return isOutstanding(run) ? failureOf(run) : undefined;
}

function jobFailureOf(run: Run): string | undefined {
  if (run.job.scheduleState.endReason === 'cancelled') return ABORT_MESSAGES.cancelled;
  return [outstandingFailureOf(run), outstandingText(run)].filter(Boolean).join('; ') || undefined;
}

/** Returns the logs' `Is Scan Finished`. It is always false for an incremental job, as ossimport's scripts expect. */
export function scanFlagOf(run: Run): boolean {
  return isSourceScanned(run) && !run.settings.isIncremental;
}

/** Whether the run's first pass has listed the whole source. */
export function isSourceScanned({ scanFinished, pass }: Run): boolean {
  return scanFinished || pass.number > 0;
}

/** For a run whose pass has done all its tasks. Returns the `check` of the next pass, or undefined if there is none. */
export function nextPassOf({ pass, settings, job, tallies, isNewest }: Run): number | undefined {
  if (isAudit(settings)) return undefined;
  // With date macros, the check of an older run would put that run's files back over those of later runs.
  if (!isNewest) return pass.check === 0 && pass.counts.postponed > 0 ? 0 : undefined;
  if (pass.check > 0) {
    if (pass.isOutdated) return 1;
    return pass.check === MAX_CHECKS || isConclusive(pass, tallies.removedDirectories ?? 0)
      ? undefined
      : pass.check + 1;
  }
  if (settings.closingCheck && !hasRunsLeft(job.settings, job.scheduleState)) return 1;
  return pass.counts.postponed > 0 ? 0 : undefined;
}

export function isPassDone({ scanFinished, tasks, pass }: Run): boolean {
  return scanFinished && tasks.pending + tasks.dispatched === 0 && !awaitsTrashApproval(pass);
}

/** Whether the run has done all its passes, and must still bring its manifest up to date. */
export function awaitsManifest(run: Run): boolean {
  const isDue = writesManifest(run.settings, run.profiles) && run.pass.isManifestWritten !== true;
  return isDue && isPassDone(run) && nextPassOf(run) === undefined;
}

/** Whether the run has work to do, and may do it now if the master admits it. */
export function isRunnable(run: Run, nowMs: number): boolean {
  const isLive = run.job.lifecycle === 'live' && run.job.scheduleState.hold === undefined;
  return isLive && run.state === 'running' && resultOf(run) === undefined && !isOutsideWindow(run, nowMs);
}

/** Whether the master and workers should be working on the run. */
export function isActive(run: Run, nowMs: number): boolean {
  return run.admitted && isRunnable(run, nowMs);
}

/**
 * Returns the result of the run, or undefined while it still has work. A run succeeds only if no file has failed,
 * every selected file has an outcome, and no stale file waits for a decision.
 */
export function resultOf(run: Run): Exclude<RunState, 'running'> | undefined {
  if (run.failure !== undefined) return 'failed';
  if (!isPassDone(run) || nextPassOf(run) !== undefined || awaitsManifest(run)) return undefined;
  const isAccountedFor = run.files.failed === 0 && filesWithOutcome(run) === run.files.total;
  return isAccountedFor && !asksAboutStaleFiles(run) ? 'succeed' : 'failed';
}

export function filesWithOutcome({ files }: Run): number {
  return files.transferred + files.skipped + files.failed;
}

export function isOutsideWindow({ settings: { runWindow, timeZone }, isTriggered }: Run, nowMs: number): boolean {
  return runWindow !== undefined && !isTriggered && !isInSpan(runWindow, secondOfDay(nowMs, timeZone));
}
