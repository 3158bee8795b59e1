import { existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { FerryError } from '../../model/ferry-error.ts';
import { RESERVED_INODES, reservedBytes, type Pools, type Reserve, type DiskSpace } from '../../model/pools.ts';
import { formatBytes } from '../../model/units.ts';
import { statvfs } from '../../system/statvfs.ts';
import { fromSystemError } from '../fs/local/system-errors.ts';
import { realPathSoFar } from '../fs/local/volumes.ts';

/** Other threads and programs write too, so a measurement counts only briefly, and for a part of what it found. */
const FRESH_MS = 200;
const TRUSTED_SHARE = 1 / 16;

export const FREE_SPACE_REMEDY = 'free some space, or add a destOverflowPrefix with update';

/** The space on the file system that holds a folder, or would if it were made. */
export function spaceAt(folder: string): DiskSpace {
  if (!existsSync(folder)) return spaceAt(dirname(folder));
  try {
    const { freeBytes, totalBytes, freeInodes } = statvfs(folder);
    return { freeBytes, totalBytes, freeInodes };
  } catch (error) {
    throw new FerryError('unavailable', fromSystemError(error, 'measure the space at', folder).message, {
      cause: error,
    });
  }
}

export function isOffRootDisk(pool: string, rootDevice = statSync('/').dev): boolean {
  try {
    return statSync(pool).dev !== rootDevice;
  } catch {
    return false;
  }
}

export function notMounted(pool: string): FerryError {
  return new FerryError(
    'mount',
    `the pool ${pool} is not mounted, and ferry does not write to the root disk in its place`,
  );
}

/** Says whether a destination folder may be written to: its pool is mounted, and it is above its reserve. */
export class FreeSpaceGuard {
  readonly pool: string | undefined;
  readonly #folder: string;
  readonly #reserve: Reserve;
  readonly #rootDevice = statSync('/').dev;
  #measured = { spareBytes: 0, spareInodes: 0, atMs: -Infinity };
  #spentBytes = 0;
  /** What files that this thread has begun are yet to write. */
  #promisedBytes = 0;

  constructor(folder: string, { paths, reserve }: Pools) {
    const spellings = paths.length === 0 ? [] : [folder, `${realPathSoFar(folder)}/`];
    const holders = paths.filter((pool) => spellings.some((spelling) => spelling.startsWith(pool)));
    this.pool = holders.sort().at(-1);
    this.#folder = folder;
    this.#reserve = reserve;
  }

  /** As a message names it. */
  get name(): string {
    return this.pool === undefined ? `the folder ${this.#folder}` : `the pool ${this.pool}`;
  }

  requireMounted(): void {
    if (this.pool !== undefined && !isOffRootDisk(this.pool, this.#rootDevice)) throw notMounted(this.pool);
  }

  fits(bytes: number): boolean {
    const wantedBytes = bytes + this.#promisedBytes;
    return this.#spareBytes(wantedBytes) >= wantedBytes && this.#measured.spareInodes > 0;
  }

  /** A negative number takes a promise back. */
  promise(bytes: number): void {
    this.#promisedBytes += bytes;
  }

  /** Throws if the write would go into the reserve. */
  spend(bytes: number): void {
    if (this.#spareBytes(bytes) < bytes) throw new FerryError('full', this.shortage(bytes));
    this.#spentBytes += bytes;
  }

  /** Why so many bytes do not fit. */
  shortage(wantedBytes: number): string {
    const { spareBytes, spareInodes } = this.#measured;
    if (spareInodes <= 0) return `${this.name} is full: it has no inodes left`;
    const reserve = formatBytes(reservedBytes(this.#reserve, spaceAt(this.#folder)));
    const room = spareBytes > 0 ? `has no room for ${formatBytes(wantedBytes)} above` : 'is down to';
    return `${this.name} is full: it ${room} its reserve of ${reserve}`;
  }

  #spareBytes(wantedBytes: number): number {
    const { spareBytes, atMs } = this.#measured;
    if (performance.now() - atMs > FRESH_MS || this.#spentBytes + wantedBytes > spareBytes * TRUSTED_SHARE) {
      const space = spaceAt(this.#folder);
      this.#measured = {
        spareBytes: space.freeBytes - reservedBytes(this.#reserve, space),
        spareInodes: space.freeInodes - RESERVED_INODES,
        atMs: performance.now(),
      };
      this.#spentBytes = 0;
    }
    return this.#measured.spareBytes - this.#spentBytes;
  }
}
