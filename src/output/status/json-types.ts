// The JSON that `stat --json` and the API give. Programs depend on it: fields may be added, and none is renamed or removed.

import type { TypedSettings } from '../../config/caller.ts';
import type { Priority } from '../../model/job.ts';
import type { Role } from '../../model/member.ts';
import type { PoolState } from '../../model/pools.ts';
import type { Bottleneck, JobPhase, Run, RunState } from '../../model/run.ts';
import type { Judgement } from '../../model/verdict.ts';

export type WaitingFor = 'schedule' | 'slot' | 'window';

/** What the operator must decide. `finish --set onSourceDelete=…` answers `stale-files`, and `resume --accept` the others. */
export type Decision = 'deletions' | 'volume' | 'stale-files' | 'failed-runs';

export interface VerdictJson extends Judgement {
  readonly verdictText: string;
  /** The latest closing check, with the files that it has compared so far. */
  readonly closingCheck: {
    readonly number: number;
    readonly files: number;
    readonly comparedBySizeOnly: number;
  } | null;
}

export interface JobJson
  extends VerdictJson, Pick<Run, 'scanFinished' | 'files' | 'skips' | 'verifications' | 'notKept' | 'bytes'> {
  readonly name: string;
  readonly state: RunState;
  readonly phase: JobPhase;
  /** How many of the source's files its manifests list, and do not list. It is null if the source has none. */
  readonly sourceManifest: { readonly listed: number; readonly unlisted: number } | null;
  readonly cause: string | null;
  readonly priority: Priority;
  readonly id: string;
  readonly run: number;
  readonly runState: RunState | null;
  /** The number of the job's other runs that have outstanding failures. */
  readonly outstandingRuns: number;
  readonly dismissibleRuns: number;
  readonly source: string;
  readonly destination: string;
  /** True if the operator paused the job, or submitted it with `--hold`. */
  readonly held: boolean;
  readonly nextRunAt: string | null;
  /** True if the run looks only at what the change feed names, and false if it scans. */
  readonly usesChangeFeed: boolean;
  /** With `follow`, all changes that are older than this have been applied or have failed. Otherwise it is null. */
  readonly lagSeconds: number | null;
  readonly tasks: Run['tasks'] & { readonly running: number };
  readonly bytesPerSecond: number;
  readonly limitBytesPerSecond: number | null;
  readonly secondsLeft: number | null;
  readonly waitsFor: Bottleneck | null;
  /** What keeps a run from starting or from going on, when nothing is wrong. */
  readonly waitingFor: WaitingFor | null;
  /** Some run has failures that no later run has mended, or the current run has failed files so far. */
  readonly hasFailures: boolean;
  readonly cancelled: boolean;
  /** A later run copies only what has changed. */
  readonly incremental: boolean;
  readonly decision: Decision | null;
  /** The job's own limits. The one in force may be lower. */
  readonly maxBandwidth: number | null;
  readonly maxFilesPerSecond: number | null;
  readonly warnings: readonly string[];
}

export interface DaemonStatus {
  readonly role: Role;
  /** Null if no daemon has ever had the role. */
  readonly host: string | null;
  readonly pid: number | null;
  readonly alive: boolean;
  /** True for a master or tracker that takes over when the active one stops. */
  readonly standby: boolean;
}

export interface PoolStatus {
  readonly path: string;
  readonly state: PoolState['state'] | 'not answering';
  /** Null unless the pool is mounted and answers. */
  readonly freeBytes: number | null;
  readonly totalBytes: number | null;
  readonly volume: string | null;
}

export interface StatusJson {
  readonly daemons: readonly DaemonStatus[];
  readonly jobs: readonly JobJson[];
  readonly pools: readonly PoolStatus[];
  readonly warnings: readonly string[];
}

/** What `show --json` and the API give. */
export interface SettingsJson extends TypedSettings {
  /** The same keys as the text of a job file. */
  readonly config: string;
}
