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
}
