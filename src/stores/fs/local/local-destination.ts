import { constants, promises } from 'node:fs';
import type { Access, TargetAccess } from '../../../model/access.ts';
import { codeOf } from '../../../model/ferry-error.ts';
import type { LocalLocation } from '../../../model/location.ts';
import { isPlain, parentOf, type RelativePath } from '../../../model/relative-path.ts';
import type { StoreProfile } from '../../../model/store-profile.ts';
import { passesAclOn, removeAcl } from '../../../system/acl.ts';
import { blockBuffers } from '../../../util/block-buffers.ts';
import type {
  StagedDestination,
  DestinationCapabilities,
  FileStat,
  SymbolicLink,
  WriteResult,
  FileWriter,
  TemporaryName,
  WholeFile,
} from '../../contract.ts';
import { lockName } from '../../net/connection-slots.ts';
import { NAME_TAKEN, NO_LINKS, temporaryPath } from '../../temporary-name.ts';
import { foldedName } from '../name-collisions.ts';
import { accessOf, mtimeUsOf, secondsFor } from './attributes.ts';
import { DestinationDirectories } from './destination-directories.ts';
import { Durability } from './durability.ts';
import type { DestinationProfile } from './folder-profile.ts';
import { Folder } from './folder.ts';
import { unlessRefused } from './metadata.ts';
import { againWhileBusy, renameToFreeName } from './rename.ts';
import { failure, fromSystemError, isAbsence, requirePlain } from './system-errors.ts';
import { fillWhole, identityOf, LocalTemporary, type TemporaryContext } from './temporary.ts';

const CREATE_FLAGS = constants.O_RDWR | constants.O_CREAT | constants.O_EXCL;
const EXISTING_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

export class LocalDestination implements StagedDestination {
  readonly kind = 'staged';
  readonly capabilities: DestinationCapabilities;
  readonly createWhole: StagedDestination['createWhole'];
  readonly #folder: Folder;
  readonly #directories: DestinationDirectories;
  readonly #durability: Durability;
  readonly #context: TemporaryContext;
  readonly #keepsModes: boolean;

