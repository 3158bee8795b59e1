// Gathers the status of jobs and daemons. The console and the dashboard then turn it into text or JSON.

import type { Home } from '../../config/home.ts';
import type { Host } from '../../config/hosts.ts';
import type { SystemSettings } from '../../config/system-file.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { DEVICE_POLICY, rateInForce } from '../../limits/windows.ts';
import { priorityRankOf } from '../../model/job.ts';
import { missingRoles, workersAmong, type Member } from '../../model/member.ts';
import { isActive, isOutsideWindow, phaseOf, type Bottleneck, type Run } from '../../model/run.ts';
import { type PoolStatus, type WaitingFor } from '../../output/status/json-types.ts';
import { nextRunMs, warningsOf } from '../../output/status/run-text.ts';
import type { JobStatus, Status } from '../../output/status/status-json.ts';
import { clockWarnings, daemonStatuses } from './daemon-status.ts';
import { fullDiskCause } from './home-space.ts';
import { limitsInForce } from './limits.ts';

/** What the status needs besides the ledger. */
export interface StatusInputs {
  readonly home: Home;
  readonly system: SystemSettings;
  readonly hosts: readonly Host[];
  readonly pools: readonly PoolStatus[];
}

/** Covers all jobs, or only those of `onlyRuns`. */
export async function readStatus(ledger: Ledger, inputs: StatusInputs, onlyRuns?: readonly Run[]): Promise<Status> {
  const { system, hosts, pools } = inputs;
  const latestRuns = await ledger.runs.latest();
  const members = await ledger.members.all();
  const { windows } = await limitsInForce(ledger, system);
  const knownNames = new Set([DEVICE_POLICY, ...latestRuns.map((run) => run.settings.name.toLowerCase())]);
  const unknownNames = new Set(windows.map((window) => window.name).filter((name) => !knownNames.has(name)));
  return {
    pools,
    isShared: ledger.isShared,
    daemons: daemonStatuses(members, hosts),
    jobs: await jobStatuses(ledger, inputs, onlyRuns ?? latestRuns),
    warnings: [
      ...Array.from(unknownNames, (name) => `jobNetFlowLimiter names ${name}, which is no job`),
      ...clockWarnings(members),
    ],
  };
}

export async function jobStatuses(
  ledger: Ledger,
  { home, system }: Pick<StatusInputs, 'home' | 'system'>,
  runs: readonly Run[],
): Promise<JobStatus[]> {
  const diskOutage = runs.some(({ state }) => state === 'running') ? fullDiskCause(home) : undefined;
  const members = await ledger.members.all();
  const limits = await limitsInForce(ledger, system);
  const workers = workersAmong(members);
  const areAllDaemonsUp = missingRoles(members).length === 0;
  const measuresRates = missingRoles(members).every((role) => role === 'master');
  const unfinished = runs.some(({ state, admitted }) => state === 'running' && !admitted)
    ? await ledger.runs.unfinished()
    : [];
  const jobs: JobStatus[] = [];
  for (const stored of runs) {
    const isInterrupted = diskOutage !== undefined && stored.state === 'running';
    const run = isInterrupted ? { ...stored, admitted: true, copyOutage: diskOutage } : stored;
    const claimed = run.tasks.dispatched === 0 ? [] : await ledger.tasks.claimed(run.id);
    const limitBytesPerSecond = rateInForce(limits, run.settings, Date.now());
    jobs.push({
      // The tracker measures the rate. When it stops, its last measurement stays in the ledger and is stale.
      run: measuresRates ? run : { ...run, bytesPerSecond: 0 },
      runningTasks: claimed.filter((task) => workers.some(({ name }) => name === task.worker)),
      limitBytesPerSecond,
      waitsFor: areAllDaemonsUp ? bottleneckOf(run, limitBytesPerSecond, claimed.length) : undefined,
      waitingFor: waitingFor(run, unfinished, system),
      warnings: [...warningsOf(run), ...workerOutageWarnings(workers, run)],
    });
  }
  return jobs;
}

function waitingFor(run: Run, unfinished: readonly Run[], { maxRunningJobs }: SystemSettings): WaitingFor | undefined {
  const nowMs = Date.now();
  const { hold, triggers } = run.job.scheduleState;
  if (hold !== undefined || run.job.lifecycle !== 'live') return undefined;
  if (run.state !== 'running') return triggers.length === 0 && nextRunMs(run) !== undefined ? 'schedule' : undefined;
  if (isOutsideWindow(run, nowMs)) return 'window';
  const isAhead = (other: Run): boolean =>
    other.id !== run.id && isActive(other, nowMs) && priorityRankOf(other.settings) <= priorityRankOf(run.settings);
  return !run.admitted && unfinished.filter(isAhead).length >= maxRunningJobs ? 'slot' : undefined;
}

/** With a single worker, its outage is the run's cause and needs no warning. */
function workerOutageWarnings(workers: readonly Member[], run: Run): string[] {
  if (workers.length <= 1) return [];
  return workers
    .filter(({ report }) => run.id in report.outages)
    .map(({ name, report }) => `the worker ${name} copies none of it: ${report.outages[run.id]}`);
}

function bottleneckOf(run: Run, limitBytesPerSecond: number, claimedTasks: number): Bottleneck | undefined {
  if (phaseOf(run, Date.now()) !== 'migrating') return undefined;
  if (limitBytesPerSecond === 0) return 'limit';
  const isAnyTaskWaiting = run.tasks.pending + run.tasks.dispatched > claimedTasks;
  const isWaitingForScan = !run.scanFinished && !isAnyTaskWaiting && (claimedTasks === 0 || run.bottleneck !== 'limit');
  return isWaitingForScan ? 'scan' : run.bottleneck;
}
