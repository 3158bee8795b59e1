// Reaches a path below a job's folder without following a link on the way. Each directory is opened from its parent,
// and calls name a file as `/proc/self/fd/DIRECTORY/NAME`, which does for Node what `openat` does for C.

import { closeSync, constants, type PathLike } from 'node:fs';
import { nameOf, parentOf, Prefix, ROOT, type RelativePath } from '../../../model/relative-path.ts';
import type { FileCalls } from './file-calls.ts';

/** Opens a name without opening what it names, so it needs no right to read. Node has no constant for it. */
const O_PATH = 0o10000000;
const MAX_OPEN = 256;
/** A handle follows its directory through a rename, and keeps its volume from being unmounted, so none is kept long. */
const MAX_AGE_MS = 1000;

export class Directory {
  readonly fd: number;
  readonly device: bigint;
  /** Whether what is made in it inherits an ACL. Whoever needs to know first finds out. */
  passesAclOn: Promise<boolean> | undefined;
  readonly #prefix: Prefix;

  constructor(fd: number, device: bigint) {
    this.fd = fd;
    this.device = device;
    this.#prefix = new Prefix(`/proc/self/fd/${fd}/`);
  }

  /** The directory itself, for calls that follow links. */
  get path(): string {
    return `/proc/self/fd/${this.fd}`;
  }

  /** The way to a path whose parent this is. It is valid while the directory is in use. */
  pathTo(path: RelativePath): PathLike {
    return this.#prefix.resolveFast(nameOf(path));
  }
}

export interface DirectoryLease {
  readonly directory: Promise<Directory>;
  users: number;
  isRetired: boolean;
}

/** Hears of each directory as it is opened, and throws if it is not on the volume where it belongs. */
export type VolumeGuard = (path: RelativePath, device: bigint, parentDevice: bigint | undefined) => void;

export class DirectoryHandles {
  readonly #top: string;
  readonly #calls: FileCalls;
  readonly #flagsBelow: number;
  readonly #guard: VolumeGuard;
  readonly #open = new Map<RelativePath, DirectoryLease>();
  #timer: NodeJS.Timeout | undefined;

  constructor(top: string, calls: FileCalls, followsLinks: boolean, guard: VolumeGuard) {
    this.#top = top;
    this.#calls = calls;
    this.#flagsBelow = O_PATH | constants.O_DIRECTORY | (followsLinks ? 0 : constants.O_NOFOLLOW);
    this.#guard = guard;
  }

  /** Throws ENOTDIR if a link or a file stands where a directory should. */
  async use<Result>(path: RelativePath, work: (directory: Directory) => Result | Promise<Result>): Promise<Result> {
    const lease = this.acquire(path);
    try {
      return await work(await lease.directory);
    } finally {
      this.release(lease);
    }
  }

  acquire(path: RelativePath): DirectoryLease {
    const lease = this.#open.get(path) ?? this.#add(path);
    lease.users += 1;
    return lease;
  }

  release(lease: DirectoryLease): void {
    lease.users -= 1;
    closeIfDone(lease);
  }

  /** The next use of any directory finds it anew by its path. */
  clear(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const path of this.#open.keys()) this.#forget(path);
  }

  #add(path: RelativePath): DirectoryLease {
    const directory =
      path === ROOT
        ? this.#openOne(path, undefined)
        : this.use(parentOf(path), (parent) => this.#openOne(path, parent));
    const lease = { directory, users: 0, isRetired: false };
    directory.catch(() => this.#open.get(path) === lease && this.#forget(path));
    if (this.#open.size >= MAX_OPEN) this.#forget(this.#open.keys().next().value as RelativePath);
    this.#open.set(path, lease);
    this.#timer ??= setTimeout(() => this.clear(), MAX_AGE_MS).unref();
    return lease;
  }

  async #openOne(path: RelativePath, parent: Directory | undefined): Promise<Directory> {
    const fd = await (parent === undefined
      ? this.#calls.open(this.#top, O_PATH | constants.O_DIRECTORY)
      : this.#calls.open(parent.pathTo(path), this.#flagsBelow));
    try {
      const { dev } = await this.#calls.fstat(fd);
      this.#guard(path, dev, parent?.device);
      return new Directory(fd, dev);
    } catch (error) {
      closeSync(fd);
      throw error;
    }
  }

  #forget(path: RelativePath): void {
    const lease = this.#open.get(path) as DirectoryLease;
    this.#open.delete(path);
    lease.isRetired = true;
    closeIfDone(lease);
  }
}

function closeIfDone({ directory, users, isRetired }: DirectoryLease): void {
  if (isRetired && users === 0) directory.then(({ fd }) => closeSync(fd)).catch(() => {});
}
