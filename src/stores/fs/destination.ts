import { hasKind, type FerryError } from '../../model/ferry-error.ts';
import { hasXattrs, type Metadata, type TargetMetadata } from '../../model/metadata.ts';
import type { TrashedFile } from '../../model/outcome.ts';
import { GROUP_AND_OTHERS } from '../../model/permissions.ts';
import { isSafePath, parentOf, ROOT, withAncestors, type RelativePath } from '../../model/relative-path.ts';
import { mountPointsOf, type StoreProfile } from '../../model/store-profile.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import type {
  DestinationCapabilities,
  FileTraits,
  FileWriter,
  PlacedPath,
  StagedDestination,
  SymbolicLink,
  TemporaryName,
  WriteResult,
} from '../contract/destination.ts';
import type { FileStat } from '../contract/store.ts';
import { storeError, TransientError } from '../net/errors.ts';
import { NO_LINKS, stagingPathOf, temporaryPath } from '../temporary-name.ts';
import { moveIntoTrash, type OwnFolderHolder } from '../trash.ts';
import { DestinationDirectories } from './destination-directories.ts';
import {
  fingerprintOf,
  type CreateOptions,
  type FileStatus,
  type FileSystem,
  type ResumePoint,
} from './file-system.ts';
import { Mover } from './mover.ts';
import { FolderOperations, type FileOperation } from './operation.ts';
import { OwnFolderMaker } from './own-folder-maker.ts';
import { Publisher, TEMPORARY_GONE } from './publisher.ts';

const OWNER_WRITE = 0o200;
const PRIVATE_FILE_MODE = 0o600;
const PRIVATE: CreateOptions = { isPrivate: true };

/** A job's folder on any file system, as a destination. Each file is written as a temporary, and then renamed. */
export class FileSystemDestination implements StagedDestination, OwnFolderHolder {
  readonly kind = 'staged';
  readonly capabilities: DestinationCapabilities;
  readonly createWhole: StagedDestination['createWhole'];
  readonly readBackWhole: StagedDestination['readBackWhole'];
  readonly mountPoints: readonly RelativePath[];
  readonly #fileSystem: FileSystem;
  readonly #operations: FolderOperations;
  readonly #directories: DestinationDirectories;
  readonly #publisher: Publisher;
  readonly #mover: Mover;
  readonly #ownFolders: OwnFolderMaker;
  readonly #createOptions: CreateOptions;
  readonly #lacksResume: boolean;

