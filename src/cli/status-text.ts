import { causeOf, jobStateOf, phaseOf, scanFlagOf } from '../model/run.ts';
import { formatBytes, formatDuration, formatNumber, formatRate } from '../model/units.ts';
import type { DaemonStatus, PoolStatus } from '../output/status/json-types.ts';
import { bytesText, filesText, lagSeconds, nextRunText, secondsLeft } from '../output/status/run-text.ts';
import { BOTTLENECKS, notKeptText, skipsText } from '../output/status/shared-text.ts';
import type { JobStatus, Status } from '../output/status/status-json.ts';
import { closingCheckText, verdictText } from '../output/status/verdict-text.ts';

export const NO_JOBS = 'no jobs is running or finished.';
const STATE_NAMES = { running: 'Running', succeed: 'Succeed', failed: 'Failed' } as const;

/**
 * Returns the lines of `stat`. The separator lines, the sentence for no jobs and the fields up to `ScanFinished` are
 * the same as ossimport's, because scripts match them.
 */
export function statusText({ isShared, daemons, jobs, pools }: Status): string[] {
  return [
    ...(jobs.length === 0 ? [NO_JOBS] : ['-------------- job stats ---------------']),
    ...jobs.flatMap(jobText),
    ...daemons.map((daemon) => daemonText(daemon, isShared)),
    ...pools.map(poolText),
  ];
}

function daemonText({ role, host, pid, alive, standby }: DaemonStatus, isShared: boolean): string {
  const parts = [alive ? `alive, pid ${pid}` : 'stopped'];
  if (isShared && host !== null) parts.push(`on ${host}`);
  if (standby) parts.push('standing by');
  return `Daemon ${role}:${parts.join(', ')}`;
}

export function poolText({ path, state, freeBytes, totalBytes, volume }: PoolStatus): string {
  const space = freeBytes === null ? '' : `, ${formatBytes(freeBytes)} free of ${formatBytes(totalBytes ?? 0)}`;
  return `Pool ${path}:${state}${space}${volume === null ? '' : `, volume ${volume}`}`;
}

function jobText({ run, runningTasks, limitBytesPerSecond, waitsFor, waitingFor, warnings }: JobStatus): string[] {
  const isRunning = run.state === 'running';
  const seconds = secondsLeft(run);
  const lag = lagSeconds(run, Date.now());
  const limit = limitBytesPerSecond === Infinity ? 'none' : formatRate(limitBytesPerSecond);
  const fields = {
    JobName: run.settings.name,
    JobState: STATE_NAMES[jobStateOf(run)],
    PendingTasks: run.tasks.pending,
    DispatchedTasks: run.tasks.dispatched,
    RunningTasks: runningTasks.length,
    SucceedTasks: run.tasks.succeed,
    FailedTasks: run.tasks.failed,
    ScanFinished: scanFlagOf(run),
    JobId: run.job.id,
    Run: run.number,
    RunState: run.state === jobStateOf(run) ? undefined : run.state,
    NextRun: nextRunText(run),
    Lag: lag === undefined ? undefined : formatDuration(lag),
    Priority: run.job.settings.priority,
    Phase: phaseOf(run, Date.now()),
    WaitingFor: waitingFor,
    Cause: causeOf(run, Date.now()),
    ClosingCheck: closingCheckText(run),
    Verdict: jobStateOf(run) === 'running' ? undefined : verdictText(run),
    Files: `${formatNumber(run.files.total)} total, ${filesText(run)}`,
    Skips: skipsText(run) || undefined,
    NotKept: notKeptText(run) || undefined,
    Bytes: bytesText(run),
    Rate: isRunning ? formatRate(run.bytesPerSecond) : undefined,
    Limit: isRunning ? limit : undefined,
    TimeLeft: seconds === undefined ? undefined : formatDuration(seconds),
    WaitsFor: waitsFor && BOTTLENECKS[waitsFor],
  };
  return [
    '---------------- job stat ------------------',
    ...Object.entries(fields).flatMap(([name, value]) => (value === undefined ? [] : `${name}:${value}`)),
    ...warnings.map((warning) => `Warning:${warning}`),
    'RunningTasks Progress:',
    ...runningTasks.map(
      (task) => `${task.id}:${task.bytesDone}/${task.bytesTotal} ${task.filesDone}/${task.filesTotal}`,
    ),
    '----------------------------------------',
  ];
}
