import type { DailySpan } from './daily-span.ts';
import type { Entry, Finding } from './entry.ts';
import {
  describeLocation,
  fileServerUserOf,
  locationKey,
  storeKey,
  type DestinationLocation,
  type LocalLocation,
  type Location,
  type ServerAddress,
} from './location.ts';
import type { Preserve } from './metadata.ts';
import type { OwnerMap } from './owner.ts';
import type { ScheduleState } from './schedule-state.ts';

export type AuditMode = 'simple' | 'general' | 'detailed';

/** The highest priority comes first. */
export const PRIORITIES = ['HIGH', 'NORMAL', 'LOW'] as const;
export type Priority = (typeof PRIORITIES)[number];

/** The keys that select files. Patterns and times are kept as the text that was typed. */
export interface Filters {
  readonly includeRegex: readonly string[];
  readonly excludeRegex: readonly string[];
  /** `srcPrefix` as it was typed, if it was a relative path. A regular expression may start with that spelling. */
  readonly typedPrefix?: string;
  readonly fileFilter?: string;
  readonly pathFilter?: string;
  readonly filterType: 'wildcard' | 'regex';
  readonly modifiedFrom?: string;
  readonly modifiedTo?: string;
  readonly modifiedBefore?: string;
  /** This and `minAge` are in seconds, and 0 turns them off. */
  readonly importSince: number;
  readonly minAge: number;
  /** In bytes. Both limits are part of the range. */
  readonly minSize?: number;
  readonly maxSize?: number;
  /** The absolute path of the list. */
  readonly filesFrom?: string;
  readonly srcFile?: string;
}

/** The defaults of the keys that ledger format 3 did not have. */
export const CUT_OVER_DEFAULTS = {
  onSourceDelete: 'ask',
  onExtra: 'keep',
  maxDeletePercent: 25,
  closingCheck: true,
} as const satisfies Partial<JobSettings>;

export const RESTORE_DEFAULTS = { restoreDays: 7, restoreTier: 'Standard' } as const satisfies Partial<JobSettings>;

/** A job file that has been checked. Most fields have the name of their key; `config/keys.ts` says what each means. */
export interface JobSettings {
  readonly name: string;
  /** The job whose failures this one retries. Its windows in `jobNetFlowLimiter` hold until this one has its own. */
  readonly parentName?: string;
  readonly jobType: 'import' | 'audit';
  readonly source: Location;
  /** Present if `update` has given the source another address. The job's copies stay recorded under this one. */
  readonly firstSourceAddress?: ServerAddress;
  readonly destination: DestinationLocation;
  readonly srcOverflowPrefix?: readonly string[];
  readonly destOverflowPrefix: readonly string[];
  readonly filters: Filters;
  readonly auditMode: AuditMode;
  readonly isAuditAfterImport: boolean;
  /** Files that changed after this time, in Unix seconds, have only their size verified. 0 turns that off. */
  readonly lastModify: number;
  readonly isSkipExistFile: boolean;
  /** Unset acts as `always`, except that it protects a copy that someone has changed, and the files of other jobs. */
  readonly overwriteMode?: 'always' | 'never' | 'ifNewer';
  readonly onSourceDelete: 'ask' | 'keep' | 'trash';
  readonly onExtra: 'keep' | 'trash';
  readonly maxDeletePercent: number;
  readonly closingCheck: boolean;
  readonly symlinks: 'skip' | 'follow' | 'preserve';
  readonly preserve: Preserve;
  readonly ownerMap?: OwnerMap;
  /** Unset, the job writes one if a destination folder is in a pool. */
  readonly manifest?: boolean;
  /** Unset acts as `use`. */
  readonly srcManifest?: 'use' | 'ignore';
  /** Unset acts as `off`, and as `DEFAULT_PACK_BELOW_BYTES`. */
  readonly pack?: 'tar' | 'off';
  readonly packBelow?: number;
  readonly storageClass?: string;
  readonly isServerSideEncryption: boolean;
  readonly destKmsKeyId?: string;
  readonly restoreArchived?: boolean;
  /** Unset, these two act as in `RESTORE_DEFAULTS`. */
  readonly restoreDays?: number;
  readonly restoreTier?: 'Expedited' | 'Standard' | 'Bulk';
  /** Unset acts as `true`. */
  readonly serverSideCopy?: boolean;
  readonly migrateVersions: boolean;
  readonly reportPush: boolean;
  readonly logPush: 'none' | 'all' | 'errors';

  readonly isIncremental: boolean;
  /** In seconds. */
  readonly incrementalModeInterval: number;
  readonly repeatCount?: number;
  /** Unset acts as `auto`. */
  readonly changeFeed?: 'auto' | 'off';
  readonly follow?: boolean;
  /** A cron expression of six fields. */
  readonly schedule?: string;
  readonly maxRuns?: number;
  /** In Unix milliseconds. */
  readonly startAt?: number;
  readonly runWindow?: DailySpan;
  readonly timeZone?: string;

  readonly priority: Priority;
  /** In bytes a second. */
  readonly maxBandwidth?: number;
  readonly maxFilesPerSecond?: number;
  readonly concurrentTasks?: number;

