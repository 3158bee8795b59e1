import type { JobSettings } from '../../model/job.ts';
import { hasCountedRunsLeft, type ScheduleState } from '../../model/schedule-state.ts';
import { startAfter } from './cron.ts';
import { hasMacros, type RunTiming } from './run-settings.ts';

/**
 * The planned start of the job's next run that needs no trigger. It may be in the past. It follows from the schedule
 * state alone, so no timer has to survive a restart.
 */
export function nextStartMs(settings: JobSettings, state: ScheduleState): number | undefined {
  if (!hasCountedRunsLeft(settings, state)) return undefined;
  const { schedule, startAt = 0, timeZone, incrementalModeInterval } = settings;
  const { fromMs, lastPlannedMs = 0, lastEndedMs = 0 } = state;
  const earliestMs = Math.max(fromMs, startAt);
  if (schedule === undefined) {
    return state.countedRuns === 0 ? earliestMs : Math.max(startAt, lastEndedMs + incrementalModeInterval * 1000);
  }
  // With macros, each start copies different files, so no missed start may be skipped.
  return startAfter(schedule, Math.max(earliestMs - 1, lastPlannedMs, hasMacros(settings) ? 0 : lastEndedMs), timeZone);
}

export interface DueRun extends RunTiming {
  readonly isTriggered: boolean;
  readonly isCatchUp?: boolean;
  readonly accepted?: readonly string[];
  /** The schedule state after this run has begun. */
  readonly scheduleState: ScheduleState;
}

/** Returns the run that should begin, if there is one. The job must have no run in progress. */
export function dueRun(settings: JobSettings, before: ScheduleState, nowMs: number): DueRun | undefined {
  const { isCatchUpNext: isCatchUp, ...state } = before;
  if (state.hold !== undefined) return undefined;
  const isFirst = !state.hasScanned;
  const [trigger, ...triggers] = state.triggers;
  if (trigger !== undefined)
    return {
      ...trigger,
      isFirst,
      isTriggered: true,
      isCatchUp: trigger.isCatchUp || isCatchUp,
      ...trigger.replaces,
      scheduleState: { ...state, triggers },
    };

  const startMs = nextStartMs(settings, state);
  if (startMs === undefined || startMs > nowMs) return undefined;
  const plannedMs = settings.schedule === undefined && state.countedRuns > 0 ? nowMs : startMs;
  const counted = { ...state, countedRuns: state.countedRuns + 1, lastPlannedMs: plannedMs };
  return { plannedMs, isFirst, isLast: false, isTriggered: false, isCatchUp, scheduleState: counted };
}

/** The next `count` starts, assuming that each run takes no time. */
export function upcomingStarts(settings: JobSettings, state: ScheduleState, count: number): number[] {
  const startMs = count === 0 ? undefined : nextStartMs(settings, state);
  if (startMs === undefined) return [];
  const after = { ...state, countedRuns: state.countedRuns + 1, lastPlannedMs: startMs, lastEndedMs: startMs };
  return [startMs, ...upcomingStarts(settings, after, count - 1)];
}
