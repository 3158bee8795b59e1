// Converts between Node's file stats and ferry's attributes.

import type { Dirent } from 'node:fs';
import type { Attributes, EntryKind, Signature } from '../../../model/entry.ts';
import type { ExtendedMetadata, Metadata } from '../../../model/metadata.ts';
import type { FileStats } from '../../../system/directory-calls.ts';
import type { FileStatus } from '../file-system.ts';

const NOBODY = 65_534;
export const STAT_BLOCK_BYTES = 512n;
/** A smaller file may lie in its inode, and take no block. */
const MIN_SPARSE_BYTES = 4096n;

export function kindOf(stats: FileStats | Dirent<Buffer>): EntryKind {
  if (stats.isFile()) return 'file';
  if (stats.isDirectory()) return 'directory';
  return stats.isSymbolicLink() ? 'symlink' : 'special';
}

function attributesOf(stats: FileStats): Attributes {
  const kind = kindOf(stats);
  return { kind, sizeBytes: kind === 'file' ? Number(stats.size) : 0, mtimeUs: mtimeUsOf(stats) };
}

export function metadataOf({ mode, uid, gid }: FileStats, extended?: ExtendedMetadata): Metadata {
  const owner = { user: Number(uid), group: Number(gid) };
  return {
    mode: Number(mode) & 0o7777,
    owner,
    acl: extended?.acl,
    nfs4Acl: extended?.nfs4Acl,
    xattrs: extended?.xattrs,
  };
}

/** On an NFS mount with `root_squash`, the files that root makes belong to this user. */
export function isSquashedRoot({ owner }: Metadata): boolean {
  return owner?.user === NOBODY;
}

/** A directory's link count only tells how many subdirectories it has. */
export function linkKeyOf(stats: FileStats): string | undefined {
  if (stats.nlink <= 1n || stats.isDirectory()) return undefined;
  return [stats.dev, stats.ino, stats.ctimeNs / 1000n].map((number) => number.toString(36)).join('-');
}

/** Returns the space that a file takes if that is less than its size. It is then sparse, or compressed. */
export function allocatedBytesOf({ size, blocks }: FileStats): number | undefined {
  const allocatedBytes = blocks * STAT_BLOCK_BYTES;
  return size >= MIN_SPARSE_BYTES && allocatedBytes < size ? Number(allocatedBytes) : undefined;
}

/** Tells a file from any other that has or had its name. A rename does not change it. */
export function identityOf({ ino, size, mtimeNs }: FileStats): string {
  return `${ino}:${size}:${mtimeNs}`;
}

export function statusOf(stats: FileStats, extended?: ExtendedMetadata): FileStatus {
  const { kind, sizeBytes, mtimeUs } = attributesOf(stats);
  return {
    kind,
    sizeBytes,
    mtimeUs,
    metadata: metadataOf(stats, extended),
    linkKey: linkKeyOf(stats),
    linkCount: Number(stats.nlink),
    allocatedBytes: allocatedBytesOf(stats),
    identity: identityOf(stats),
    changedUs: Number(stats.ctimeNs / 1000n),
  };
}

/** The version is the change time, which no program can set back. */
export function signatureOf(stats: FileStats): Signature {
  const sizeBytes = stats.isFile() ? Number(stats.size) : 0;
  return { sizeBytes, mtimeUs: mtimeUsOf(stats), version: Number(stats.ctimeNs / 1000n), linkKey: linkKeyOf(stats) };
}

export function mtimeUsOf({ mtimeNs }: FileStats): number {
  return Number(mtimeNs / 1000n);
}

/**
 * Converts a time for `utimes`, which takes seconds as a float and truncates them to microseconds. The middle of the
 * microsecond survives the float's rounding. Node takes a negative number to mean "now", but not a negative string.
 */
export function secondsFor(mtimeUs: number): number | string {
  return mtimeUs < 0 ? String((mtimeUs - 0.5) / 1e6) : (mtimeUs + 0.5) / 1e6;
}
