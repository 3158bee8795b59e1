// The status of jobs and daemons as `app/status` gathers it, and its translation into the released JSON.

import { countDismissibleRuns } from '../../config/schedule/run-settings.ts';
import type { TaskProgress } from '../../ledger/tasks.ts';
import { formatLocation } from '../../model/location.ts';
import {
  asksAboutStaleFiles,
  causeOf,
  isOutstanding,
  isSourceScanned,
  jobStateOf,
  phaseOf,
  type Bottleneck,
  type Run,
} from '../../model/run.ts';
import { isVolumeChange } from '../../model/volume.ts';
import { type Decision, type JobJson, type StatusJson, type WaitingFor } from './json-types.ts';
import { lagSeconds, nextRunMs, secondsLeft, sourceManifestJson } from './run-text.ts';
import { verdictJson } from './verdict-text.ts';

export interface JobStatus {
  readonly run: Run;
  readonly runningTasks: readonly TaskProgress[];
  /** Infinity if no limit applies. */
  readonly limitBytesPerSecond: number;
  readonly waitsFor: Bottleneck | undefined;
  readonly waitingFor: WaitingFor | undefined;
  readonly warnings: readonly string[];
}

export interface Status extends Omit<StatusJson, 'jobs'> {
  /** Whether the ledger is on a server that several machines share. */
  readonly isShared: boolean;
  readonly jobs: readonly JobStatus[];
}

export function statusJson({ daemons, jobs, pools, warnings }: Status): StatusJson {
  return { daemons, jobs: jobs.map(jobJson), pools, warnings };
}

export function jobJson({
  run,
  runningTasks,
  limitBytesPerSecond,
  waitsFor,
  waitingFor,
  warnings,
}: JobStatus): JobJson {
  const startMs = nextRunMs(run);
  return {
    name: run.settings.name,
    state: jobStateOf(run),
    phase: phaseOf(run, Date.now()),
    cause: causeOf(run, Date.now()) ?? null,
    ...verdictJson(run),
    priority: run.job.settings.priority,
    id: run.job.id,
    run: run.number,
    runState: run.state ?? null,
    outstandingRuns: run.otherOutstandingRuns,
    dismissibleRuns: countDismissibleRuns(run),
    source: formatLocation(run.settings.source),
    destination: formatLocation(run.settings.destination),
    held: run.job.scheduleState.hold !== undefined,
    scanFinished: isSourceScanned(run),
    nextRunAt: startMs === undefined ? null : new Date(startMs).toISOString(),
    usesChangeFeed: run.pass.feed?.isPartial === true,
    lagSeconds: lagSeconds(run, Date.now()) ?? null,
    tasks: { ...run.tasks, running: runningTasks.length },
    files: run.files,
    skips: run.skips,
    verifications: run.verifications,
    notKept: run.notKept,
    sourceManifest: sourceManifestJson(run),
    bytes: run.bytes,
    bytesPerSecond: run.bytesPerSecond,
    limitBytesPerSecond: limitBytesPerSecond === Infinity ? null : limitBytesPerSecond,
    secondsLeft: secondsLeft(run) ?? null,
    waitsFor: waitsFor ?? null,
    waitingFor: waitingFor ?? null,
    hasFailures:
      isOutstanding(run) || run.otherOutstandingRuns > 0 || (run.state === 'running' && run.files.failed > 0),
    cancelled: run.job.scheduleState.endReason === 'cancelled',
    incremental: run.job.settings.isIncremental,
    decision: decisionOf(run),
    maxBandwidth: run.job.settings.maxBandwidth ?? null,
    maxFilesPerSecond: run.job.settings.maxFilesPerSecond ?? null,
    warnings,
  };
}

function decisionOf(run: Run): Decision | null {
  if (run.state === 'running') {
    if (run.failure !== undefined) return null;
    if ([run.copyOutage, run.scanOutage].some((outage) => outage && isVolumeChange(outage))) return 'volume';
    return run.pass.trash.hold === undefined ? null : 'deletions';
  }
  if (isOutstanding(run) && run.failure === undefined && asksAboutStaleFiles(run)) return 'stale-files';
  return countDismissibleRuns(run) > 0 ? 'failed-runs' : null;
}
