import { constants, type PathLike } from 'node:fs';
import { codeOf, type FerryError, type Side } from '../../../model/ferry-error.ts';
import type { LocalLocation } from '../../../model/location.ts';
import type { ExtendedMetadata, Metadata } from '../../../model/metadata.ts';
import { childOf, nameOf, parentOf, ROOT, type RelativePath } from '../../../model/relative-path.ts';
import type { StoreProfile } from '../../../model/store-profile.ts';
import type { FileStats } from '../../../system/directory-calls.ts';
import { forEachConcurrently } from '../../../util/concurrency.ts';
import { EventLoopYielder } from '../../../util/event-loop-yielder.ts';
import type { SourceFile } from '../../contract/source.ts';
import { storeError } from '../../net/errors.ts';
import type {
  DirectoryEntry,
  DirectoryPage,
  FileStatus,
  FileSystemCapabilities,
  ReadableFileSystem,
  ReadOptions,
  StatOptions,
} from '../file-system.ts';
import { notPlainFileError, type FileOperation } from '../operation.ts';
import { allocatedBytesOf, kindOf, metadataOf, signatureOf, statusOf } from './attributes.ts';
import type { Directory } from './directory-handles.ts';
import { pagesOfNames, type ListedName } from './directory-names.ts';
import { LocalFolder } from './folder.ts';
import { LinkFollower } from './links.ts';
import { LocalFile, readWhole } from './local-file.ts';
import { LocalExtendedMetadata } from './metadata.ts';
import { listMostlySorted, listUnsorted, type DirectoryReader } from './sorted-listing.ts';
import { isNotFound, operationError } from './system-errors.ts';

const MOUNT_PART_CONCURRENCY = 4;

/** A pipe may have taken the file's name since the scan. `O_NONBLOCK` keeps `open` from waiting for its writer. */
const READ_FLAGS = constants.O_RDONLY | constants.O_NONBLOCK;

export interface LocalReadOptions extends ReadOptions {
  /** Symbolic links are followed, but none that leads into one of these folders. */
  readonly followLinksExceptInto?: readonly string[];
}

/** Reads a folder of this machine, on a local disk or on a mount. */
export class LocalReadableFileSystem implements ReadableFileSystem {
  readonly capabilities: FileSystemCapabilities;
  readonly readWhole: ReadableFileSystem['readWhole'];
  protected readonly folder: LocalFolder;
  readonly #links: LinkFollower | undefined;
  readonly #readFlags: number;
  readonly #yielder = new EventLoopYielder();
  /** A source's change times show each change of its metadata. Those of copies do so only on a local disk. */
  readonly #listsMetadata: boolean;
  readonly #listsOwners: boolean;

