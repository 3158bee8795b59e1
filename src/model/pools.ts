import type { Volume } from './volume.ts';

/** The free space that ferry leaves: so many bytes, and such a share of the whole. */
export interface Reserve {
  readonly bytes: number;
  readonly percent: number;
}

/** `storagePools` and `poolReserve`. */
export interface Pools {
  /** Each ends with `/`. */
  readonly paths: readonly string[];
  readonly reserve: Reserve;
  /** By path: the volume that each was last found on. */
  readonly volumes?: Readonly<Record<string, Volume>>;
}

export interface DiskSpace {
  readonly freeBytes: number;
  readonly totalBytes: number;
  readonly freeInodes: number;
}

export interface PoolState {
  readonly state: 'ok' | 'full' | 'not mounted' | 'another volume';
  /** Both are absent if it is not mounted. */
  readonly volume?: Volume;
  readonly space?: DiskSpace;
}

/** A file needs an inode for itself, and one for each directory above it that is missing. */
export const RESERVED_INODES = 8;

export function reservedBytes({ bytes, percent }: Reserve, { totalBytes }: DiskSpace): number {
  return bytes + Math.ceil((totalBytes * percent) / 100);
}
