// What the ledger has recorded about a copy at the destination, and whether a file there is still that copy.

import type { RelativePath } from './relative-path.ts';
import { compareTimes } from './time.ts';

/** Where a packed file lies: its pack, and the range of that which holds its headers and its content. */
export type PackMember = readonly [pack: RelativePath, offsetBytes: number, lengthBytes: number];

/** A field is absent if the destination cannot be relied on to show it unchanged. */
export interface RecordedCopy {
  readonly sizeBytes: number;
  readonly mtimeUs?: number;
  /** The copy's inode, HDFS file id or ETag. */
  readonly id?: string;
  /** When the copy was committed, by the clock of the disk that holds it. Only a local disk shares ferry's clock. */
  readonly committedMs?: number;
  /** The source removed the file when it was read, so the copy is never stale, and no later file may destroy it. */
  readonly isOnlyCopy?: true;
  /** The copy lies in a pack. `id` and `committedMs` are then those of the pack. */
  readonly member?: PackMember;
}

/** A file at the destination, as far as a listing or a `stat` shows it. */
export interface FoundCopy {
  readonly sizeBytes: number;
  readonly mtimeUs?: number;
  readonly id?: string;
  /** The change time of a local file, which no program can set back. */
  readonly changedUs?: number;
}

/** `same-size` means that nothing but the size could be compared. */
export type CopyMatch = 'same' | 'same-size' | 'changed';

export function matchCopy(recorded: RecordedCopy, found: FoundCopy, precisionUs: number): CopyMatch {
  const hasTimes = recorded.mtimeUs !== undefined && found.mtimeUs !== undefined;
  const hasIds = recorded.id !== undefined && found.id !== undefined;
  const isChanged =
    recorded.sizeBytes !== found.sizeBytes ||
    (hasTimes && compareTimes(recorded.mtimeUs, found.mtimeUs, precisionUs) !== 0) ||
    (hasIds && recorded.id !== found.id) ||
    Math.floor((found.changedUs ?? 0) / 1000) > (recorded.committedMs ?? Infinity);
  if (isChanged) return 'changed';
  return hasTimes || hasIds ? 'same' : 'same-size';
}

/** An identity starts with the file's id, if the store has ids. Its size and time may follow, each after a colon. */
export function idInIdentity(identity = ''): string | undefined {
  const colon = identity.indexOf(':');
  return (colon < 0 ? identity : identity.slice(0, colon)) || undefined;
}
