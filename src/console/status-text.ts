import { causeOf, phaseOf, PRIORITY } from '../model/run.ts';
import { formatDuration, formatNumber } from '../model/units.ts';
import { bytesText, filesText, rateText, secondsLeft, skipsText } from './figures.ts';
import type { JobStatus, Status } from './status.ts';
import { warningsOf } from './summary.ts';

const STATE_NAMES = { running: 'Running', succeed: 'Succeed', failed: 'Failed' } as const;

/** The rules, the sentence for no jobs and the fields up to `ScanFinished` are ossimport's, and scripts match them. */
export function statusText({ daemons, jobs }: Status): string[] {
  return [
    ...(jobs.length === 0 ? ['no jobs is running or finished.'] : ['-------------- job stats ---------------']),
    ...jobs.flatMap(jobText),
    ...daemons.map(({ role, pid, alive }) => `Daemon ${role}:${alive ? `alive, pid ${pid}` : 'stopped'}`),
  ];
}

function jobText({ run, runningTasks, limitBytesPerSecond }: JobStatus): string[] {
  const isRunning = run.state === 'running';
  const left = secondsLeft(run);
  const fields = {
    JobName: run.settings.name,
    JobState: STATE_NAMES[run.state],
    PendingTasks: run.tasks.pending,
    DispatchedTasks: run.tasks.dispatched,
    RunningTasks: runningTasks.length,
    SucceedTasks: run.tasks.succeed,
    FailedTasks: run.tasks.failed,
    ScanFinished: run.scanFinished,
    JobId: run.jobId,
    Run: run.number,
    Priority: PRIORITY,
    Phase: phaseOf(run),
    Cause: causeOf(run),
    Files: `${formatNumber(run.files.total)} total, ${filesText(run)}`,
    Skips: skipsText(run) || undefined,
    Bytes: bytesText(run),
    Rate: isRunning ? rateText(run.bytesPerSecond) : undefined,
    Limit: isRunning ? (limitBytesPerSecond === Infinity ? 'none' : rateText(limitBytesPerSecond)) : undefined,
    TimeLeft: left === undefined ? undefined : formatDuration(left),
  };
  return [
    '---------------- job stat ------------------',
    ...Object.entries(fields).flatMap(([name, value]) => (value === undefined ? [] : `${name}:${value}`)),
    ...warningsOf(run).map((warning) => `Warning:${warning}`),
    'RunningTasks Progress:',
    ...runningTasks.map(
      (task) => `${task.id}:${task.bytesDone}/${task.bytesTotal} ${task.filesDone}/${task.filesTotal}`,
    ),
    '----------------------------------------',
  ];
}
