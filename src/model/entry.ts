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
  /** What the source needs besides the path in order to find the file: a URL, or the id of a version. */
  readonly locator?: string;
  /** The name was listed but its attributes could not be read, so the size and time here mean nothing. */
  readonly lacksAttributes?: boolean;
  readonly mark?: EntryMark;
}

/** What the scan knows about an entry's copy. */
export type EntryMark =
  /** The source has changed since an earlier run recorded it. */
  | 'changed'
  /** An earlier run left a copy that failed verification. */
  | 'bad-copy'
  /** An audit job found the entry at the destination only. */
  | 'extra'
  /** The copy may be right, but only comparing the contents can show that. */
  | 'unverified';

/** The fields of a listing that show whether a file has changed. */
export type Signature = Pick<Entry, 'sizeBytes' | 'mtimeUs' | 'version'>;

export function isSameSignature(a: Signature, b: Signature): boolean {
  return a.sizeBytes === b.sizeBytes && a.mtimeUs === b.mtimeUs && (a.version ?? 0) === (b.version ?? 0);
}

/** Whether the entry counts toward the run's total of files. Links and special files do. */
export function isCountedFile({ kind, mark }: Entry): boolean {
  return kind !== 'directory' && mark !== 'extra';
}
