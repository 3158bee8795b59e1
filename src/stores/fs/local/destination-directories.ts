import { constants, promises, type PathLike } from 'node:fs';
import type { Access, TargetAccess } from '../../../model/access.ts';
import { codeOf, type FerryError } from '../../../model/ferry-error.ts';
import { parentOf, ROOT, type RelativePath } from '../../../model/relative-path.ts';
import type { FolderTraits } from '../../../model/store-profile.ts';
import { removeAcl } from '../../../system/acl.ts';
import { NameCollisionGuard } from '../name-collisions.ts';
import { accessOf, secondsFor } from './attributes.ts';
import type { Directory } from './directory-handles.ts';
import type { Folder } from './folder.ts';
import { setAccessOf, trySetTime, unlessRefused } from './metadata.ts';
import { failure, fromSystemError, isAbsence, requirePlain } from './system-errors.ts';

const KNOWN_DIRECTORIES = 10_000;
const OWNER_MAY_WRITE = 0o300;

/** The directories of a destination folder: it makes them, writes in them, and gives them their time and access. */
export class DestinationDirectories {
  /** Present where the folder takes several spellings for one name. */
  readonly collisions: NameCollisionGuard | undefined;
  readonly #folder: Folder;
  readonly #traits: FolderTraits;
  readonly #keepsModes: boolean;
  /** Those that were made, or seen to be real directories and not links, all the way down. */
  readonly #known = new Map<RelativePath, Promise<void>>();

  constructor(folder: Folder, traits: FolderTraits, keepsModes: boolean) {
    this.#folder = folder;
    this.#traits = traits;
    this.#keepsModes = keepsModes;
    if (traits.foldsNames) this.collisions = new NameCollisionGuard(folder.prefix, (path) => this.#namesIn(path));
  }

  forgetAll(): void {
    this.#known.clear();
    this.#folder.directories.forgetAll();
  }

  /** The job's own folder is never made here: if it is missing, its mount may be. */
  async make(path: RelativePath): Promise<void> {
    if (path === ROOT) return;
    let made = this.#known.get(path);
    if (made === undefined) {
      if (this.#known.size >= KNOWN_DIRECTORIES) this.#known.clear();
      made = this.#makeNew(path);
      this.#known.set(path, made);
      made.catch(() => this.#known.delete(path));
    }
    return made;
  }

  /** Like `Folder.at`. An earlier run may have given the parent a read-only mode, which this run's end puts back. */
  writeAt<Result>(
    path: RelativePath,
    write: (reach: PathLike, parent: Directory) => Result | Promise<Result>,
  ): Promise<Result> {
    return this.#folder.at(path, async (reach, parent) => {
      try {
        return await write(reach, parent);
      } catch (error) {
        if (codeOf(error) !== 'EACCES' || !this.#keepsModes || !this.#isOwn(parentOf(path))) throw error;
        const { mode } = accessOf(await this.#folder.calls.fstat(parent.fd));
        if ((mode & OWNER_MAY_WRITE) !== OWNER_MAY_WRITE)
          await unlessRefused(() => promises.chmod(parent.path, mode | OWNER_MAY_WRITE));
        return write(reach, parent);
      }
    });
  }

  async stamp(path: RelativePath, mtimeUs: number, wanted: TargetAccess | undefined): Promise<Access[]> {
    if (!this.#isOwn(path)) return [];
    await this.make(path);
    const { calls, directories } = this.#folder;
    try {
      return await directories.use(path, async (directory) => {
        const fd = await calls.open(directory.path, constants.O_RDONLY | constants.O_DIRECTORY);
        try {
          await (this.#traits.keepsTimes ? calls.futimes(fd, secondsFor(mtimeUs)) : trySetTime(calls, fd, mtimeUs));
          if (wanted === undefined) return [];
          await unlessRefused(() => removeAcl(calls.libc, this.#folder.aclKindIn(directory), fd));
          await setAccessOf(calls, fd, wanted);
          return [accessOf(await calls.fstat(fd))];
        } finally {
          await calls.close(fd);
        }
      });
    } catch (error) {
      throw this.writeError(error, 'set the time of', path);
    }
  }

  async restrict(path: RelativePath, excessOf: (held: Access) => Promise<number>): Promise<void> {
    if (!this.#isOwn(path)) return;
    try {
      await this.#folder.directories.use(path, async (directory) => {
        const held = accessOf(await this.#folder.calls.fstat(directory.fd));
        const excess = (held.mode & 0o077) === 0 ? 0 : await excessOf(held);
        if (excess !== 0) await promises.chmod(directory.path, held.mode & ~excess);
      });
    } catch (error) {
      if (!isAbsence(error)) throw this.writeError(error, 'narrow the mode of', path);
    }
  }

  /** A directory that was removed or replaced under the job is looked for again on the next try. */
  writeError(error: unknown, operation: string, path: RelativePath): FerryError {
    if (isAbsence(error)) this.forgetAll();
    return fromSystemError(error, operation, this.#folder.prefix.resolve(path));
  }

  #isOwn(path: RelativePath): boolean {
    return path !== ROOT || this.#traits.ownsTop;
  }

  async #makeNew(path: RelativePath): Promise<void> {
    const { calls, prefix } = this.#folder;
    requirePlain(prefix, path);
    await this.make(parentOf(path));
    try {
      await this.writeAt(path, (reach) => calls.mkdir(reach, this.#keepsModes ? 0o700 : 0o777));
      return this.collisions?.noteMade(path);
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw this.writeError(error, 'make the directory', path);
    }
    const kind = (await this.#folder.stat(path))?.kind;
    if (kind !== 'directory') {
      const what = kind === 'symlink' ? 'a symbolic link, which ferry does not write through,' : 'a file';
      throw failure('conflict', `${what} has the same name`, 'make the directory', prefix.resolve(path));
    }
    await this.collisions?.refuseTwin(path);
  }

  async #namesIn(path: RelativePath): Promise<string[]> {
    try {
      return await this.#folder.directories.use(path, (directory) => promises.readdir(directory.path, 'latin1'));
    } catch (error) {
      throw this.writeError(error, 'list', path);
    }
  }
}
