// What the routes under /api share. docs/dashboard.md describes each route.

import type { StatusMonitor } from '../../app/status/status-monitor.ts';
import type { Home } from '../../config/home.ts';
import type { Run } from '../../model/run.ts';
import { HttpError } from '../http-error.ts';
import type { Throughput } from '../throughput.ts';
import type { UseCaseReplies } from '../use-case-replies.ts';

export interface ApiOptions {
  readonly home: Home;
  readonly monitor: StatusMonitor;
  readonly throughput: Throughput;
  readonly useCases: UseCaseReplies;
  /** True if `httpToken` is not set. */
  readonly isReadOnly: boolean;
}

export type JobRequest = { Params: { job: string } };

export const TEXT = { type: 'string', pattern: '^[^\\0]*$' };
export const RUN_NUMBER = { type: 'integer', minimum: 1 };

export function objectSchema(properties: object, ...required: string[]): object {
  return { type: 'object', properties, required, additionalProperties: false };
}

export async function latestRunOf(monitor: StatusMonitor, nameOrId: string): Promise<Run> {
  const run = await monitor.findLatestRun(nameOrId);
  if (run === undefined) throw new HttpError(404, `there is no job ${nameOrId}`);
  return run;
}

export async function jobIdOf(monitor: StatusMonitor, nameOrId: string): Promise<string> {
  return (await latestRunOf(monitor, nameOrId)).job.id;
}
