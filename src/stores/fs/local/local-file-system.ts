import { constants, promises, type PathLike } from 'node:fs';
import { codeOf } from '../../../model/ferry-error.ts';
import type { LocalLocation } from '../../../model/location.ts';
import { NO_EXTENDED_METADATA, type Metadata, type TargetMetadata } from '../../../model/metadata.ts';
import { parentOf, type RelativePath } from '../../../model/relative-path.ts';
import type { StoreProfile } from '../../../model/store-profile.ts';
import { blockBuffers } from '../../block-buffers.ts';
import type { SymbolicLink, WriteResult } from '../../contract/destination.ts';
import type { WholeFile } from '../../contract/source.ts';
import { changedError, storeError } from '../../net/errors.ts';
import { NO_LINKS } from '../../temporary-name.ts';
import type {
  CreateOptions,
  FileStatus,
  FileSystem,
  FileSystemCapabilities,
  FileSystemGuarantees,
  ModeChooser,
  WriteOptions,
  Writer,
} from '../file-system.ts';
import type { FileOperation } from '../operation.ts';
import { setMetadata } from '../set-metadata.ts';
import { identityOf, metadataOf, secondsFor, statusOf } from './attributes.ts';
import type { Directory } from './directory-handles.ts';
import { Durability } from './durability.ts';
import { readBackGroup } from './group-read-back.ts';
import { LocalWriter, writeAndClose, type WriterContext } from './local-writer.ts';
import { holderOfFile, holderOfLink, ignoreRefusal, LocalExtendedMetadata, trySetTime } from './metadata.ts';
import { LocalReadableFileSystem } from './readable-file-system.ts';
import { renameNoReplace, retryWhileBusy } from './rename.ts';
import { isNotFound, operationError } from './system-errors.ts';

const CREATE_FLAGS = constants.O_RDWR | constants.O_CREAT | constants.O_EXCL;
const RESUME_FLAGS = constants.O_RDWR | constants.O_NOFOLLOW;
const CHMOD_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
/** The errors with which a file system says that it has no symbolic links. */
const NO_LINKS_CODES = ['EPERM', 'ENOTSUP', 'ENOSYS'];
/** A hard link cannot lead to another volume either, and a file can have only so many. */
const NO_HARD_LINK_CODES = [...NO_LINKS_CODES, 'EXDEV', 'EMLINK'];

/** Reads and writes a folder of this machine, on a local disk or on a mount. */
export class LocalFileSystem extends LocalReadableFileSystem implements FileSystem {
  override readonly capabilities: FileSystemCapabilities;
  readonly guarantees: FileSystemGuarantees = { statRefusesLinks: true, renameReplaces: true, hasCheapLookups: true };
  readonly writeWhole: FileSystem['writeWhole'];
  readonly readBackWhole: FileSystem['readBackWhole'];
  readonly #durability: Durability;
  readonly #writerContext: WriterContext;
  readonly #keepsTimes: boolean;

  constructor(location: LocalLocation, profile: StoreProfile) {
    super('destination', location, profile);
    const { calls, isLocalDisk, concurrency } = this.folder;
    this.capabilities = {
      timePrecisionUs: profile.timePrecisionUs ?? 1,
      concurrency,
      partConcurrency: 1,
      prefersSpread: !isLocalDisk,
      writesPastCache: isLocalDisk,
      hasLocalClock: isLocalDisk,
    };
    this.#keepsTimes = profile.keepsTimes === true;
    this.#durability = new Durability(this.folder);
    this.#writerContext = {
      calls,
      buffers: blockBuffers(),
      isLocalDisk,
      noteDevice: (device) => this.#durability.noteDevice(device),
    };
    if (!isLocalDisk) return;
    this.writeWhole = this.#writeWhole;
    this.readBackWhole = (files) => readBackGroup(this.folder, files, this.#writerContext.buffers);
  }

