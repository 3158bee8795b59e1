// Writes a job's settings and its schedule state to its row.

import type { Job } from '../model/job.ts';
import { hasRunsLeft, type ScheduleState } from '../model/schedule-state.ts';
import { toJson } from './codecs/codec.ts';
import type { RunCodecs } from './codecs/run-codecs.ts';
import { SCHEDULE_STATE_CODEC } from './codecs/schedule-state.ts';
import type { Database } from './schema.ts';

export function jobColumns(
  { settings, scheduleState }: Job,
  codecs: RunCodecs,
): {
  settings: string;
  plan: string;
  has_runs_left: 0 | 1;
} {
  return {
    settings: toJson(codecs.settings, settings),
    plan: toJson(SCHEDULE_STATE_CODEC, scheduleState),
    has_runs_left: hasRunsLeft(settings, scheduleState) ? 1 : 0,
  };
}

export async function saveJob(transaction: Database, codecs: RunCodecs, job: Job): Promise<void> {
  await transaction.updateTable('jobs').set(jobColumns(job, codecs)).where('id', '=', job.id).execute();
}

export function withScheduleState(job: Job, changes: Partial<ScheduleState>): Job {
  return { ...job, scheduleState: { ...job.scheduleState, ...changes } };
}
