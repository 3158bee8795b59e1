import { existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { jobCommand, commandLine, shellWord } from '../../model/command-line.ts';
import { FerryError } from '../../model/ferry-error.ts';
import { RESERVED_INODES, reservedBytes, type Pools, type Reserve, type DiskSpace } from '../../model/pools.ts';
import { formatBytes } from '../../model/units.ts';
import { statvfs } from '../../system/statvfs.ts';
import { fromSystemError } from '../fs/local/system-errors.ts';
import { realPathSoFar } from '../fs/local/volumes.ts';
import { measureTrash, type TrashSize } from './trash-size.ts';

/** Other threads and programs write too, so a measurement is trusted only briefly, and only for a part of the space. */
const MAX_MEASUREMENT_AGE_MS = 200;
const TRUSTED_FRACTION = 1 / 16;
const MAX_TRASH_AGE_MS = 60_000;

export const FREE_SPACE_REMEDY = `free some space, or add a folder with ${jobCommand('update', '--set destOverflowPrefix=FOLDER')}`;

/** Measures the file system that holds a folder, or that would hold it if it were made. */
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

export function notMountedError(pool: string): FerryError {
  return new FerryError(
    'mount',
    `the pool ${pool} is not mounted, and ferry does not write to the root disk in its place`,
  );
}

/** Says whether a destination folder may be written to: its pool is mounted, and it is above its reserve. */
export class FreeSpaceGuard {
  /** The path of the innermost pool that holds the folder. */
  readonly pool: string | undefined;
  readonly #folder: string;
  readonly #reserve: Reserve;
  readonly #rootDevice = statSync('/').dev;
  #measured = { spareBytes: 0, spareInodes: 0, timeMs: -Infinity };
  #trash: { size?: TrashSize; timeMs: number } = { timeMs: -Infinity };
  /** How much this thread has written since the measurement. */
  #consumedBytes = 0;
  /** How many files this thread has asked about since the measurement. Each may have taken an inode. */
  #consumedInodes = 0;
  /** How much the files that this thread has begun have yet to write. */
  #pendingBytes = 0;

  constructor(folder: string, { paths, reserve }: Pools) {
    const spellings = paths.length === 0 ? [] : [folder, `${realPathSoFar(folder)}/`];
    const holders = paths.filter((pool) => spellings.some((spelling) => spelling.startsWith(pool)));
    this.pool = holders.sort().at(-1);
    this.#folder = folder;
    this.#reserve = reserve;
  }

  /** The pool or the folder, as a message names it. */
  get name(): string {
    return this.pool === undefined ? `the folder ${this.#folder}` : `the pool ${this.pool}`;
  }

  requireMounted(): void {
    if (this.pool !== undefined && !isOffRootDisk(this.pool, this.#rootDevice)) throw notMountedError(this.pool);
  }

  /** The free space above the reserve. */
  get spareBytes(): number {
    return this.#spareBytes(0);
  }

  fits(bytes: number): boolean {
    const wantedBytes = bytes + this.#pendingBytes;
    this.#consumedInodes += 1;
    return this.#spareBytes(wantedBytes) >= wantedBytes && this.#measured.spareInodes > 0;
  }

  /** Sets space aside for bytes that are yet to be written. A negative number frees that space. */
  addPending(bytes: number): void {
    this.#pendingBytes += bytes;
  }

  /** Counts a write that is about to be made. Throws `full` if it would go into the reserve. */
  consume(bytes: number): void {
    if (this.#spareBytes(bytes) < bytes) throw new FerryError('full', this.describeShortage(bytes));
    this.#consumedBytes += bytes;
  }

  /** Says why this many bytes do not fit. */
  describeShortage(wantedBytes: number): string {
    const { spareBytes, spareInodes } = this.#measured;
    if (spareInodes <= 0) return `${this.name} is full: it has no inodes left${this.describeTrash()}`;
    const reserve = formatBytes(reservedBytes(this.#reserve, spaceAt(this.#folder)));
    const state = spareBytes > 0 ? `has no room for ${formatBytes(wantedBytes)} above` : 'is down to';
    return `${this.name} is full: it ${state} its reserve of ${reserve}${this.describeTrash()}`;
  }

  /** Returns a clause that says what emptying the folder's trash would free, or nothing if that is empty. */
  describeTrash(): string {
    if (performance.now() - this.#trash.timeMs > MAX_TRASH_AGE_MS)
      this.#trash = { size: measureTrash(this.#folder), timeMs: performance.now() };
    const { files = 0, bytes = 0, isPartial } = this.#trash.size ?? {};
    if (files === 0) return '';
    return `, and ${commandLine(`trash ${shellWord(this.#folder)} --empty`)} would free ${isPartial ? 'at least ' : ''}${formatBytes(bytes)}`;
  }

  /** Returns the space above the reserve. It measures again if the last measurement can no longer be trusted. */
  #spareBytes(wantedBytes: number): number {
    const { spareBytes, spareInodes, timeMs } = this.#measured;
    if (
      performance.now() - timeMs > MAX_MEASUREMENT_AGE_MS ||
      this.#consumedBytes + wantedBytes > spareBytes * TRUSTED_FRACTION ||
      this.#consumedInodes > spareInodes * TRUSTED_FRACTION
    ) {
      const space = spaceAt(this.#folder);
      this.#measured = {
        spareBytes: space.freeBytes - reservedBytes(this.#reserve, space),
        spareInodes: space.freeInodes - RESERVED_INODES,
        timeMs: performance.now(),
      };
      this.#consumedBytes = 0;
      this.#consumedInodes = 0;
    }
    return this.#measured.spareBytes - this.#consumedBytes;
  }
}
