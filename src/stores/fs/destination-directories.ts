import { FerryError, hasKind, isStoreWide } from '../../model/ferry-error.ts';
import type { Metadata, TargetMetadata } from '../../model/metadata.ts';
import { GROUP_AND_OTHERS } from '../../model/permissions.ts';
import { isSafePath, parentOf, Prefix, ROOT, type RelativePath } from '../../model/relative-path.ts';
import type { StoreProfile } from '../../model/store-profile.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import { storeError } from '../net/errors.ts';
import { NOT_PLAIN } from '../temporary-name.ts';
import type { CreateOptions, FileStatus, FileSystem, ModeChooser } from './file-system.ts';
import { NameCollisionGuard } from './name-collisions.ts';
import { FolderOperations, type FileOperation } from './operation.ts';

const MAX_CACHED_DIRECTORIES = 10_000;
const OWNER_WRITE_AND_SEARCH = 0o300;
/**
 * The time that marks a directory which ferry has made ahead of its files. Its first file changes that time. Only such a
 * directory may give way to a staging directory: one that someone else has made may have a quota or an encryption policy.
 */
const UNUSED_TIME_US = 315_532_802_000_000;
/** Stands in the cache for a directory that is known to exist. */
const EXISTS = Promise.resolve();

/** Makes the directories of a destination, looks names up and writes in them, and sets their metadata. */
export class DestinationDirectories {
  /** Present where the file system takes several spellings for one name. */
  readonly collisions: NameCollisionGuard | undefined;
  readonly allowsStaging: boolean;
  readonly #fileSystem: FileSystem;
  readonly #operations: FolderOperations;
  readonly #ownsTop: boolean;
  readonly #keepsModes: boolean;
  /** The directories that are being made, or that are real directories with no symbolic link above them. */
  readonly #cache = new Map<RelativePath, Promise<void>>();
  readonly #madePrivate = new Set<RelativePath>();

