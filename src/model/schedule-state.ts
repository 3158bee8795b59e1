// Which runs a job has yet to make. When they start is for src/schedule to say.

import type { JobSettings } from './job.ts';

/** A run that an operator asked for. */
export interface Trigger {
  readonly plannedMs: number;
  /** The cut-over run, which leaves nothing for later. */
  readonly isLast: boolean;
  /** It stands in for a run that was ended so that its stores could be taken as they are now. */
  readonly replaces?: { readonly accepted: readonly string[]; readonly isTriggered: boolean };
}

/** The ledger keeps it as JSON. */
export interface ScheduleState {
  readonly hold?: 'created' | 'paused';
  /** Why the job's own schedule starts no more runs. */
  readonly endReason?: 'cancelled' | 'closed';
  /** No start before this time is owed. */
  readonly fromMs: number;
  /** Runs that count toward `maxRuns` and `repeatCount`, and the planned start of the last. */
  readonly countedRuns: number;
  readonly lastPlannedMs?: number;
  /** Of any run. */
  readonly lastEndedMs?: number;
  /** Some run has scanned the whole source. */
  readonly hasScanned: boolean;
  readonly triggers: readonly Trigger[];
  /** The numbers of the runs that `retry` reopens next, one after the other. */
  readonly retries?: readonly number[];
}

export function newScheduleState(nowMs: number): ScheduleState {
  return { fromMs: nowMs, countedRuns: 0, hasScanned: false, triggers: [] };
}

export function isRecurring({ schedule, isIncremental }: JobSettings): boolean {
  return schedule !== undefined || isIncremental;
}

export function hasCountedRunsLeft(settings: JobSettings, plan: ScheduleState): boolean {
  const { maxRuns = Infinity, repeatCount = Infinity, isIncremental } = settings;
  const limit = isRecurring(settings) ? Math.min(maxRuns, isIncremental ? repeatCount : Infinity) : 1;
  return plan.endReason === undefined && plan.countedRuns < limit;
}

export function hasRunsLeft(settings: JobSettings, plan: ScheduleState): boolean {
  return plan.triggers.length > 0 || hasCountedRunsLeft(settings, plan);
}
