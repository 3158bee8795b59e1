import type { ManifestReference } from './manifest.ts';
import type { Metadata } from './metadata.ts';
import type { RecordedCopy } from './recorded-copy.ts';
import type { RelativePath } from './relative-path.ts';

export type EntryKind = 'file' | 'directory' | 'symlink' | 'special';

/** What a store knows about a path. The size is 0 for anything but a file. */
export interface Attributes {
  readonly kind: EntryKind;
  readonly sizeBytes: number;
  /** Whole microseconds since 1970. Times are integers everywhere, so that none is rounded on the way. */
  readonly mtimeUs: number;
}

/** One item of a listing. */
export interface Entry extends Attributes {
  readonly path: RelativePath;
  /** A number that changes with the content even if size and time do not, such as a local file's change time. */
  readonly version?: number;
  /** What the source needs besides the path in order to find the file: a URL, the id of a version, or its folder. */
  readonly locator?: string;
  /** The inode or the HDFS file id, which a rename keeps. */
  readonly fileId?: string;
  /** A file with several hard links has this. It is the same for all its names, and changes whenever the file does. */
  readonly linkKey?: string;
  /** The space that a file takes, if that is less than its size. */
  readonly allocatedBytes?: number;
  /** What a manifest in the source says about the entry. */
  readonly manifest?: ManifestReference;
  /** The job names this path, and the scan has not found it. If it is still absent, it fails and has not vanished. */
  readonly isRequired?: true;
  readonly mark?: EntryMark;
  readonly details?: EntryDetails;

  // Only a listing has the remaining fields. The ledger does not store them.

  /** The name was listed but its attributes could not be read, so the size and time here mean nothing. */
  readonly lacksAttributes?: boolean;
  /** The listing cannot show whether the entry has changed, as for a symbolic link in an OSS bucket. */
  readonly isOpaque?: boolean;
  /** A program is writing the file, which may already hold more than its size and time show. */
  readonly isOpen?: boolean;
  /** The object has versions, but a delete marker hides them. */
  readonly isDeleted?: boolean;
  /** The object is in an archive, and has not been restored. */
  readonly isArchived?: boolean;
  readonly etag?: string;
  /** Present where the `version` may not show a change of metadata. */
  readonly metadata?: Metadata;
  /** A manifest applies to the entry's directory, and does not list the entry. */
  readonly isNotInManifest?: boolean;
}

/** What the planner adds to some entries, kept in one object so that the usual entry stays small. */
export interface EntryDetails {
  /** The copy that the job has made or found at this path before. */
  readonly recordedCopy?: RecordedCopy;
  /** For a stale member, and with the marks `metadata` and `touched`, the checksum of that copy. It is empty if none was recorded. */
  readonly checksum?: string;
  /** The file seems to have been renamed from here. */
  readonly origin?: MoveOrigin;
  /** Another name of this file is to be copied first, so the entry waits for this phase. */
  readonly waitsFor?: 'move' | 'hard-link';
  /** In an audit job, another name of this file. The copies of the two must be one file as well. */
  readonly otherName?: RelativePath;
  /** The destination folder that is to take the file, or that holds it. */
  readonly destinationIndex?: number;
  /** A pass after the run's first has found that the entry needs work. */
  readonly isRepair?: true;
  /** The run has an outcome for this path already. The new outcome takes its place in the counts and the report. */
  readonly replaces?: OutcomeReference;
  /** How the closing check's listing showed a copy that it doubts. */
  readonly listedCopy?: RecordedCopy;
  readonly finding?: Finding;
  /** The filter that left the entry out, or the reason why it is `unrepaired`. */
  readonly cause?: string;
}

export type OutcomeReference = readonly [taskId: number, index: number];

export interface MoveOrigin {
  readonly path: RelativePath;
  readonly copy: RecordedCopy;
  /** The checksum that was recorded with the copy, as `ALGORITHM:HEX`. It is empty if none was. */
  readonly checksum: string;
  /** The listing does not prove that the content is the same, so the source must be read to show that. */
  readonly needsChecksum: boolean;
  /** The copy was made so soon after the file's last change that the job's last run must compare the two. */
  readonly isRecent: boolean;
}

/** Something that a pass has noticed, and that is no work for the `copy` phase. Reports list all but the last. */
export type Finding =
  /** The job has copied the entry or found it equal, and the source no longer has it. */
  | 'stale'
  /** Any other entry that only the destination has. */
  | 'extra'
  /** The source was still changing at the last closing check. */
  | 'changing'
  /** A filter leaves the entry out. */
  | 'left-out'
  /** The entry is too young for `minAge`. The change feed will not name it again, so the next run must. */
  | 'queued';

/** What the scan knows about an entry's copy. */
export type EntryMark =
  /** The source has changed since an earlier run recorded it. */
  | 'changed'
  /** The content is the same as then, but the copy's metadata or hard links may not be right. */
  | 'metadata'
  /** A local source has a new change time, but the same size and time. Only reading it shows if its content is the same. */
  | 'touched'
  /** An earlier run left a copy that failed verification. */
  | 'bad-copy'
  /** An audit job found the entry at the destination only. */
  | 'extra'
  /** The copy may be right, but only comparing the contents can show that. */
  | 'unverified'
  /** The overwrite policy has kept a file that the job did not write. It is to be compared, and never replaced. */
  | 'kept'
  /** The last closing check still found the copy missing or different. */
  | 'unrepaired'
  /** The entry is at the destination only, and is to go to the trash. */
  | 'trash';

/** The fields of a listing that show whether a file has changed. */
export type Signature = Pick<Entry, 'sizeBytes' | 'mtimeUs' | 'version' | 'linkKey'>;

export function isSameSignature(a: Signature, b: Signature): boolean {
  const isSameVersion = (a.version ?? 0) === (b.version ?? 0) && a.linkKey === b.linkKey;
  return a.sizeBytes === b.sizeBytes && a.mtimeUs === b.mtimeUs && isSameVersion;
}

/** Whether the entry adds to the run's total of files when it gets a task. Links and special files do. */
export function isCountedFile({ kind, mark, details }: Entry): boolean {
  return kind !== 'directory' && mark !== 'extra' && mark !== 'trash' && details?.replaces === undefined;
}

export type PathAndKind = Pick<Entry, 'path' | 'kind'>;

/** In a bucket, a file and a directory may have the same path. No path ends with this suffix, so it tells them apart. */
export const DIRECTORY_SUFFIX = '//';

/** The entry's path, in a form that differs between a file and a directory. */
export function pathKeyOf({ path, kind }: PathAndKind): RelativePath {
  return (kind === 'directory' ? path + DIRECTORY_SUFFIX : path) as RelativePath;
}

/** The reverse of `pathKeyOf`. Whatever is no directory counts as a file. */
export function fromPathKey(key: string): PathAndKind {
  const isDirectory = key.endsWith(DIRECTORY_SUFFIX);
  return {
    path: (isDirectory ? key.slice(0, -DIRECTORY_SUFFIX.length) : key) as RelativePath,
    kind: isDirectory ? 'directory' : 'file',
  };
}

/** The same path as a directory if the entry is none, and otherwise as a file. */
export function asOtherKind({ path, kind }: PathAndKind): PathAndKind {
  return { path, kind: kind === 'directory' ? 'file' : 'directory' };
}
