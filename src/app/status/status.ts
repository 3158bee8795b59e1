// What the console and the dashboard know of an installation, before it is put into words or JSON.

import type { Home } from '../../config/home.ts';
import type { Host } from '../../config/hosts.ts';
import type { SystemSettings } from '../../config/system-file.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { TaskProgress } from '../../ledger/tasks.ts';
import { DEVICE_POLICY, rateInForce } from '../../limits/windows.ts';
import { missingRoles, workersAmong } from '../../model/member.ts';
import { phaseOf, type Bottleneck, type Run } from '../../model/run.ts';
import { warningsOf } from '../../output/status/figures.ts';
import type { StatusJson } from '../../output/status/shapes.ts';
import { clockWarnings, daemonsOf } from './daemon-status.ts';
import { homeShortage } from './home-space.ts';
import { limitsInForce } from './limits.ts';

export interface JobStatus {
  readonly run: Run;
  readonly runningTasks: readonly TaskProgress[];
  /** Infinity where nothing limits. */
  readonly limitBytesPerSecond: number;
  readonly waitsFor: Bottleneck | undefined;
  readonly warnings: readonly string[];
}

export interface Status extends Omit<StatusJson, 'jobs'> {
  readonly isShared: boolean;
  readonly jobs: readonly JobStatus[];
}

/** What the ledger does not hold. */
export interface Surroundings extends Pick<Status, 'pools'> {
  readonly home: Home;
  readonly system: SystemSettings;
  readonly hosts: readonly Host[];
}

/** Of all jobs, or `only` of that run's. */
export async function readStatus(ledger: Ledger, surroundings: Surroundings, only?: Run): Promise<Status> {
  const { system, hosts, pools } = surroundings;
  const allRuns = await ledger.runs.latest();
  const members = await ledger.members.all();
  const { windows } = await limitsInForce(ledger, system);
  const known = new Set([DEVICE_POLICY, ...allRuns.map((run) => run.settings.name.toLowerCase())]);
  const strangers = new Set(windows.map((window) => window.name).filter((name) => !known.has(name)));
  return {
    pools,
    isShared: ledger.isShared,
    daemons: daemonsOf(members, hosts),
    jobs: await jobStatuses(ledger, surroundings, only === undefined ? allRuns : [only]),
    warnings: [
      ...Array.from(strangers, (name) => `jobNetFlowLimiter names ${name}, which is no job`),
      ...clockWarnings(members),
    ],
  };
}

export async function jobStatuses(
  ledger: Ledger,
  { home, system }: Pick<Surroundings, 'home' | 'system'>,
  runs: readonly Run[],
): Promise<JobStatus[]> {
  const shortage = runs.some(({ state }) => state === 'running') ? homeShortage(home) : undefined;
  const members = await ledger.members.all();
  const limits = await limitsInForce(ledger, system);
  const [workers, areAllUp] = [workersAmong(members), missingRoles(members).length === 0];
  const jobs: JobStatus[] = [];
  for (const stored of runs) {
    const run =
      shortage !== undefined && stored.state === 'running'
        ? { ...stored, admitted: true, copyOutage: shortage }
        : stored;
    const claimed = run.tasks.dispatched === 0 ? [] : await ledger.tasks.claimed(run.id);
    const limitBytesPerSecond = rateInForce(limits, run.settings, Date.now());
    const workerWarnings = workers.flatMap(({ name, report: { outages: troubles } }) =>
      workers.length > 1 && run.id in troubles ? `the worker ${name} copies none of it: ${troubles[run.id]}` : [],
    );
    jobs.push({
      // The tracker measures the rate, and leaves its last figure behind when it goes.
      run: areAllUp ? run : { ...run, bytesPerSecond: 0 },
      runningTasks: claimed.filter((task) => workers.some(({ name }) => name === task.worker)),
      limitBytesPerSecond,
      waitsFor: areAllUp ? bottleneckOf(run, limitBytesPerSecond, claimed.length) : undefined,
      warnings: [...warningsOf(run), ...workerWarnings],
    });
  }
  return jobs;
}

function bottleneckOf(run: Run, limitBytesPerSecond: number, claimedTasks: number): Bottleneck | undefined {
  if (phaseOf(run, Date.now()) !== 'migrating') return undefined;
  if (limitBytesPerSecond === 0) return 'limit';
  const isAnyTaskWaiting = run.tasks.pending + run.tasks.dispatched > claimedTasks;
  const isStarved = !run.scanFinished && !isAnyTaskWaiting && (claimedTasks === 0 || run.bottleneck !== 'limit');
  return isStarved ? 'scan' : run.bottleneck;
}