  /** With `keepsModes`, nobody else can use a file or a directory before it has the mode of its source. */
  constructor(fileSystem: FileSystem, prefix: string, profile: StoreProfile, keepsModes: boolean) {
    this.#fileSystem = fileSystem;
    this.#operations = new FolderOperations(prefix);
    this.#directories = new DestinationDirectories(fileSystem, prefix, profile, keepsModes);
    this.#publisher = new Publisher(fileSystem, this.#operations, this.#directories, profile.needsSwap === true);
    this.#mover = new Mover(fileSystem, this.#operations, this.#directories);
    this.#ownFolders = new OwnFolderMaker({
      destination: this,
      fileSystem,
      operations: this.#operations,
      directories: this.#directories,
    });
    this.mountPoints = mountPointsOf(profile);
    this.#createOptions = { isPrivate: keepsModes };
    this.#lacksResume = profile.lacksResume === true;
    this.capabilities = {
      ...fileSystem.capabilities,
      // A writer keeps its own requests in flight, and a disk takes a file best in order.
      partConcurrency: 1,
      fixedAccess: profile.fixedAccess && [profile.fixedAccess],
    };
    const writeWhole = fileSystem.writeWhole?.bind(fileSystem);
    if (writeWhole !== undefined) {
      // Writing a small file in one step is too brief to be worth aborting.
      this.createWhole = async (name, file, metadata, { isPrivate, privateFrom }) => {
        await this.#prepareFor(name, NEVER_ABORTED);
        if (privateFrom !== undefined)
          await this.#directories.makePrivate(privateFrom, parentOf(name.path), NEVER_ABORTED);
        return this.#directories.writeIn(parentOf(name.path), NEVER_ABORTED, () =>
          writeWhole(this.#writeOperation(name), file, metadata, isPrivate ? PRIVATE : this.#createOptions),
        );
      };
      this.readBackWhole = (temporaries) =>
        fileSystem.readBackWhole!(
          temporaries.map(({ name, sizeBytes, crc32c }) => ({ path: temporaryPath(name), sizeBytes, crc32c })),
        );
    }
  }

  check(signal: AbortSignal): Promise<void> {
    if (this.#fileSystem.guarantees?.hasCheapLookups) this.#directories.clearCache();
    return this.#fileSystem.check(this.#operations.on('reach', ROOT), signal);
  }

  stat(path: RelativePath, signal: AbortSignal): Promise<FileStat | undefined> {
    return this.#directories.stat(path, signal);
  }

  makeDirectory(path: RelativePath, signal: AbortSignal): Promise<void> {
    return this.#directories.make(path, signal, true);
  }

  setDirectoryMetadata(
    path: RelativePath,
    mtimeUs: number,
    signal: AbortSignal,
    metadata?: TargetMetadata,
  ): Promise<Metadata[]> {
    return this.#directories.setMetadata(path, mtimeUs, signal, metadata);
  }

  restrictDirectory(
    path: RelativePath,
    excessOf: (current: Metadata) => Promise<number>,
    signal: AbortSignal,
  ): Promise<void> {
    return this.#directories.restrict(path, excessOf, signal);
  }

  async setFileMetadata(
    path: RelativePath,
    file: FileStat,
    target: TargetMetadata,
    signal: AbortSignal,
  ): Promise<FileStat> {
    const operation = this.#operations.on('set the metadata of', path);
    return (await this.#fileSystem.setFileMetadata?.(operation, file.identity, target, signal)) ?? file;
  }

  async setFileMode(path: RelativePath, mode: number, signal: AbortSignal): Promise<void> {
    await this.#fileSystem.setFileMode?.(this.#operations.on('narrow the mode of', path), mode, signal);
  }

  async create(name: TemporaryName, _sizeBytes: number, signal: AbortSignal, traits?: FileTraits): Promise<FileWriter> {
    signal.throwIfAborted();
    await this.#prepareFor(name, signal);
    if (traits?.privateFrom !== undefined)
      await this.#directories.makePrivate(traits.privateFrom, parentOf(name.path), signal);
    return this.#openWriter(name, undefined, traits, signal);
  }

  async createLink(name: TemporaryName, link: SymbolicLink, signal: AbortSignal): Promise<WriteResult> {
    const fileSystem = this.#fileSystem;
    const operation = this.#writeOperation(name);
    const makeLink = fileSystem.makeLink?.bind(fileSystem);
    if (makeLink === undefined) throw storeError('unsupported', NO_LINKS, operation);
    await this.#prepareFor(name, signal);
    await this.#directories.writeIn(parentOf(name.path), signal, () => makeLink(operation, link, signal));
    const [status, target] = await Promise.all([
      fileSystem.stat(operation, signal, { isExact: link.metadata !== undefined && hasXattrs(link.metadata.original) }),
      fileSystem.readLink?.(operation, signal),
    ]);
    if (status?.kind !== 'symlink' || !target?.equals(link.target))
      throw storeError('corrupt', 'the link reads back with another target', operation);
    return this.#noteFinished(name, status);
  }

  async createHardLink(name: TemporaryName, file: PlacedPath, signal: AbortSignal): Promise<WriteResult> {
    const operation = this.#writeOperation(name);
    const makeHardLink = this.#fileSystem.makeHardLink?.bind(this.#fileSystem);
    if (makeHardLink === undefined) throw storeError('unsupported', 'the destination has no hard links', operation);
    await this.#prepareFor(name, signal);
    await this.#directories.writeIn(parentOf(name.path), signal, () =>
      makeHardLink(operation, this.#operations.on('link to', file.path)),
    );
    const status = await this.#fileSystem.stat(operation, signal, { isExact: true });
    if (status === undefined) throw storeError('not-found', TEMPORARY_GONE, operation);
    return this.#noteFinished(name, status);
  }

  async resume(
    name: TemporaryName,
    writtenBytes: number,
    _leftBytes: number,
    signal: AbortSignal,
    traits?: FileTraits,
  ): Promise<FileWriter> {
    const mustRestart = (detail: string): FerryError =>
      storeError('not-found', detail, this.#operations.on('continue', name.path));
    const status = await this.#directories.stat(temporaryPath(name), signal);
    if (status?.kind !== 'file' || status.sizeBytes < writtenBytes)
      throw mustRestart('its temporary is gone or cut short');
    const mode = status.metadata?.mode ?? PRIVATE_FILE_MODE;
    // The crash may have come after the temporary was given its final mode or owner.
    if ((mode & OWNER_WRITE) === 0) throw mustRestart('its temporary is read-only');
    // A temporary that version 0.1.0 left may be readable by everyone.
    if ((this.#createOptions.isPrivate || traits?.isPrivate) && (mode & GROUP_AND_OTHERS) !== 0) {
      await this.setFileMode(temporaryPath(name), PRIVATE_FILE_MODE, signal).catch((error: unknown) => {
        if (!hasKind(error, 'denied', 'unsupported')) throw error;
      });
    }
    try {
      return await this.#openWriter(name, { writtenBytes, storedBytes: status.sizeBytes }, traits, signal);
    } catch (error) {
      // A server in front of a bucket cannot open a file again.
      const isRefused = hasKind(error, 'denied', 'unsupported', 'io') && !(error instanceof TransientError);
      throw isRefused ? mustRestart('its temporary cannot be opened again') : error;
    }
  }

  takeOver(name: TemporaryName, newTag: string, signal: AbortSignal): Promise<boolean> {
    return this.#publisher.takeOver(name, newTag, signal);
  }

  discard(name: TemporaryName, signal: AbortSignal): Promise<void> {
    return this.#publisher.discard(name, signal);
  }

  move(from: RelativePath, to: RelativePath, mayReplace: boolean, signal: AbortSignal): Promise<void> {
    return this.#mover.move(from, to, mayReplace, signal);
  }

  moveIfAbsent(from: RelativePath, to: RelativePath, signal: AbortSignal): Promise<boolean> {
    return this.#mover.moveIfAbsent(from, to, signal);
  }

  moveToTrash(path: RelativePath, runFolder: string, signal: AbortSignal): Promise<TrashedFile | undefined> {
    return moveIntoTrash(this, path, runFolder, signal);
  }

  prepareOwnFolder(path: RelativePath, signal: AbortSignal): Promise<void> {
    return this.#ownFolders.prepare(path, signal);
  }

  putOwnFile(path: RelativePath, content: Buffer, signal: AbortSignal): Promise<void> {
    return this.#ownFolders.put(path, content, signal);
  }

  async removeDirectory(path: RelativePath, signal: AbortSignal): Promise<boolean> {
    return !this.mountPoints.includes(path) && this.#mover.removeDirectory(path, signal);
  }

  /** It is only for ferry's own files, for `trash --empty`, and for the old copy of a file that has moved to another pool. */
  remove(path: RelativePath, signal: AbortSignal): Promise<void> {
    return this.#publisher.remove(path, signal);
  }

  async syncFiles(
    names: readonly TemporaryName[],
    signal: AbortSignal,
    changed: readonly RelativePath[] = [],
  ): Promise<void> {
    if (this.#fileSystem.syncFiles === undefined) return;
    // A symbolic link cannot be opened. It becomes durable with its directory.
    const temporaries = names.filter(({ isLink }) => !isLink).map(temporaryPath);
    const operations = [...temporaries, ...changed].map((path) => this.#operations.on('sync', path));
    await this.#fileSystem.syncFiles(operations, signal);
  }

  publish(name: TemporaryName, signal: AbortSignal, mustBeNew = false): Promise<void> {
    return this.#publisher.publish(name, signal, mustBeNew);
  }

  async mayStage(directory: RelativePath, signal: AbortSignal): Promise<boolean> {
    const isPossible =
      this.#directories.allowsStaging && isSafePath(directory) && !this.mountPoints.includes(directory);
    return isPossible && this.#directories.isUnused(directory, signal);
  }

  publishStaged(names: readonly TemporaryName[], signal: AbortSignal): Promise<boolean> {
    return this.#publisher.publishStaged(names, signal);
  }

  async syncDirectories(directories: Iterable<RelativePath>, signal: AbortSignal): Promise<void> {
    const operations = withAncestors(directories).map((path) => this.#operations.on('sync', path));
    await this.#fileSystem.syncDirectories?.(operations, signal);
  }

  async identityOf(path: RelativePath, signal: AbortSignal): Promise<string | undefined> {
    if (!isSafePath(path)) return undefined;
    return (await this.#fileSystem.stat(this.#operations.on('look up', path), signal))?.identity;
  }

  close(): void {
    this.#fileSystem.close();
  }

  /** Checks the file's real name, and makes the directories above its temporary. */
  #prepareFor({ path, stagingTag }: TemporaryName, signal: AbortSignal): Promise<void> {
    const directory = parentOf(path);
    this.#directories.requirePlain(path);
    this.#fileSystem.requireValidName?.(this.#operations.on('write', path));
    return this.#directories.make(stagingTag === undefined ? directory : stagingPathOf(directory, stagingTag), signal);
  }

  #writeOperation(name: TemporaryName): FileOperation {
    return this.#operations.onTemporary('write', temporaryPath(name), name.path);
  }

  #noteFinished(name: TemporaryName, status: FileStatus): WriteResult {
    const identity = fingerprintOf(status);
    this.#publisher.noteFinished(name, identity);
    const { sizeBytes, mtimeUs, metadata, hasHoles } = status;
    return { sizeBytes, mtimeUs, identity, metadata, hasHoles };
  }

  async #openWriter(
    name: TemporaryName,
    resumeFrom: ResumePoint | undefined,
    { isPrivate = false, sparse }: FileTraits = {},
    signal: AbortSignal,
  ): Promise<FileWriter> {
    const operation = this.#writeOperation(name);
    const options = { isPrivate: isPrivate || this.#createOptions.isPrivate, sparse, resumeFrom };
    const writer = await this.#directories.writeIn(parentOf(name.path), signal, () =>
      this.#fileSystem.openWriter(operation, options, signal),
    );
    // Some servers accept a file's first byte before they find that its directory is gone.
    const rethrow = (error: unknown): never => {
      this.#directories.clearCacheAfter(error);
      throw error;
    };
    let sizeBytes = 0;
    return {
      write: (data, offsetBytes) => writer.write(data, offsetBytes).catch(rethrow),
      sync: async () => !this.#lacksResume && writer.sync().catch(rethrow),
      finish: async (mtimeUs, metadata) => {
        const status = await writer.finish(mtimeUs, metadata).catch(rethrow);
        if (status === undefined) return rethrow(storeError('not-found', TEMPORARY_GONE, operation));
        sizeBytes = status.sizeBytes;
        return this.#noteFinished(name, status);
      },
      async *readBack(readSignal) {
        try {
          yield* writer.readBack(sizeBytes, readSignal);
        } catch (error) {
          rethrow(error);
        }
      },
      close: () => writer.close().catch(rethrow),
    };
  }
}
