import { causeOf, phaseOf, PRIORITY } from '../model/run.ts';
import { secondsLeft } from './figures.ts';
import type { JobStatus, Status } from './status.ts';
import { warningsOf } from './summary.ts';

/** Programs are written against this shape: fields may be added, and none is renamed or removed. */
export function statusJson({ daemons, jobs, warnings }: Status): object {
  return { daemons, jobs: jobs.map(jobJson), warnings };
}

function jobJson({ run, runningTasks, limitBytesPerSecond }: JobStatus): object {
  return {
    name: run.settings.name,
    state: run.state,
    phase: phaseOf(run),
    cause: causeOf(run) ?? null,
    priority: PRIORITY,
    id: run.jobId,
    run: run.number,
    runState: run.state,
    scanFinished: run.scanFinished,
    nextRunAt: null,
    tasks: { ...run.tasks, running: runningTasks.length },
    // Job files take no filter, so nothing is ever filtered out.
    files: { ...run.files, filtered: 0 },
    skips: run.skips,
    bytes: run.bytes,
    bytesPerSecond: run.bytesPerSecond,
    limitBytesPerSecond: limitBytesPerSecond === Infinity ? null : limitBytesPerSecond,
    secondsLeft: secondsLeft(run) ?? null,
    warnings: warningsOf(run),
  };
}
