import { existsSync, statfsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { FerryError } from '../../model/ferry-error.ts';
import { reservedBytes, type Pools, type Reserve, type Space } from '../../model/pools.ts';
import { formatBytes } from '../../model/units.ts';
import { realPathSoFar } from '../local/reach.ts';
import { fromSystemError } from '../local/system-errors.ts';

/** Other threads and programs write too, so a measurement counts only briefly, and for a part of what it found. */
const FRESH_MS = 200;
const TRUSTED_SHARE = 1 / 16;

/** The space on the file system that holds a folder, or would if it were made. */
export function spaceAt(folder: string): Space {
  if (!existsSync(folder)) return spaceAt(dirname(folder));
  try {
    const { bavail, blocks, bsize } = statfsSync(folder);
    return { freeBytes: bavail * bsize, totalBytes: blocks * bsize };
  } catch (error) {
    throw new FerryError('unavailable', fromSystemError(error, 'measure the space at', folder).message, {
      cause: error,
    });
  }
}

export function isMounted(pool: string, rootDevice = statSync('/').dev): boolean {
  try {
    return statSync(pool).dev !== rootDevice;
  } catch {
    return false;
  }
}

/** Says whether a destination folder may be written to: its pool is mounted, and it is above its reserve. */
export class Room {
  readonly pool: string | undefined;
  readonly #folder: string;
  readonly #reserve: Reserve;
  readonly #rootDevice = statSync('/').dev;
  #measured = { spareBytes: 0, atMs: -Infinity };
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

  requireMounted(): void {
    if (this.pool === undefined || isMounted(this.pool, this.#rootDevice)) return;
    throw new FerryError(
      'pool',
      `the pool ${this.pool} is not mounted, and ferry does not write to the root disk in its place`,
    );
  }

  fits(bytes: number): boolean {
    return this.#spareBytes(bytes + this.#promisedBytes) >= bytes + this.#promisedBytes;
  }

  /** A negative number takes a promise back. */
  promise(bytes: number): void {
    this.#promisedBytes += bytes;
  }

  /** Throws if the write would go into the reserve. */
  spend(bytes: number): void {
    if (this.#spareBytes(bytes) < bytes) throw this.shortage(bytes);
    this.#spentBytes += bytes;
  }

  shortage(wantedBytes: number): FerryError {
    const reserve = formatBytes(reservedBytes(this.#reserve, spaceAt(this.#folder)));
    const what = this.pool === undefined ? `the folder ${this.#folder}` : `the pool ${this.pool}`;
    const remedy = 'free some space, or add a destOverflowPrefix with update';
    const room =
      wantedBytes > this.#measured.spareBytes && this.#measured.spareBytes > 0
        ? 'has no room for the next file above'
        : 'is down to';
    return new FerryError('full', `${what} is full: it ${room} its reserve of ${reserve}; ${remedy}`);
  }

  #spareBytes(wantedBytes: number): number {
    const { spareBytes, atMs } = this.#measured;
    if (performance.now() - atMs > FRESH_MS || this.#spentBytes + wantedBytes > spareBytes * TRUSTED_SHARE) {
      const space = spaceAt(this.#folder);
      this.#measured = { spareBytes: space.freeBytes - reservedBytes(this.#reserve, space), atMs: performance.now() };
      this.#spentBytes = 0;
    }
    return this.#measured.spareBytes - this.#spentBytes;
  }
}
