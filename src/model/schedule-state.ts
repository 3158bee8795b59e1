// Which runs a job still has to make. `config/schedule/` works out when they start.

import type { FeedCursor } from './change-feed.ts';
import type { HourlyDeletions } from './deletion-limit.ts';

/** A run that an operator asked for. */
export interface Trigger {
  readonly plannedMs: number;
  /** It is the final run before the cut-over, so it leaves no file for later. */
  readonly isLast: boolean;
  /** The run trusts what earlier runs have copied, even if the job is not incremental. */
  readonly isCatchUp?: boolean;
  /** Present if it takes the place of a run that `resume --accept` or `submit --replace` ended. */
  readonly replaces?: { readonly accepted: readonly string[]; readonly isTriggered: boolean };
}

export interface ScheduleState {
  /** Why the job does no work at present: it was submitted with `--hold`, or it was paused. */
  readonly hold?: 'created' | 'paused';
  /** Why the job's schedule starts no more runs. */
  readonly endReason?: 'cancelled' | 'closed';
  /** A scheduled start before this time is not made up for. */
  readonly fromMs: number;
  /** How many runs count toward `maxRuns` and `repeatCount`. A triggered run does not. */
  readonly countedRuns: number;
  /** The planned start of the last run that counted. */
  readonly lastPlannedMs?: number;
  /** When the last run ended, apart from those that `follow` has begun. */
  readonly lastEndedMs?: number;
  /** At least one run has scanned the whole source. */
  readonly hasScanned: boolean;
  /** The next run trusts what earlier runs have copied, even if the job is not incremental. */
  readonly isCatchUpNext?: boolean;
  readonly triggers: readonly Trigger[];
  /** The numbers of the runs that `retry` reopens next, one after the other. */
  readonly retries?: readonly number[];
  readonly feed?: FeedCursor;
  /** With `follow`, what the runs of the last day have moved to the trash. */
  readonly recentDeletions?: readonly HourlyDeletions[];
  /** In a child job, the run whose failures it retries. */
  readonly parentRunId?: number;
}

/** The settings that decide how many runs a job makes. */
interface Recurrence {
  readonly schedule?: string;
  readonly isIncremental: boolean;
  readonly maxRuns?: number;
  readonly repeatCount?: number;
}

export function newScheduleState(nowMs: number): ScheduleState {
  return { fromMs: nowMs, countedRuns: 0, hasScanned: false, triggers: [] };
}

export function isRecurring({ schedule, isIncremental }: Recurrence): boolean {
  return schedule !== undefined || isIncremental;
}

export function hasCountedRunsLeft(settings: Recurrence, state: ScheduleState): boolean {
  const { maxRuns = Infinity, repeatCount = Infinity, isIncremental } = settings;
  const limit = isRecurring(settings) ? Math.min(maxRuns, isIncremental ? repeatCount : Infinity) : 1;
  return state.endReason === undefined && state.countedRuns < limit;
}

export function hasRunsLeft(settings: Recurrence, state: ScheduleState): boolean {
  return state.triggers.length > 0 || hasCountedRunsLeft(settings, state);
}

/** Whether the job will begin another run, or reopen one that `retry` has queued. */
export function hasRunsOrRetriesLeft(settings: Recurrence, state: ScheduleState): boolean {
  return hasRunsLeft(settings, state) || (state.retries?.length ?? 0) > 0;
}

interface FollowingJob {
  readonly lifecycle: string;
  readonly settings: Recurrence & { readonly follow?: boolean };
  readonly scheduleState: ScheduleState;
}

/** Whether changes at the job's source begin runs. That is so from the end of its first scan to the start of its last run. */
export function isFollowing({ lifecycle, settings, scheduleState: state }: FollowingJob): boolean {
  const isAtWork = lifecycle === 'live' && state.hold === undefined && state.hasScanned;
  return settings.follow === true && isAtWork && hasCountedRunsLeft(settings, state);
}
