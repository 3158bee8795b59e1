import { constants, statSync } from 'node:fs';
import { codeOf } from '../../../model/ferry-error.ts';
import { ROOT, withAncestors, type RelativePath } from '../../../model/relative-path.ts';
import { forEachConcurrently } from '../../../util/concurrency.ts';
import { DiskSync } from './disk-sync.ts';
import { fsync } from './file-calls.ts';
import type { Folder } from './folder.ts';
import { fromSystemError, isAbsence } from './system-errors.ts';

const FSYNC_LANES = 32;
/** Fewer than this are synced one by one, and so need not wait for whatever else is being written to the disk. */
const WHOLE_DISK_FROM = 32;
const OPEN_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

/** Brings groups of files and names to stable storage, in the cheapest way that the file system makes safe. */
export class Durability {
  readonly #folder: Folder;
  #hasStarted = false;
  #disk: DiskSync | undefined;
  #device: bigint | undefined;
  #spansDevices = false;

  constructor(folder: Folder) {
    this.#folder = folder;
  }

  /** Must be called before the first write. */
  start(): void {
    if (this.#hasStarted || !this.#folder.isLocalDisk) return;
    this.#hasStarted = true;
    try {
      this.#device = statSync(this.#folder.path, { bigint: true }).dev;
      this.#disk = new DiskSync(this.#folder.path);
    } catch {
      // Each file is then synced by itself, which is as safe. If the folder is gone, the first write says so.
    }
  }

  /** A disk's sync does not cover another that is mounted inside the destination. */
  noteDevice(device: bigint): void {
    if (device !== this.#device) this.#spansDevices = true;
  }

  async syncFiles(paths: readonly RelativePath[]): Promise<void> {
    // On a mount, each file was synced before it was closed.
    if (this.#folder.isLocalDisk) await this.#sync(paths, 0);
  }

  syncDirectories(directories: Iterable<RelativePath>): Promise<void> {
    return this.#sync(withAncestors(directories), constants.O_DIRECTORY);
  }

  close(): void {
    this.#disk?.close();
  }

  async #sync(paths: readonly RelativePath[], flags: number): Promise<void> {
    if (paths.length >= WHOLE_DISK_FROM && this.#disk !== undefined && !this.#spansDevices && DiskSync.reportsErrors)
      return this.#syncDisk(this.#disk);
    return forEachConcurrently(paths, Math.min(paths.length, FSYNC_LANES), (path) => this.#syncOne(path, flags));
  }

  async #syncDisk(disk: DiskSync): Promise<void> {
    try {
      await disk.sync();
    } catch (error) {
      throw fromSystemError(error, 'sync', this.#folder.prefix.resolve(ROOT));
    }
  }

  async #syncOne(path: RelativePath, flags: number): Promise<void> {
    const { calls, prefix } = this.#folder;
    try {
      const fd = await this.#folder.at(path, (reach) => calls.open(reach, OPEN_FLAGS | flags));
      try {
        await fsync(fd);
      } finally {
        await calls.close(fd);
      }
    } catch (error) {
      // Some mounts cannot sync a directory: their server makes each change to it durable before it answers.
      if (flags === constants.O_DIRECTORY && codeOf(error) === 'EINVAL') return;
      // A temporary that was removed has nothing to sync. Renaming it will fail, and it is then copied again.
      if (flags !== constants.O_DIRECTORY && isAbsence(error)) return;
      // Its mode may keep even its owner from opening it.
      if (codeOf(error) === 'EACCES' && this.#disk !== undefined && !this.#spansDevices)
        return this.#syncDisk(this.#disk);
      throw fromSystemError(error, 'sync', prefix.resolve(path));
    }
  }
}