  // Where one of these tuning values is absent, ferry chooses it for the stores.
  readonly taskObjectCountLimit?: number;
  readonly taskObjectSizeLimit?: number;
  readonly scanThreadCount?: number;
  readonly maxMultiThreadScanDepth?: number;
  readonly multipartUploadThreshold?: number;
  readonly multipartUploadPartSize?: number;
  readonly uploadThreadNumPerLargeFile?: number;
}

/**
 * `clean` marks a job as `deleting` and then as `forgotten`. The tracker deletes a forgotten job's rows once all its
 * outcomes are in the file log.
 */
export type JobLifecycle = 'live' | 'deleting' | 'forgotten';

export interface Job {
  readonly id: string;
  readonly lifecycle: JobLifecycle;
  readonly settings: JobSettings;
  readonly scheduleState: ScheduleState;
}

/** `destPrefix` and each `destOverflowPrefix`, in the order in which they fill. A `destinationIndex` points into this list. */
export function destinationsOf({ destination, destOverflowPrefix }: JobSettings): DestinationLocation[] {
  return [destination, ...destOverflowPrefix.map((prefix) => ({ ...destination, prefix }))];
}

/** `srcPrefix` and each `srcOverflowPrefix` if they are folders of this machine, and otherwise an empty list. */
export function sourceFoldersOf({ source, srcOverflowPrefix = [] }: JobSettings): LocalLocation[] {
  return source.type === 'local' ? [source, ...srcOverflowPrefix.map((prefix) => ({ ...source, prefix }))] : [];
}

/** The prefix that the entry lies below. In a source of several folders, an entry's `locator` names its folder. */
export function sourcePrefixOf({ source }: JobSettings, { locator }: Pick<Entry, 'locator'>): string {
  return source.type === 'local' && locator !== undefined ? locator : source.prefix;
}

/** The job's destinations if they are folders of this machine, and otherwise an empty list. */
export function destinationFoldersOf(settings: JobSettings): LocalLocation[] {
  return destinationsOf(settings).filter((location) => location.type === 'local');
}

/** Describes the source in a way that stays the same when `update` changes its address. */
export function sourceIdentityOf({ source, firstSourceAddress: first }: JobSettings): object {
  return { ...describeLocation(source), ...(first && { nameNodes: first.nameNodes, domain: first.domain }) };
}

/** For settings that take the place of a job's earlier ones. If the source is the same, so is its identity. */
export function withFirstAddressOf(earlier: JobSettings, settings: JobSettings): JobSettings {
  const isSameSource = locationKey(earlier.source) === locationKey(settings.source);
  return isSameSource ? { ...settings, firstSourceAddress: earlier.firstSourceAddress } : settings;
}

/** Whether what one job has copied or compared is true of the other too. */
export function haveSameEnds(a: JobSettings, b: JobSettings): boolean {
  const endsOf = ({ jobType, source, destination }: JobSettings): string =>
    JSON.stringify([jobType, [source, destination].map((end) => [locationKey(end), fileServerUserOf(end)])]);
  return endsOf(a) === endsOf(b);
}

/** Whether the job is told which paths to take, and does not walk its source. */
export function namesItsFiles({ filters }: JobSettings): boolean {
  return (filters.filesFrom ?? filters.srcFile) !== undefined;
}

/** An audit job compares the two sides, and writes nothing. */
export function isAudit({ jobType }: Pick<JobSettings, 'jobType'>): boolean {
  return jobType === 'audit';
}

/** A job with a lower rank is served first. */
export function priorityRankOf({ priority }: JobSettings): number {
  return PRIORITIES.indexOf(priority);
}

/** The live settings that a scanner or a copier reads. When `update` changes this key, those processes start again. */
export function restartKeyOf(settings: JobSettings): string {
  const { source, destination, destOverflowPrefix, preserve, ownerMap, manifest, symlinks, overwriteMode } = settings;
  return JSON.stringify([
    source,
    destination,
    destOverflowPrefix,
    preserve,
    ownerMap,
    manifest,
    symlinks,
    overwriteMode,
    [settings.serverSideCopy, settings.restoreArchived, settings.restoreDays, settings.restoreTier],
    trashKeyOf(settings),
  ]);
}

/** The settings that decide what goes to the trash. */
export function trashKeyOf({ onSourceDelete, onExtra, maxDeletePercent }: JobSettings): string {
  return `${onSourceDelete} ${onExtra} ${maxDeletePercent}`;
}

/** Whether the overwrite policy ever keeps a file that is at the destination. If not, there is no need to look for one. */
export function mayKeepCopy({ isSkipExistFile, overwriteMode }: JobSettings): boolean {
  return isSkipExistFile || (overwriteMode ?? 'always') !== 'always';
}

/** Whether the job moves a stale or an extra file to the trash. */
export function trashes({ jobType, onSourceDelete, onExtra }: JobSettings, finding: Finding | undefined): boolean {
  const policy = finding === 'stale' ? onSourceDelete : finding === 'extra' && onExtra;
  return jobType === 'import' && policy === 'trash';
}

export function usesTrash(settings: JobSettings): boolean {
  return trashes(settings, 'stale') || trashes(settings, 'extra');
}

export function isLocalToLocal({ source, destination }: JobSettings): boolean {
  return source.type === 'local' && destination.type === 'local';
}

export function hasAnotherSourceAddress(before: JobSettings, after: JobSettings): boolean {
  return storeKey(before.source) !== storeKey(after.source);
}
