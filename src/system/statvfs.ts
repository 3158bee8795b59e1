import type { PathLike } from 'node:fs';
import type { DiskSpace } from '../model/pools.ts';
import { callSync, cPath, requireSuccess } from './libc.ts';

const STATVFS_BYTES = 112;
/** The offsets of the fields in `struct statvfs` on 64-bit Linux. */
const OFFSETS = { fragmentBytes: 8, blocks: 16, availableBlocks: 32, inodes: 40, freeInodes: 48, id: 64 };

export interface FileSystemStats extends DiskSpace {
  /** The file system's id in hexadecimal, or `0` if it has none. */
  readonly id: string;
}

/** Node's `statfs` lacks the id and the fragment size, which is the unit of the block counts. */
export function statvfs(path: PathLike): FileSystemStats {
  const result = Buffer.alloc(STATVFS_BYTES);
  requireSuccess(callSync('statvfs', cPath(path), result));
  const field = (name: keyof typeof OFFSETS): number => Number(result.readBigUInt64LE(OFFSETS[name]));
  return {
    freeBytes: field('availableBlocks') * field('fragmentBytes'),
    totalBytes: field('blocks') * field('fragmentBytes'),
    // A file system that allocates inodes on demand reports a total of zero.
    freeInodes: field('inodes') === 0 ? Infinity : field('freeInodes'),
    id: result.readBigUInt64LE(OFFSETS.id).toString(16),
  };
}