  constructor(side: Side, location: LocalLocation, profile: StoreProfile, options: LocalReadOptions = {}) {
    const { followLinksExceptInto, showsMetadata = false } = options;
    this.#listsMetadata = showsMetadata && side === 'destination';
    this.#listsOwners = options.showsOwners === true;
    this.folder = new LocalFolder(side, location, profile, followLinksExceptInto !== undefined);
    this.#links = followLinksExceptInto && new LinkFollower(this.folder.prefix, followLinksExceptInto);
    const { concurrency, isLocalDisk } = this.folder;
    this.capabilities = { timePrecisionUs: 1, concurrency, partConcurrency: isLocalDisk ? 1 : MOUNT_PART_CONCURRENCY };
    this.#readFlags = this.#links === undefined ? READ_FLAGS | constants.O_NOFOLLOW : READ_FLAGS;
    if (isLocalDisk) {
      this.readWhole = (path, into) =>
        this.folder.directories
          .use(parentOf(path), ({ fd }) => readWhole(fd, nameOf(path), this.#readFlags, into))
          .catch(() => undefined);
    }
  }

  async check(): Promise<void> {
    this.folder.check();
  }

  async stat(operation: FileOperation, _signal: AbortSignal, options?: StatOptions): Promise<FileStatus | undefined> {
    const path = operation.relativePath;
    try {
      const stats = await this.#lstat(path);
      return options?.isExact ? await this.#exactStatusOf(path, stats) : statusOf(stats);
    } catch (error) {
      if (isNotFound(error)) return undefined;
      throw operationError(error, operation);
    }
  }

  async *list(
    operation: FileOperation,
    _cursor: string | undefined,
    signal: AbortSignal,
  ): AsyncGenerator<DirectoryPage> {
    const { calls, directories, isLocalDisk } = this.folder;
    const cached = directories.acquire(operation.relativePath);
    try {
      const directory = await cached.directory;
      const reader: DirectoryReader = {
        names: () => pagesOfNames(calls, directory, operation),
        lookUp: (names) => this.#statAll(operation.relativePath, directory, names),
      };
      // A mount's client caches the attributes that come with the names, but not for as long as sorting may take.
      for await (const entries of isLocalDisk ? listMostlySorted(reader) : listUnsorted(reader)) {
        // A server's replies to other listings would time out while a huge directory is read with blocking calls.
        if (this.#yielder.isDue) await this.#yielder.yieldNow();
        signal.throwIfAborted();
        yield { entries };
      }
    } catch (error) {
      signal.throwIfAborted();
      throw operationError(error, operation);
    } finally {
      directories.release(cached);
    }
  }

  async lookUp(operation: FileOperation): Promise<DirectoryEntry | undefined> {
    const path = operation.relativePath;
    try {
      const stats = await this.#followLink(path, await this.#lstat(path));
      return entryOf(nameOf(path), stats, this.#listsOwners ? metadataOf(stats) : undefined);
    } catch (error) {
      if (isNotFound(error)) return undefined;
      throw operationError(error, operation);
    }
  }

  async open(operation: FileOperation, signal: AbortSignal): Promise<SourceFile> {
    signal.throwIfAborted();
    const { calls } = this.folder;
    let fd: number | undefined;
    try {
      return await this.folder.withPath(operation.relativePath, async (safePath, parent) => {
        fd = await calls.open(safePath, this.#readFlags);
        const stats = await calls.fstat(fd);
        if (!stats.isFile()) throw notPlainFileError(operation);
        const extended = await new LocalExtendedMetadata(calls, fd, 'file', this.folder.aclKindIn(parent)).read();
        const file = new LocalFile(calls, operation, fd, stats, metadataOf(stats, extended));
        const allocatedBytes = allocatedBytesOf(stats);
        if (allocatedBytes !== undefined) await file.findHoles(allocatedBytes);
        return file;
      });
    } catch (error) {
      if (fd !== undefined) await calls.close(fd);
      throw readError(error, operation);
    }
  }

  async readLink(operation: FileOperation): Promise<Buffer> {
    try {
      return await this.folder.withPath(operation.relativePath, (safePath) => this.folder.calls.readlink(safePath));
    } catch (error) {
      throw readError(error, operation);
    }
  }

  close(): void {
    this.folder.close();
  }

  #lstat(path: RelativePath): Promise<FileStats> {
    const { directories, calls } = this.folder;
    // The folder itself has no name in a directory, and may be a symbolic link.
    return directories.use(parentOf(path), (parent) =>
      path === ROOT ? calls.fstat(parent.fd) : calls.lstatIn(parent, path),
    );
  }

  async #exactStatusOf(path: RelativePath, linkStats: FileStats): Promise<FileStatus> {
    const stats = await this.#followLink(path, linkStats);
    const extended = await (stats.isDirectory()
      ? this.folder.directories.use(path, (directory) => this.#readExtended(directory, `${directory.path}/.`, stats))
      : this.folder.withPath(path, (safePath, parent) => this.#readExtended(parent, safePath, stats)));
    return statusOf(stats, extended);
  }

  /** `directory` lies on the same volume as `path`. */
  #readExtended(directory: Directory, path: PathLike, stats: FileStats): Promise<ExtendedMetadata> {
    const holder = { path, followsLink: this.#links !== undefined && !stats.isSymbolicLink() };
    return new LocalExtendedMetadata(this.folder.calls, holder, kindOf(stats), this.folder.aclKindIn(directory)).read();
  }

  /** If a copy's ACL or attributes cannot be read, its mode and owner are still compared. */
  async #listedMetadataOf(name: RelativePath, directory: Directory, stats: FileStats): Promise<Metadata> {
    return metadataOf(stats, await this.#readExtended(directory, directory.pathTo(name), stats).catch(() => undefined));
  }

  /** Returns the stats of the link's target if the path is a link that is followed, and otherwise those given. */
  async #followLink(path: RelativePath, stats: FileStats): Promise<FileStats> {
    if (!stats.isSymbolicLink()) return stats;
    return (await this.#links?.targetOf(path)) ?? stats;
  }

  async #statAll(parent: RelativePath, directory: Directory, page: readonly ListedName[]): Promise<DirectoryEntry[]> {
    const { calls, concurrency, isLocalDisk } = this.folder;
    const entries: DirectoryEntry[] = [];
    await forEachConcurrently(page, concurrency, async ({ name, kind: listedKind }) => {
      try {
        let stats = await calls.lstatIn(directory, name);
        if (this.#links !== undefined) stats = await this.#followLink(childOf(parent, name), stats);
        let metadata = this.#listsOwners ? metadataOf(stats) : undefined;
        if (this.#listsMetadata)
          metadata = isLocalDisk ? metadataOf(stats) : await this.#listedMetadataOf(name, directory, stats);
        entries.push(entryOf(name, stats, metadata));
      } catch {
        // A listed name must be counted. Reading it will show whether it has vanished, or why it cannot be read.
        const kind = this.#links !== undefined && listedKind === 'symlink' ? 'file' : listedKind;
        entries.push({ name, kind, sizeBytes: 0, mtimeUs: Date.now() * 1000, lacksAttributes: true });
      }
    });
    return entries;
  }
}

function entryOf(name: string, stats: FileStats, metadata?: Metadata): DirectoryEntry {
  const { sizeBytes, mtimeUs, version: versionNumber, linkKey } = signatureOf(stats);
  const allocatedBytes = sizeBytes === 0 ? undefined : allocatedBytesOf(stats);
  return {
    name,
    kind: kindOf(stats),
    sizeBytes,
    mtimeUs,
    versionNumber,
    fileId: String(stats.ino),
    linkKey,
    allocatedBytes,
    metadata,
  };
}

function readError(error: unknown, operation: FileOperation): FerryError {
  if (codeOf(error) === 'ELOOP') return storeError('conflict', 'it is now a symbolic link', operation);
  if (codeOf(error) === 'ENOTDIR')
    return storeError('conflict', 'a directory above it is now a symbolic link or a file', operation);
  return operationError(error, operation);
}