  /** With `keepsModes`, nobody else can use a file or a directory before it has the mode of its source. */
  constructor(location: LocalLocation, profile: StoreProfile, keepsModes = false) {
    const traits = profile as DestinationProfile;
    const folder = new Folder('destination', location, profile);
    const { calls, isLocalDisk, concurrency } = folder;
    this.#folder = folder;
    this.#keepsModes = keepsModes;
    this.#directories = new DestinationDirectories(folder, traits, keepsModes);
    this.#durability = new Durability(folder);
    const [{ timePrecisionUs }, fixedAccess] = [traits, traits.fixedAccess && [traits.fixedAccess]];
    this.capabilities = {
      timePrecisionUs,
      concurrency,
      fixedAccess,
      prefersSpread: !isLocalDisk,
      writesPastCache: isLocalDisk,
    };
    this.#context = {
      calls,
      buffers: blockBuffers(),
      isLocalDisk,
      noteDevice: (device) => this.#durability.noteDevice(device),
    };
    if (isLocalDisk) this.createWhole = this.#createWhole;
  }

  async check(): Promise<void> {
    this.#directories.forgetAll();
    this.#folder.check();
  }

  async stat(path: RelativePath): Promise<FileStat | undefined> {
    const found = await this.#folder.stat(path);
    const { collisions } = this.#directories;
    if (found !== undefined && collisions !== undefined && isPlain(path)) {
      // What lies under another spelling is not this path's copy.
      await this.makeDirectory(parentOf(path));
      await collisions.refuseTwin(path);
    }
    return found;
  }

  makeDirectory(path: RelativePath): Promise<void> {
    this.#durability.start();
    return this.#directories.make(path);
  }

  setDirectoryMetadata(
    path: RelativePath,
    mtimeUs: number,
    _signal: AbortSignal,
    access?: TargetAccess,
  ): Promise<Access[]> {
    this.#durability.start();
    return this.#directories.stamp(path, mtimeUs, access);
  }

  restrictDirectory(path: RelativePath, excessOf: (held: Access) => Promise<number>): Promise<void> {
    return this.#directories.restrict(path, excessOf);
  }

  async setFileMode(path: RelativePath, mode: number): Promise<void> {
    const { calls } = this.#folder;
    try {
      const fd = await this.#folder.at(path, (reach) => calls.open(reach, EXISTING_FLAGS));
      try {
        await calls.fchmod(fd, mode);
      } finally {
        await calls.close(fd);
      }
    } catch (error) {
      throw fromSystemError(error, 'narrow the mode of', this.#whole(path));
    }
  }

  async create(name: TemporaryName, _sizeBytes: number, signal: AbortSignal): Promise<FileWriter> {
    signal.throwIfAborted();
    return new LocalTemporary(this.#context, await this.#createFile(name), () => this.#whole(name.path));
  }

  async createLink(name: TemporaryName, { target, mtimeUs, owner }: SymbolicLink): Promise<WriteResult> {
    const { calls } = this.#folder;
    requirePlain(this.#folder.prefix, name.path);
    await this.makeDirectory(parentOf(name.path));
    try {
      return await this.#directories.writeAt(temporaryPath(name), async (reach) => {
        await promises.symlink(target, reach);
        await unlessRefused(() => calls.lutimes(reach, secondsFor(mtimeUs)));
        if (owner !== undefined) await unlessRefused(() => promises.lchown(reach, owner.uid, owner.gid));
        if (!target.equals(await promises.readlink(reach, 'buffer')))
          throw failure('corrupt', 'the link reads back with another target', 'write', this.#whole(name.path));
        const stats = await calls.lstat(reach);
        return { sizeBytes: 0, mtimeUs: mtimeUsOf(stats), identity: identityOf(stats), access: accessOf(stats) };
      });
    } catch (error) {
      if (['EPERM', 'ENOTSUP', 'ENOSYS'].includes(codeOf(error) ?? ''))
        throw failure('unsupported', NO_LINKS, 'write', this.#whole(name.path));
      throw this.#directories.writeError(error, 'write', name.path);
    }
  }

  async resume(name: TemporaryName, writtenBytes: number): Promise<FileWriter> {
    await this.makeDirectory(parentOf(name.path));
    const found = await this.#folder.stat(temporaryPath(name));
    const lost = failure('not-found', 'its temporary is gone or cut short', 'go on with', this.#whole(name.path));
    if (found?.kind !== 'file' || found.sizeBytes < writtenBytes) throw lost;
    try {
      const flags = constants.O_RDWR | constants.O_NOFOLLOW;
      const fd = await this.#folder.at(temporaryPath(name), (reach) => this.#folder.calls.open(reach, flags));
      // A temporary that version 0.1.0 left may be readable by everyone.
      if (this.#keepsModes) await unlessRefused(() => this.#folder.calls.fchmod(fd, 0o600));
      return new LocalTemporary(this.#context, fd, () => this.#whole(name.path));
    } catch (error) {
      // A crash may have come after it was given a read-only mode.
      throw codeOf(error) === 'EACCES' ? lost : this.#directories.writeError(error, 'write', name.path);
    }
  }

  async takeOver(name: TemporaryName, newTag: string): Promise<boolean> {
    try {
      await this.#directories.writeAt(temporaryPath(name), (reach, parent) =>
        this.#folder.calls.rename(reach, parent.reach(temporaryPath({ ...name, tag: newTag }))),
      );
      return true;
    } catch (error) {
      if (isAbsence(error)) return false;
      throw fromSystemError(error, 'go on with', this.#whole(name.path));
    }
  }

  async discard(name: TemporaryName): Promise<void> {
    if (isPlain(name.path)) await this.remove(temporaryPath(name));
  }

  /** It is no error if there is no such file. */
  async remove(path: RelativePath): Promise<void> {
    try {
      await this.#directories.writeAt(path, (reach) => this.#folder.calls.unlink(reach));
    } catch (error) {
      if (isAbsence(error) || codeOf(error) === 'ENAMETOOLONG') return;
      throw fromSystemError(error, 'remove', this.#whole(path));
    }
  }

  syncFiles(names: readonly TemporaryName[]): Promise<void> {
    // A link cannot be opened. It reaches the disk with its directory.
    return this.#durability.syncFiles(names.filter((name) => !name.isLink).map(temporaryPath));
  }

  async publish(name: TemporaryName, signal: AbortSignal, mustBeNew = false): Promise<void> {
    const { calls } = this.#folder;
    const { collisions } = this.#directories;
    // Some file systems cannot claim a name in one step, so no other lane may give a file its twin meanwhile.
    const unlock = collisions && (await lockName(this.#folder.path + foldedName(name.path), signal));
    try {
      await this.#directories.writeAt(name.path, async (target, parent) => {
        const temporary = parent.reach(temporaryPath(name));
        if (mustBeNew || collisions !== undefined) {
          if (await againWhileBusy(() => renameToFreeName(calls, temporary, target)))
            return collisions?.noteMade(name.path);
          await collisions?.refuseTwin(name.path);
          const isDirectory = (await calls.lstat(target)).isDirectory();
          if (mustBeNew && !isDirectory) throw failure('name-taken', NAME_TAKEN, 'write', this.#whole(name.path));
        }
        await againWhileBusy(() => calls.rename(temporary, target));
      });
    } catch (error) {
      if (codeOf(error) === 'EISDIR')
        throw failure('conflict', 'a directory there has the same name', 'write', this.#whole(name.path));
      throw this.#directories.writeError(error, 'write', name.path);
    } finally {
      unlock?.();
    }
  }

  syncDirectories(directories: Iterable<RelativePath>): Promise<void> {
    return this.#durability.syncDirectories(directories);
  }

  async identityOf(path: RelativePath): Promise<string | undefined> {
    const stats = await this.#folder.lstat(path);
    return stats && identityOf(stats);
  }

  close(): void {
    this.#durability.close();
    this.#folder.close();
  }

  async #createWhole(name: TemporaryName, file: WholeFile, access: TargetAccess | undefined): Promise<WriteResult> {
    const fd = await this.#createFile(name);
    try {
      return await fillWhole(this.#context, fd, file, access);
    } catch (error) {
      throw fromSystemError(error, 'write', this.#whole(name.path));
    }
  }

  async #createFile(name: TemporaryName): Promise<number> {
    const { calls, prefix } = this.#folder;
    requirePlain(prefix, name.path);
    await this.makeDirectory(parentOf(name.path));
    let fd: number | undefined;
    try {
      return await this.#directories.writeAt(temporaryPath(name), async (reach, parent) => {
        if (!this.#keepsModes) return calls.open(reach, CREATE_FLAGS, 0o666);
        const aclKind = this.#folder.aclKindIn(parent);
        const inheritsAcl = await (parent.passesAclOn ??= passesAclOn(calls.libc, aclKind, parent.path));
        fd ??= await calls.open(reach, CREATE_FLAGS, 0o600);
        // The list would let those whom it names read the file as soon as its group may.
        if (inheritsAcl) await removeAcl(calls.libc, aclKind, fd);
        return fd;
      });
    } catch (error) {
      if (fd !== undefined) await calls.close(fd);
      throw this.#directories.writeError(error, 'write', name.path);
    }
  }

  #whole(path: RelativePath): Buffer {
    return this.#folder.prefix.resolve(path);
  }
}
