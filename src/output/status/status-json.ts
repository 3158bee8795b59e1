import type { JobStatus, Status } from '../../app/status/status.ts';
import { formatLocation } from '../../model/location.ts';
import { causeOf, jobStateOf, phaseOf } from '../../model/run.ts';
import { nextRunMs, secondsLeft } from './figures.ts';
import type { JobJson, StatusJson } from './shapes.ts';

export function statusJson({ daemons, jobs, pools, warnings }: Status): StatusJson {
  return { daemons, jobs: jobs.map(jobJson), pools, warnings };
}

export function jobJson({ run, runningTasks, limitBytesPerSecond, waitsFor, warnings }: JobStatus): JobJson {
  const startMs = nextRunMs(run);
  return {
    name: run.settings.name,
    state: jobStateOf(run),
    phase: phaseOf(run, Date.now()),
    cause: causeOf(run, Date.now()) ?? null,
    priority: run.job.settings.priority,
    id: run.job.id,
    run: run.number,
    runState: run.state ?? null,
    outstandingRuns: run.otherOutstandingRuns,
    source: formatLocation(run.settings.source),
    destination: formatLocation(run.settings.destination),
    held: run.job.scheduleState.hold !== undefined,
    scanFinished: run.scanFinished,
    nextRunAt: startMs === undefined ? null : new Date(startMs).toISOString(),
    tasks: { ...run.tasks, running: runningTasks.length },
    files: run.files,
    skips: run.skips,
    verifications: run.verifications,
    notKept: run.notKept,
    bytes: run.bytes,
    bytesPerSecond: run.bytesPerSecond,
    limitBytesPerSecond: limitBytesPerSecond === Infinity ? null : limitBytesPerSecond,
    secondsLeft: secondsLeft(run) ?? null,
    waitsFor: waitsFor ?? null,
    warnings,
  };
}
