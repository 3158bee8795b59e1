import type { NotKept } from './access.ts';
import { type Entry, isCountedFile, type Signature } from './entry.ts';
import { FerryError, messageOf, type ErrorKind } from './ferry-error.ts';

/** `done` means that the entry's action was carried out: the file was copied, or was compared and found equal. */
export type OutcomeStatus = 'done' | 'skipped' | 'failed';
export type SkipReason = 'unchanged' | 'exists' | 'exists-different' | 'vanished' | 'symlink' | 'special';
export type Verification = 'size' | 'size+time' | 'md5' | 'crc64' | 'crc32c' | 'read-back' | 'compared' | 'link-target';

/** After a skip for one of these reasons, the destination lacks something that the source has or had. */
export const LOSSY_SKIP_REASONS: readonly SkipReason[] = ['exists-different', 'vanished', 'symlink', 'special'];

/** The recorded result for one entry. */
export interface Outcome {
  /** The entry's index in its task. */
  readonly index: number;
  readonly status: OutcomeStatus;
  /** A skip's `SkipReason` or a failure's cause. */
  readonly reason: string;
  /** Size and time of the version that was copied, which may be newer than the one that was scanned. */
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  readonly tries: number;
  readonly startMs: number;
  readonly endMs: number;
  readonly verification: Verification | '';
  /** `ALGORITHM:HEX`, or empty. */
  readonly checksum: string;
  /** Tells this copy from any other file that has or had its name at the destination, such as by its inode. */
  readonly identity: string;
  readonly details?: OutcomeDetails;
}

/** Optional details, kept in one object so that the usual outcome stays small. */
export interface OutcomeDetails {
  /** Which destination folder holds the file. It may be absent for the first folder. */
  readonly destinationIndex?: number;
  /** The size and time at the destination. They are absent if there is no copy, or if a new copy has the source's. */
  readonly copyAttributes?: readonly [sizeBytes: number, mtimeUs: number];
  /** The version ids, if either side is a bucket that keeps versions. */
  readonly versionIds?: readonly [source: string, copy: string];
  /** A failure's kind, and its cause without the path. `errors` groups failures by these. */
  readonly errorSummary?: readonly [ErrorKind, summary: string];
  /** The bucket holds an object that failed verification. No overwrite policy may keep it. */
  readonly hasBadCopy?: true;
  readonly notKept?: readonly NotKept[];
  /** The signature of the file that was read, if the file changed after the scan listed it. */
  readonly signature?: Signature;
}

/** The outcome of an entry that has no content to copy, or whose content was not copied. */
export function basicOutcome(
  index: number,
  entry: Entry,
  status: OutcomeStatus,
  reason: string,
  nowMs: number,
): Outcome {
  return {
    index,
    status,
    reason,
    sizeBytes: entry.sizeBytes,
    mtimeUs: entry.mtimeUs,
    tries: 1,
    startMs: nowMs,
    endMs: nowMs,
    verification: '',
    checksum: '',
    identity: '',
  };
}

export function failedOutcome(index: number, entry: Entry, error: unknown, nowMs: number): Outcome {
  const errorSummary: OutcomeDetails['errorSummary'] =
    error instanceof FerryError ? [error.kind, error.summary] : ['io', messageOf(error)];
  return { ...basicOutcome(index, entry, 'failed', messageOf(error), nowMs), details: { errorSummary } };
}

/** Whether counters and logs include the outcome. They leave out directories that went well, and extra entries. */
export function isCounted(entry: Entry, outcome: Outcome): boolean {
  return entry.mark !== 'extra' && (entry.kind !== 'directory' || outcome.status !== 'done');
}

/** What a batch of outcomes adds to the counters of its task and its run. */
export interface OutcomeCounts {
  /** How many entries of any kind the batch has. */
  recordedCount: number;
  /** How many of them are counted as files, and their size as scanned. */
  recordedFiles: number;
  recordedBytes: number;
  transferredFiles: number;
  transferredBytes: number;
  /** How much larger the transferred files were than the scan said. */
  grownBytes: number;
  failedFiles: number;
  failedBytes: number;
  /** The scan does not count directories, so one that fails or vanishes is added to the run's total with its outcome. */
  failedDirectories: number;
  skippedDirectories: number;
  extraFiles: number;
  skips: Partial<Record<SkipReason, number>>;
  verifications: Partial<Record<Verification, number>>;
  notKept: Partial<Record<NotKept, number>>;
}

export function countOutcomes(entries: readonly Entry[], outcomes: readonly Outcome[]): OutcomeCounts {
  const sum: OutcomeCounts = {
    recordedCount: outcomes.length,
    recordedFiles: 0,
    recordedBytes: 0,
    transferredFiles: 0,
    transferredBytes: 0,
    grownBytes: 0,
    failedFiles: 0,
    failedBytes: 0,
    failedDirectories: 0,
    skippedDirectories: 0,
    extraFiles: 0,
    skips: {},
    verifications: {},
    notKept: {},
  };
  for (const outcome of outcomes) {
    const entry = entryAt(entries, outcome.index);
    const isDirectory = entry.kind === 'directory';
    sum.recordedBytes += entry.sizeBytes;
    if (isCountedFile(entry)) sum.recordedFiles += 1;
    if (entry.mark === 'extra') {
      if (!isDirectory) sum.extraFiles += 1;
    } else if (outcome.status === 'failed') {
      sum[isDirectory ? 'failedDirectories' : 'failedFiles'] += 1;
      sum.failedBytes += entry.sizeBytes;
    } else if (outcome.status === 'skipped') {
      const reason = outcome.reason as SkipReason;
      sum.skips[reason] = (sum.skips[reason] ?? 0) + 1;
      if (isDirectory) sum.skippedDirectories += 1;
    } else if (!isDirectory) {
      const verification = outcome.verification as Verification;
      sum.verifications[verification] = (sum.verifications[verification] ?? 0) + 1;
      for (const kind of outcome.details?.notKept ?? []) sum.notKept[kind] = (sum.notKept[kind] ?? 0) + 1;
      sum.transferredFiles += 1;
      sum.transferredBytes += outcome.sizeBytes;
      sum.grownBytes += outcome.sizeBytes - entry.sizeBytes;
    }
  }
  return sum;
}

export function entryAt(entries: readonly Entry[], index: number): Entry {
  const entry = entries[index];
  if (entry === undefined) throw new RangeError(`a task of ${entries.length} entries has no entry ${index}`);
  return entry;
}