  constructor(fileSystem: FileSystem, prefix: string, profile: StoreProfile, keepsModes: boolean) {
    this.#fileSystem = fileSystem;
    this.#operations = new FolderOperations(prefix);
    this.#ownsTop = profile.ownsTop === true;
    this.#keepsModes = keepsModes;
    this.allowsStaging = fileSystem.writeWhole !== undefined && !profile.foldsNames;
    if (profile.foldsNames) this.collisions = new NameCollisionGuard(new Prefix(prefix), (path) => this.#namesIn(path));
  }

  clearCache(): void {
    this.#cache.clear();
    this.#madePrivate.clear();
    this.#fileSystem.clearDirectoryCache?.();
  }

  /** After an error that a removed or replaced directory may have caused, the next attempt looks for it again. */
  clearCacheAfter(error: unknown): void {
    if (hasKind(error, 'not-found', 'conflict')) this.clearCache();
  }

  /** Throws for a path that no file system can hold as it is, such as a bucket's key with `..` in it. */
  requirePlain(path: RelativePath): void {
    if (!isSafePath(path)) throw storeError('invalid-name', NOT_PLAIN, this.#operations.on('write', path));
  }

  /**
   * Makes a directory and those above it. It never makes the job's folder: if that is missing, its mount may be. Unless it
   * `isLikelyNew`, the directory is first looked up where that costs less than a call that fails.
   */
  make(path: RelativePath, signal: AbortSignal, isLikelyNew = false): Promise<void> {
    const cached = path === ROOT ? EXISTS : this.#cache.get(path);
    if (cached === EXISTS) return cached;
    if (cached !== undefined) {
      return cached.catch((error: unknown) => {
        if (error instanceof FerryError) throw error;
        // The task that was making the directory has been aborted, which is no reason for this one to fail.
        return this.#makeUncached(path, signal, isLikelyNew);
      });
    }
    if (this.#cache.size >= MAX_CACHED_DIRECTORIES) this.#cache.clear();
    const making = this.#makeUncached(path, signal, isLikelyNew);
    this.#cache.set(path, making);
    making.then(
      () => {
        if (this.#cache.get(path) === making) this.#cache.set(path, EXISTS);
      },
      () => this.#cache.delete(path),
    );
    return making;
  }

  /** Whether the directory is missing, or has been made ahead of its files and has had none yet. */
  async isUnused(path: RelativePath, signal: AbortSignal): Promise<boolean> {
    const status = await this.stat(path, signal);
    return status === undefined || (status.kind === 'directory' && status.mtimeUs === UNUSED_TIME_US);
  }

  /**
   * Throws `conflict` for a file that lies behind a symbolic link or has another spelling: it is not this path's copy.
   */
  async stat(path: RelativePath, signal: AbortSignal): Promise<FileStatus | undefined> {
    if (path !== ROOT && !isSafePath(path)) return undefined;
    const status = await this.#fileSystem.stat(this.#operations.on('look up', path), signal);
    if (status === undefined || path === ROOT) return status;
    if (this.collisions !== undefined || !this.#fileSystem.guarantees?.statRefusesLinks) {
      await this.make(parentOf(path), signal);
      await this.collisions?.requireExactSpelling(path);
    }
    return status;
  }

  /**
   * Runs `write`, which changes the names in a directory. An earlier run may have made the directory read-only. It is
   * then made writable and `write` runs again. The end of this run restores the mode.
   */
  async writeIn<Result>(directory: RelativePath, signal: AbortSignal, write: () => Promise<Result>): Promise<Result> {
    try {
      return await write();
    } catch (error) {
      this.clearCacheAfter(error);
      if (!hasKind(error, 'denied') || !(await this.#makeWritable(directory, signal))) throw error;
      return write();
    }
  }

  async setMetadata(
    path: RelativePath,
    mtimeUs: number,
    signal: AbortSignal,
    metadata?: TargetMetadata,
  ): Promise<Metadata[]> {
    if (!this.#belongsToJob(path)) return [];
    await this.make(path, signal);
    try {
      const operation = this.#operations.on('set the time of', path);
      const resulting = await this.#fileSystem.setDirectoryMetadata(operation, mtimeUs, metadata, signal);
      return resulting === undefined ? [] : [resulting];
    } catch (error) {
      this.clearCache();
      throw error;
    }
  }

  async restrict(
    path: RelativePath,
    excessOf: (current: Metadata) => Promise<number>,
    signal: AbortSignal,
  ): Promise<void> {
    if (!this.#belongsToJob(path)) return;
    const narrow: ModeChooser = async (current) => {
      if ((current.mode & GROUP_AND_OTHERS) === 0) return undefined;
      // Making the parent proves that no symbolic link leads to the directory.
      if (!this.#fileSystem.guarantees?.statRefusesLinks) await this.make(parentOf(path), signal);
      const excess = await excessOf(current);
      return excess === 0 ? undefined : current.mode & ~excess;
    };
    await this.#fileSystem.changeDirectoryMode?.(this.#operations.on('narrow the mode of', path), narrow, signal);
  }

  /** Takes all rights from the group and from others, in each directory from `top` down to `path`. */
  async makePrivate(top: RelativePath, path: RelativePath, signal: AbortSignal): Promise<void> {
    if (this.#madePrivate.has(path)) return;
    if (path.length > top.length) await this.makePrivate(top, parentOf(path), signal);
    await this.restrict(path, async ({ mode }) => mode & GROUP_AND_OTHERS, signal);
    if (this.#madePrivate.size >= MAX_CACHED_DIRECTORIES) this.#madePrivate.clear();
    this.#madePrivate.add(path);
  }

  #belongsToJob(path: RelativePath): boolean {
    return path !== ROOT || this.#ownsTop;
  }

  /** Returns whether a write is worth repeating. It is also if another task has just made the directory writable. */
  async #makeWritable(path: RelativePath, signal: AbortSignal): Promise<boolean> {
    // A source without modes of its own gives a folder to the job only if it has a manifest, which has them.
    const setsModes = this.#keepsModes || this.#ownsTop;
    if (!setsModes || !this.#belongsToJob(path) || !this.#fileSystem.changeDirectoryMode) return false;
    const allowWrites: ModeChooser = async ({ mode }) => {
      if ((mode & OWNER_WRITE_AND_SEARCH) === OWNER_WRITE_AND_SEARCH) return undefined;
      // Making the parent proves that no symbolic link leads to the directory.
      if (path !== ROOT && !this.#fileSystem.guarantees?.statRefusesLinks) await this.make(parentOf(path), signal);
      return mode | OWNER_WRITE_AND_SEARCH;
    };
    try {
      await this.#fileSystem.changeDirectoryMode(this.#operations.on('unlock', path), allowWrites, signal);
      return true;
    } catch (error) {
      if (isStoreWide(error)) throw error;
      return false;
    }
  }

  async #makeUncached(path: RelativePath, signal: AbortSignal, isLikelyNew: boolean): Promise<void> {
    this.requirePlain(path);
    await this.make(parentOf(path), signal);
    const operation = this.#operations.on('make the directory', path);
    const looksFirst = !isLikelyNew && this.#fileSystem.guarantees?.hasCheapLookups;
    // Making the directory reports an error of the lookup, or gets past it by unlocking the parent.
    const found = looksFirst ? await this.#fileSystem.stat(operation, signal).catch(() => undefined) : undefined;
    const isNew =
      found?.kind !== 'directory' &&
      (await this.writeIn(parentOf(path), signal, () =>
        makeDirectoryIfAbsent(this.#fileSystem, operation, { isPrivate: this.#keepsModes }, signal),
      ));
    if (isNew) this.collisions?.noteCreated(path);
    else await this.collisions?.requireExactSpelling(path);
    if (isNew && isLikelyNew && this.allowsStaging)
      await this.#fileSystem.setDirectoryMetadata(operation, UNUSED_TIME_US, undefined, signal);
  }

  async #namesIn(path: RelativePath): Promise<string[]> {
    const operation = this.#operations.on('list', path);
    try {
      if (this.#fileSystem.listNames !== undefined) return await this.#fileSystem.listNames(operation);
      const names: string[] = [];
      // Several tasks share one listing, so the signal of none of them may abort it.
      for await (const { entries } of this.#fileSystem.list(operation, undefined, NEVER_ABORTED)) {
        for (const { name } of entries) names.push(name);
      }
      return names;
    } catch (error) {
      this.clearCacheAfter(error);
      throw error;
    }
  }
}

/** Returns false if the directory was there already. Throws `conflict` if something else has its name. */
export async function makeDirectoryIfAbsent(
  fileSystem: FileSystem,
  operation: FileOperation,
  options: CreateOptions,
  signal: AbortSignal,
): Promise<boolean> {
  try {
    await fileSystem.makeDirectory(operation, options, signal);
    return true;
  } catch (error) {
    const kind = (await fileSystem.stat(operation, signal))?.kind;
    if (kind === undefined) throw error;
    if (kind === 'directory') return false;
    const obstacle = kind === 'symlink' ? 'a symbolic link, which ferry does not write through,' : 'a file';
    throw storeError('conflict', `${obstacle} has the same name`, operation);
  }
}
