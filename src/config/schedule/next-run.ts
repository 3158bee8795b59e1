import type { JobSettings } from '../../model/job.ts';
import { hasCountedRunsLeft, type ScheduleState } from '../../model/schedule-state.ts';
import { startAfter } from './cron.ts';
import { hasMacros, type RunTiming } from './run-settings.ts';

/**
 * The planned start of the job's next run of its own, which may be in the past. It follows from the plan alone, so
 * no timer has to survive a restart.
 */
export function nextStartMs(settings: JobSettings, plan: ScheduleState): number | undefined {
  if (!hasCountedRunsLeft(settings, plan)) return undefined;
  const { schedule, startAt = 0, timeZone, incrementalModeInterval } = settings;
  const { fromMs, lastPlannedMs = 0, lastEndedMs = 0 } = plan;
  const earliestMs = Math.max(fromMs, startAt);
  if (schedule === undefined) {
    return plan.countedRuns === 0 ? earliestMs : Math.max(startAt, lastEndedMs + incrementalModeInterval * 1000);
  }
  // With macros, each start copies other files, so none may be passed over.
  return startAfter(schedule, Math.max(earliestMs - 1, lastPlannedMs, hasMacros(settings) ? 0 : lastEndedMs), timeZone);
}

export interface DueRun extends RunTiming {
  readonly isTriggered: boolean;
  readonly accepted?: readonly string[];
  /** The plan once this run has begun. */
  readonly scheduleState: ScheduleState;
}

/** For a job that has no run under way. */
export function dueRun(settings: JobSettings, plan: ScheduleState, nowMs: number): DueRun | undefined {
  if (plan.hold !== undefined) return undefined;
  const isFirst = !plan.hasScanned;
  const [trigger, ...triggers] = plan.triggers;
  if (trigger !== undefined)
    return { ...trigger, isFirst, isTriggered: true, ...trigger.replaces, scheduleState: { ...plan, triggers } };

  const startMs = nextStartMs(settings, plan);
  if (startMs === undefined || startMs > nowMs) return undefined;
  const plannedMs = settings.schedule === undefined && plan.countedRuns > 0 ? nowMs : startMs;
  const counted = { ...plan, countedRuns: plan.countedRuns + 1, lastPlannedMs: plannedMs };
  return { plannedMs, isFirst, isLast: false, isTriggered: false, scheduleState: counted };
}

/** The next few starts, if each run took no time. */
export function upcomingStarts(settings: JobSettings, plan: ScheduleState, count: number): number[] {
  const startMs = count === 0 ? undefined : nextStartMs(settings, plan);
  if (startMs === undefined) return [];
  const after = { ...plan, countedRuns: plan.countedRuns + 1, lastPlannedMs: startMs, lastEndedMs: startMs };
  return [startMs, ...upcomingStarts(settings, after, count - 1)];
}
