// Opens the paths below a job's folder without following a symbolic link on the way. Each directory is opened from its
// parent. A file is then named as `/proc/self/fd/DIRECTORY/NAME`, which does for Node what `openat` does for C.

import { closeSync, constants, type PathLike } from 'node:fs';
import { nameOf, parentOf, Prefix, ROOT, type RelativePath } from '../../../model/relative-path.ts';
import type { FileCalls } from './file-calls.ts';

/**
 * This flag gives a descriptor that only marks a location, and needs no read permission. Node has no constant for it.
 */
const O_PATH = 0o10000000;
const MAX_CACHED_HANDLES = 256;
/** A handle follows its directory through a rename, and keeps its volume from being unmounted, so none is kept long. */
const MAX_AGE_MS = 1000;

/** An open directory. */
export class Directory {
  readonly fd: number;
  readonly device: bigint;
  /** Whether a new file in this directory inherits an ACL. The first caller that needs to know fills it in. */
  passesAclOn: Promise<boolean> | undefined;
  readonly #prefix: Prefix;

  constructor(fd: number, device: bigint) {
    this.fd = fd;
    this.device = device;
    this.#prefix = new Prefix(`/proc/self/fd/${fd}/`);
  }

  /** A path to the directory itself, for system calls that follow symbolic links. */
  get path(): string {
    return `/proc/self/fd/${this.fd}`;
  }

  /** Returns a path to an entry of this directory. It is valid while the directory is in use. */
  pathTo(path: RelativePath): PathLike {
    return this.#prefix.resolveFast(nameOf(path));
  }
}

export interface CachedDirectory {
  readonly directory: Promise<Directory>;
  userCount: number;
  isEvicted: boolean;
}

/** Called for each directory as it is opened. Throws if the directory is not on the volume where it belongs. */
export type VolumeGuard = (path: RelativePath, device: bigint, parentDevice: bigint | undefined) => void;

/** A cache of open directories. A directory is closed once it has been evicted and nobody uses it. */
export class DirectoryHandles {
  readonly #folder: string;
  readonly #calls: FileCalls;
  readonly #subdirectoryFlags: number;
  readonly #guard: VolumeGuard;
  readonly #cache = new Map<RelativePath, CachedDirectory>();
  #timer: NodeJS.Timeout | undefined;

  constructor(folder: string, calls: FileCalls, followsLinks: boolean, guard: VolumeGuard) {
    this.#folder = folder;
    this.#calls = calls;
    this.#subdirectoryFlags = O_PATH | constants.O_DIRECTORY | (followsLinks ? 0 : constants.O_NOFOLLOW);
    this.#guard = guard;
  }

  /** Throws ENOTDIR if the path, or one above it, is a symbolic link or a file. */
  async use<Result>(path: RelativePath, work: (directory: Directory) => Result | Promise<Result>): Promise<Result> {
    const cached = this.acquire(path);
    try {
      return await work(await cached.directory);
    } finally {
      this.release(cached);
    }
  }

  acquire(path: RelativePath): CachedDirectory {
    const cached = this.#cache.get(path) ?? this.#add(path);
    cached.userCount += 1;
    return cached;
  }

  release(cached: CachedDirectory): void {
    cached.userCount -= 1;
    closeIfUnused(cached);
  }

  /** After this, the next use of any directory opens it again by its path. */
  clear(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const path of this.#cache.keys()) this.#evict(path);
  }

  #add(path: RelativePath): CachedDirectory {
    const directory =
      path === ROOT
        ? this.#openDirectory(path, undefined)
        : this.use(parentOf(path), (parent) => this.#openDirectory(path, parent));
    const cached = { directory, userCount: 0, isEvicted: false };
    directory.catch(() => {
      if (this.#cache.get(path) === cached) this.#evict(path);
    });
    if (this.#cache.size >= MAX_CACHED_HANDLES) this.#evict(this.#cache.keys().next().value as RelativePath);
    this.#cache.set(path, cached);
    this.#timer ??= setTimeout(() => this.clear(), MAX_AGE_MS).unref();
    return cached;
  }

  async #openDirectory(path: RelativePath, parent: Directory | undefined): Promise<Directory> {
    const fd = await (parent === undefined
      ? this.#calls.open(this.#folder, O_PATH | constants.O_DIRECTORY)
      : this.#calls.open(parent.pathTo(path), this.#subdirectoryFlags));
    try {
      const { dev } = await this.#calls.fstat(fd);
      this.#guard(path, dev, parent?.device);
      return new Directory(fd, dev);
    } catch (error) {
      closeSync(fd);
      throw error;
    }
  }

  #evict(path: RelativePath): void {
    const cached = this.#cache.get(path) as CachedDirectory;
    this.#cache.delete(path);
    cached.isEvicted = true;
    closeIfUnused(cached);
  }
}

function closeIfUnused({ directory, userCount, isEvicted }: CachedDirectory): void {
  if (isEvicted && userCount === 0) directory.then(({ fd }) => closeSync(fd)).catch(() => {});
}
