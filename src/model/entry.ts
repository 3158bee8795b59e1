import type { RelativePath } from './relative-path.ts';

export type EntryKind = 'file' | 'directory' | 'symlink' | 'special';

/** What a store knows of a path. Only files have a size. */
export interface Attributes {
  readonly kind: EntryKind;
  readonly sizeBytes: number;
  /** Whole microseconds since 1970. Fractions of a second never travel as floats. */
  readonly mtimeUs: number;
}

export interface Entry extends Attributes {
  readonly path: RelativePath;
  /** Changes with the content, also where size and time do not. */
  readonly version?: number;
  /** What the source needs beside the path to find the file: a URL, or a version's id. */
  readonly locator?: string;
  /** It was listed, and then could not be looked at: its size and time are made up. */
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

/** What tells one state of a file from another in a listing. */
export type Signature = Pick<Entry, 'sizeBytes' | 'mtimeUs' | 'version'>;

export function isSameSignature(a: Signature, b: Signature): boolean {
  return a.sizeBytes === b.sizeBytes && a.mtimeUs === b.mtimeUs && (a.version ?? 0) === (b.version ?? 0);
}

/** The scan counts it toward the run's total. */
export function isCountedFile({ kind, mark }: Entry): boolean {
  return kind !== 'directory' && mark !== 'extra';
}
