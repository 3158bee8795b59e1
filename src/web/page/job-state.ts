// How the page judges a job: its colour, and whether it needs the operator.

import type { Role } from '../../model/member.ts';
import type { JobJson, StatusJson } from '../../output/status/json-types.ts';
import { phaseText } from '../../output/status/shared-text.ts';
import type { Tone } from './parts.tsx';

export interface ShownJob extends JobJson {
  /** The job has work to do, and a daemon that it needs is not running. */
  readonly isStalled: boolean;
}

export function missingRolesOf({ daemons }: StatusJson): Role[] {
  const roles = [...new Set(daemons.map(({ role }) => role))];
  return roles.filter((role) => !daemons.some((daemon) => daemon.role === role && daemon.alive));
}

/** Without a master, a worker still finishes the tasks that it has, so such a job is stalled only once no bytes move. */
export function shownJobsOf(status: StatusJson): ShownJob[] {
  const isDaemonMissing = missingRolesOf(status).length > 0;
  return status.jobs.map((job) => ({
    ...job,
    isStalled:
      isDaemonMissing && job.runState === 'running' && job.phase !== 'paused' && !job.held && job.bytesPerSecond === 0,
  }));
}

export function isUnfinished({ state }: JobJson): boolean {
  return state === 'running';
}

export function isCopying(job: ShownJob): boolean {
  return job.phase === 'migrating' && !job.isStalled;
}

export function needsOperator(job: ShownJob): boolean {
  if (job.cancelled) return false;
  return (
    job.isStalled ||
    job.hasFailures ||
    job.state === 'failed' ||
    job.phase === 'interrupted' ||
    job.verdict === 'differs'
  );
}

export function stateText(job: ShownJob): string {
  if (job.isStalled) return 'stalled';
  return job.state === 'succeed' && job.verdict === 'differs' ? 'succeed, but differs' : phaseText(job);
}

export function toneOf(job: ShownJob): Tone {
  if (job.cancelled) return 'calm';
  if (job.isStalled || job.hasFailures || job.state === 'failed') return 'bad';
  if (needsOperator(job)) return 'warn';
  if (job.state === 'succeed') return job.warnings.length > 0 ? 'warn' : 'good';
  return job.phase === 'migrating' || job.phase === 'preparing' ? 'busy' : 'calm';
}
