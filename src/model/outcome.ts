import type { Entry, Signature } from './entry.ts';
import { FerryError, messageOf, type ErrorKind, type Side } from './ferry-error.ts';
import type { Loss } from './metadata.ts';
import type { RelativePath } from './relative-path.ts';

/** `done` means that the entry's action was carried out: the file was copied, or was compared and found equal. */
export type OutcomeStatus = 'done' | 'skipped' | 'failed';
export type SkipReason =
  | 'unchanged'
  | 'exists'
  | 'exists-different'
  | 'vanished'
  | 'symlink'
  | 'special'
  /** The copy was renamed at the destination, so no bytes were sent. */
  | 'moved'
  /** The file changed each time that the closing check tried to copy it again. */
  | 'changing';

/** The reasons for skips that are neither counted nor reported. Only the catalogue needs them. */
export const SILENT_SKIPS = {
  /** A comparison has shown that the run's earlier outcome for this path still holds. */
  confirmed: 'confirmed',
  /** What was to go to the trash is no longer at the destination. */
  absent: 'absent',
  /** What was to go to the trash stays, for example because the source has it again. */
  spared: 'spared',
} as const;

export type Verification =
  'size' | 'size+time' | 'md5' | 'crc64' | 'crc32c' | 'read-back' | 'compared' | 'link-target' | 'hard-link';

/** After a skip for one of these reasons, the destination lacks something that the source has or had. */
export const LOSSY_SKIP_REASONS: readonly SkipReason[] = [
  'exists-different',
  'vanished',
  'symlink',
  'special',
  'changing',
];

/** The recorded result for one entry. */
export interface Outcome {
  /** The entry's index in its task. */
  readonly index: number;
  readonly status: OutcomeStatus;
  /** A skip's `SkipReason`, a failure's cause, or the versions that a copy lacks. */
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
  /** It is absent if the job keeps no metadata and writes no manifest. */
  readonly metadata?: RecordedMetadata;
}

/** The first two fields are made by `metadataSignatureOf`. A later pass compares them with what its listings show. */
export interface RecordedMetadata {
  readonly source: string;
  /** It is absent if the job keeps no metadata. It is `ONLY_IN_MANIFEST` for a link that the destination cannot hold. */
  readonly copy?: string;
  /** The result of `formatDescription`, if the job writes a manifest. */
  readonly description?: string;
}

export const ONLY_IN_MANIFEST = 'manifest';
/** This stands for the metadata of a copy that was left alone. No listing shows the same. */
export const UNKNOWN_METADATA = 'unknown';

/** Optional details, kept in one object so that the usual outcome stays small. */
export interface OutcomeDetails {
  /** Which destination folder holds the file. It may be absent for the first folder. */
  readonly destinationIndex?: number;
  /** The size and time at the destination. They are absent if there is no copy, or if a new copy has the source's. */
  readonly copyAttributes?: readonly [sizeBytes: number, mtimeUs: number];
  /** The version ids, if either side is a bucket that keeps versions. */
  readonly versionIds?: readonly [source: string, copy: string];
  /** A failure's kind, and its cause without the path. `errors` groups failures by these. */
  readonly errorSummary?: readonly [ErrorKind, summary: string, side?: Side | null];
  /** The bucket holds an object that failed verification. No overwrite policy may keep it. */
  readonly hasBadCopy?: true;
  readonly notKept?: readonly Loss[];
  /** The source removed the file when it was read. */
  readonly isOnlyCopy?: true;
  /** Only the source's metadata has changed, and the copy is missing or altered. The closing check deals with that. */
  readonly isCopyLeftAlone?: true;
  /** The signature of the file that was read, if the file changed after the scan listed it. */
  readonly signature?: Signature;
  /** The file that had this name at the destination has gone to the trash. */
  readonly trashed?: TrashedFile;
}

export interface TrashedFile {
  /** Its path below the destination folder. It is absent if a delete marker hides the file instead. */
  readonly path?: RelativePath;
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  readonly destinationIndex?: number;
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
    error instanceof FerryError ? [error.kind, error.summary, error.side] : ['io', messageOf(error)];
  return { ...basicOutcome(index, entry, 'failed', messageOf(error), nowMs), details: { errorSummary } };
}

/**
 * Whether the outcome is one of the run's files in counters, logs and `total_list`. These leave out directories that
 * went well, and what only the destination has, unless moving it to the trash failed.
 */
export function isCounted({ kind, mark }: Entry, { status, reason }: Outcome): boolean {
  if (mark === 'extra' || reason === SILENT_SKIPS.confirmed) return false;
  if (mark === 'trash') return status === 'failed';
  return kind !== 'directory' || status !== 'done';
}

/** The entry as it was when it was read, which may differ from how the scan listed it. */
export function entryAsRead(listed: Entry, { details }: Outcome): Entry {
  const signature = details?.signature;
  return signature === undefined ? listed : { ...listed, version: undefined, linkKey: undefined, ...signature };
}

export function entryAt(entries: readonly Entry[], index: number): Entry {
  const entry = entries[index];
  if (entry === undefined) throw new RangeError(`a task of ${entries.length} entries has no entry ${index}`);
  return entry;
}

/** In a bucket with versioning, a trashed object stays where it is, behind a delete marker. */
export function isHiddenByDeleteMarker({ details }: Outcome): boolean {
  return details?.trashed !== undefined && !details.trashed.path;
}
