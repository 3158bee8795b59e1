import type { Preserve } from './access.ts';
import type { DailySpan } from './daily-span.ts';
import type { DestinationLocation, LocalLocation, Location } from './location.ts';
import type { ScheduleState } from './schedule-state.ts';

export type AuditMode = 'simple' | 'general' | 'detailed';

/** From the first to be served. */
export const PRIORITIES = ['HIGH', 'NORMAL', 'LOW'] as const;
export type Priority = (typeof PRIORITIES)[number];

/** Patterns and times are text as it was typed. */
export interface Filters {
  readonly includeRegex: readonly string[];
  readonly excludeRegex: readonly string[];
  /** `srcPrefix` as it was typed, if it was relative: a pattern may start as it does. */
  readonly typedPrefix?: string;
  readonly fileFilter?: string;
  readonly pathFilter?: string;
  readonly filterType: 'wildcard' | 'regex';
  readonly modifiedFrom?: string;
  readonly modifiedTo?: string;
  readonly modifiedBefore?: string;
  /** Seconds; 0 for no filter. */
  readonly importSince: number;
  readonly minAge: number;
}

/** A job file, checked, with most fields named as its keys. The ledger keeps it as JSON. */
export interface JobSettings {
  readonly name: string;
  /** The job whose failures this one retries. Its windows in `jobNetFlowLimiter` hold until this one has its own. */
  readonly parentName?: string;
  readonly jobType: 'import' | 'audit';
  readonly source: Location;
  readonly destination: DestinationLocation;
  readonly destOverflowPrefix: readonly string[];
  readonly filters: Filters;
  readonly auditMode: AuditMode;
  readonly isAuditAfterImport: boolean;
  /** Unix seconds. Files changed later are not audited; 0 audits all. */
  readonly lastModify: number;
  readonly isSkipExistFile: boolean;
  readonly overwriteMode: 'always' | 'never' | 'ifNewer';
  readonly symlinks: 'skip' | 'follow' | 'preserve';
  readonly preserve: Preserve;
  readonly storageClass?: string;
  readonly isServerSideEncryption: boolean;
  readonly migrateVersions: boolean;
  readonly reportPush: boolean;
  readonly logPush: 'none' | 'all' | 'errors';

  readonly isIncremental: boolean;
  /** Seconds. */
  readonly incrementalModeInterval: number;
  readonly repeatCount?: number;
  /** Cron, in six fields. */
  readonly schedule?: string;
  readonly maxRuns?: number;
  /** Unix milliseconds. */
  readonly startAt?: number;
  readonly runWindow?: DailySpan;
  readonly timeZone?: string;

  readonly priority: Priority;
  /** Bytes a second. */
  readonly maxBandwidth?: number;
  readonly maxFilesPerSecond?: number;
  readonly concurrentTasks?: number;

  // Where a tuning value is absent, ferry chooses.
  readonly taskObjectCountLimit?: number;
  readonly taskObjectSizeLimit?: number;
  readonly scanThreadCount?: number;
  readonly maxMultiThreadScanDepth?: number;
  readonly multipartUploadThreshold?: number;
  readonly multipartUploadPartSize?: number;
  readonly uploadThreadNumPerLargeFile?: number;
}

/** `clean` takes a job to `deleting`, then to `forgotten`; the tracker drops it once its lines are in the file log. */
export type JobLifecycle = 'live' | 'deleting' | 'forgotten';

export interface Job {
  readonly id: string;
  readonly lifecycle: JobLifecycle;
  readonly settings: JobSettings;
  readonly scheduleState: ScheduleState;
}

/** The destination's folders, in the order in which they fill. An outcome's `place` counts along them. */
export function destinationsOf({ destination, destOverflowPrefix }: JobSettings): DestinationLocation[] {
  return [destination, ...destOverflowPrefix.map((prefix) => ({ ...destination, prefix }))];
}

/** Those of its places that are on this machine: all, or none. */
export function destinationFoldersOf(settings: JobSettings): LocalLocation[] {
  return destinationsOf(settings).filter((place) => place.type === 'local');
}

/** An audit job compares the two sides, and writes nothing. */
export function isAudit({ jobType }: Pick<JobSettings, 'jobType'>): boolean {
  return jobType === 'audit';
}

/** Lower is served first. */
export function priorityRankOf({ priority }: JobSettings): number {
  return PRIORITIES.indexOf(priority);
}

/** Differs once an `update` has given a job other folders, another login, or other things to keep. */
export function storesKeyOf({ source, destination, destOverflowPrefix, preserve, symlinks }: JobSettings): string {
  return JSON.stringify([source, destination, destOverflowPrefix, preserve, symlinks]);
}

export function isLocalToLocal({ source, destination }: JobSettings): boolean {
  return source.type === 'local' && destination.type === 'local';
}

/** Buckets, FTP and HTTP have access rules of their own, and no modes. */
export function hasModes({ type }: Location): boolean {
  return type === 'local' || type === 'sftp' || type === 'hdfs' || type === 'webhdfs';
}

export function keepsModes({ source, destination, preserve }: JobSettings): boolean {
  return hasModes(source) && hasModes(destination) && !preserve.includes('none');
}