  openWriter(operation: FileOperation, options: WriteOptions): Promise<Writer> {
    return this.#change(operation, async (safePath, parent) => {
      const fd = await (options.resumeFrom === undefined
        ? this.#createFile(operation.relativePath, parent, options)
        : this.folder.calls.open(safePath, RESUME_FLAGS));
      const file = { fd, aclKind: this.folder.aclKindIn(parent), isSparse: options.sparse !== undefined };
      const writer = new LocalWriter(this.#writerContext, file, operation);
      try {
        if (options.sparse !== undefined) await this.folder.calls.ftruncate(fd, options.sparse.sizeBytes);
        return writer;
      } catch (error) {
        await writer.close();
        if (options.resumeFrom === undefined) await removeAfterError(safePath);
        throw error;
      }
    });
  }

  makeDirectory(operation: FileOperation, { isPrivate }: CreateOptions): Promise<void> {
    return this.#change(operation, (safePath) => this.folder.calls.mkdir(safePath, isPrivate ? 0o700 : 0o777));
  }

  makeLink(operation: FileOperation, { target, mtimeUs, metadata }: SymbolicLink): Promise<void> {
    return this.#change(operation, async (safePath) => {
      try {
        await this.folder.calls.symlink(target, safePath);
      } catch (error) {
        throw NO_LINKS_CODES.includes(codeOf(error) ?? '') ? storeError('unsupported', NO_LINKS, operation) : error;
      }
      await ignoreRefusal(() => this.folder.calls.lutimes(safePath, secondsFor(mtimeUs)));
      if (metadata === undefined) return;
      const holder = holderOfLink(this.folder.calls, safePath);
      await setMetadata(holder, { ...(await holder.readModeAndOwner()), ...NO_EXTENDED_METADATA }, metadata);
    });
  }

  makeHardLink(operation: FileOperation, file: FileOperation): Promise<void> {
    return this.#change(operation, async (safePath) => {
      try {
        await this.folder.withPath(file.relativePath, (existing) => this.folder.calls.link(existing, safePath));
      } catch (error) {
        if (!NO_HARD_LINK_CODES.includes(codeOf(error) ?? '')) throw error;
        throw storeError('unsupported', `the destination makes no hard link (${codeOf(error)})`, operation);
      }
    });
  }

  async setDirectoryMetadata(
    operation: FileOperation,
    mtimeUs: number,
    metadata: TargetMetadata | undefined,
  ): Promise<Metadata | undefined> {
    const { calls, directories } = this.folder;
    this.#durability.start();
    try {
      return await directories.use(operation.relativePath, async (directory) => {
        const fd = await calls.open(directory.path, constants.O_RDONLY | constants.O_DIRECTORY);
        try {
          await (this.#keepsTimes ? calls.futimes(fd, secondsFor(mtimeUs)) : trySetTime(calls, fd, mtimeUs));
          return metadata && (await this.#setMetadataOf(fd, directory, metadata)).metadata;
        } finally {
          await calls.close(fd);
        }
      });
    } catch (error) {
      throw operationError(error, operation);
    }
  }

  setFileMetadata(operation: FileOperation, identity: string | undefined, target: TargetMetadata): Promise<FileStatus> {
    const { calls } = this.folder;
    return this.#change(operation, async (safePath, parent) => {
      const fd = await calls.open(safePath, CHMOD_FLAGS);
      try {
        if (identityOf(await calls.fstat(fd)) !== identity) throw changedError(operation);
        return await this.#setMetadataOf(fd, parent, target);
      } finally {
        await calls.close(fd);
      }
    });
  }

  setFileMode(operation: FileOperation, mode: number): Promise<void> {
    const { calls } = this.folder;
    return this.#change(operation, async (safePath) => {
      const fd = await calls.open(safePath, CHMOD_FLAGS);
      try {
        await calls.fchmod(fd, mode);
      } finally {
        await calls.close(fd);
      }
    });
  }

  /** Both steps use one handle, so nothing can take the directory's place between them. */
  async changeDirectoryMode(operation: FileOperation, choose: ModeChooser): Promise<void> {
    try {
      await this.folder.directories.use(operation.relativePath, async (directory) => {
        const stats = await this.folder.calls.fstat(directory.fd);
        // The group bits of a directory with an ACL say little without that ACL.
        const extended = (stats.mode & 0o070n) === 0n ? undefined : await this.#extendedMetadataOf(directory).readAcl();
        const mode = await choose(metadataOf(stats, extended));
        if (mode !== undefined) await promises.chmod(directory.path, mode);
      });
    } catch (error) {
      if (!isNotFound(error)) throw operationError(error, operation);
    }
  }

  rename(operation: FileOperation, to: FileOperation): Promise<void> {
    return this.#renameWith(operation, to, (from, target) =>
      this.folder.calls.renameIn(from, operation.relativePath, target, to.relativePath),
    );
  }

  renameIfAbsent(operation: FileOperation, to: FileOperation): Promise<boolean> {
    return this.#renameWith(operation, to, (from, target) =>
      renameNoReplace(this.folder.calls, from.pathTo(operation.relativePath), target.pathTo(to.relativePath)),
    );
  }

  async remove(operation: FileOperation): Promise<void> {
    try {
      await this.folder.withPath(operation.relativePath, (safePath) => this.folder.calls.unlink(safePath));
    } catch (error) {
      if (!isNotFound(error) && codeOf(error) !== 'ENAMETOOLONG') throw operationError(error, operation);
    }
  }

  removeDirectory(operation: FileOperation): Promise<void> {
    // An open handle would keep a share from removing the directory.
    this.clearDirectoryCache();
    return this.#change(operation, (safePath) => promises.rmdir(safePath));
  }

  syncFiles(operations: readonly FileOperation[]): Promise<void> {
    return this.#durability.syncFiles(operations);
  }

  syncDirectories(operations: readonly FileOperation[]): Promise<void> {
    return this.#durability.syncDirectories(operations);
  }

  async listNames(operation: FileOperation): Promise<string[]> {
    try {
      return await this.folder.directories.use(operation.relativePath, ({ path }) => promises.readdir(path, 'latin1'));
    } catch (error) {
      throw operationError(error, operation);
    }
  }

  clearDirectoryCache(): void {
    this.folder.directories.clear();
  }

  override close(): void {
    this.#durability.close();
    super.close();
  }

  /** Runs a change to the operation's path, and translates its errors. */
  async #change<Result>(
    operation: FileOperation,
    change: (safePath: PathLike, parent: Directory) => Result | Promise<Result>,
  ): Promise<Result> {
    this.#durability.start();
    try {
      return await this.folder.withPath(operation.relativePath, change).catch((error: unknown) => {
        // Another thread may have put a staging directory in the place of an empty one that this thread has open.
        if (!this.folder.isLocalDisk || codeOf(error) !== 'ENOENT') throw error;
        this.clearDirectoryCache();
        return this.folder.withPath(operation.relativePath, change);
      });
    } catch (error) {
      throw operationError(error, operation);
    }
  }

  #renameWith<Result>(
    operation: FileOperation,
    { relativePath: to }: FileOperation,
    rename: (fromDirectory: Directory, toDirectory: Directory) => Result | Promise<Result>,
  ): Promise<Result> {
    return this.#change(operation, (_safePath, parent) => {
      const renameTo = (target: Directory): Promise<Result> => retryWhileBusy(() => rename(parent, target));
      const isSameDirectory = parentOf(to) === parentOf(operation.relativePath);
      return isSameDirectory ? renameTo(parent) : this.folder.directories.use(parentOf(to), renameTo);
    });
  }

  #writeWhole(
    operation: FileOperation,
    file: WholeFile,
    metadata: TargetMetadata | undefined,
    options: CreateOptions,
  ): Promise<WriteResult> {
    return this.#change(operation, async (safePath, parent) => {
      const fd = await this.#createFile(operation.relativePath, parent, options);
      try {
        return await writeAndClose(this.#writerContext, { fd, aclKind: this.folder.aclKindIn(parent) }, file, metadata);
      } catch (error) {
        await removeAfterError(safePath);
        throw error;
      }
    });
  }

  /** `directory` is the open file itself, or lies on its volume. */
  async #setMetadataOf(fd: number, directory: Directory, target: TargetMetadata): Promise<FileStatus> {
    const { calls } = this.folder;
    const holder = holderOfFile(calls, fd, target.kind, this.folder.aclKindIn(directory));
    const before = metadataOf(await calls.fstat(fd), await holder.extended.read());
    const extended = await setMetadata(holder, before, target);
    const stats = await calls.fstat(fd);
    this.#durability.noteDevice(stats.dev);
    return statusOf(stats, extended);
  }

  #extendedMetadataOf(directory: Directory): LocalExtendedMetadata {
    const holder = { path: directory.path, followsLink: true };
    return new LocalExtendedMetadata(this.folder.calls, holder, 'directory', this.folder.aclKindIn(directory));
  }

  async #createFile(path: RelativePath, parent: Directory, { isPrivate }: CreateOptions): Promise<number> {
    const { calls } = this.folder;
    if (!isPrivate) return calls.openIn(parent, path, CREATE_FLAGS, 0o666);
    parent.passesAclOn ??= this.#extendedMetadataOf(parent).passesAclOn();
    const inheritsAcl = await parent.passesAclOn;
    const fd = await calls.openIn(parent, path, CREATE_FLAGS, 0o600);
    try {
      // An inherited ACL would let the users whom it names read the file as soon as its group may.
      if (inheritsAcl) await new LocalExtendedMetadata(calls, fd, 'file', this.folder.aclKindIn(parent)).removeAcl();
      return fd;
    } catch (error) {
      await calls.close(fd);
      await removeAfterError(parent.pathTo(path));
      throw error;
    }
  }
}

/** The destination may repeat a call that was denied. The file of the first try must not be in the way then. */
async function removeAfterError(safePath: PathLike): Promise<void> {
  await promises.unlink(safePath).catch(() => {});
}
