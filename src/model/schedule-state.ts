// Which runs a job still has to make. `config/schedule/` works out when they start.

/** A run that an operator asked for. */
export interface Trigger {
  readonly plannedMs: number;
  /** It is the final run before the cut-over, so it leaves no file for later. */
  readonly isLast: boolean;
  /** The run trusts what earlier runs have copied, even if the job is not incremental. */
  readonly isCatchUp?: boolean;
  /** Present if it takes the place of a run that `resume --accept` ended. */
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
  /** When the last run of any kind ended. */
  readonly lastEndedMs?: number;
  /** At least one run has scanned the whole source. */
  readonly hasScanned: boolean;
  readonly triggers: readonly Trigger[];
  /** The numbers of the runs that `retry` reopens next, one after the other. */
  readonly retries?: readonly number[];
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
