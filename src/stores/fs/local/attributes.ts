// Converts between Node's file stats and ferry's attributes.

import type { BigIntStats, Dirent } from 'node:fs';
import type { Access } from '../../../model/access.ts';
import type { Attributes, EntryKind, Signature } from '../../../model/entry.ts';
import type { FileStatus } from '../file-system.ts';

export function kindOf(stats: BigIntStats | Dirent<Buffer>): EntryKind {
  if (stats.isFile()) return 'file';
  if (stats.isDirectory()) return 'directory';
  return stats.isSymbolicLink() ? 'symlink' : 'special';
}

export function attributesOf(stats: BigIntStats): Attributes {
  const kind = kindOf(stats);
  return { kind, sizeBytes: kind === 'file' ? Number(stats.size) : 0, mtimeUs: mtimeUsOf(stats) };
}

export function accessOf({ mode, uid, gid }: BigIntStats): Access {
  return { mode: Number(mode) & 0o7777, owner: { uid: Number(uid), gid: Number(gid) } };
}

/** Tells a file from any other that has or had its name. A rename does not change it. */
export function identityOf({ ino, size, mtimeNs }: BigIntStats): string {
  return `${ino}:${size}:${mtimeNs}`;
}

export function statusOf(stats: BigIntStats): FileStatus {
  const { kind, sizeBytes, mtimeUs } = attributesOf(stats);
  return {
    kind,
    sizeBytes,
    mtimeUs,
    access: accessOf(stats),
    identity: identityOf(stats),
    changedUs: Number(stats.ctimeNs / 1000n),
  };
}

/** The version is the change time, which no program can set back. */
export function signatureOf(stats: BigIntStats): Required<Signature> {
  const sizeBytes = stats.isFile() ? Number(stats.size) : 0;
  return { sizeBytes, mtimeUs: mtimeUsOf(stats), version: Number(stats.ctimeNs / 1000n) };
}

export function mtimeUsOf({ mtimeNs }: BigIntStats): number {
  return Number(mtimeNs / 1000n);
}

/**
 * Converts a time for `utimes`, which takes seconds as a float and truncates them to microseconds. The middle of the
 * microsecond survives the float's rounding. Node takes a negative number to mean "now", but not a negative string.
 */
export function secondsFor(mtimeUs: number): number | string {
  return mtimeUs < 0 ? String((mtimeUs - 0.5) / 1e6) : (mtimeUs + 0.5) / 1e6;
}
