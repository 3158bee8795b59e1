// Moves and removes what a file system destination holds under its real names.

import { FerryError, hasKind, isStoreWide } from '../../model/ferry-error.ts';
import { parentOf, ROOT, type RelativePath } from '../../model/relative-path.ts';
import { storeError } from '../net/errors.ts';
import { NAME_TAKEN } from '../temporary-name.ts';
import type { DestinationDirectories } from './destination-directories.ts';
import type { FileSystem } from './file-system.ts';
import type { FileOperation, FolderOperations } from './operation.ts';

type Rename = (from: FileOperation, to: FileOperation) => Promise<boolean | void>;

export class Mover {
  readonly #fileSystem: FileSystem;
  readonly #operations: FolderOperations;
  readonly #directories: DestinationDirectories;

  constructor(fileSystem: FileSystem, operations: FolderOperations, directories: DestinationDirectories) {
    this.#fileSystem = fileSystem;
    this.#operations = operations;
    this.#directories = directories;
  }

  async move(from: RelativePath, to: RelativePath, mayReplace: boolean, signal: AbortSignal): Promise<void> {
    const existing = await this.#prepareTarget(to, signal);
    const isMoved =
      existing === undefined
        ? await this.#renameToFreeName(from, to, signal)
        : mayReplace &&
          existing.kind !== 'directory' &&
          (await this.#rename(from, to, signal, (source, target) => this.#fileSystem.rename(source, target, signal)));
    if (!isMoved) throw storeError('name-taken', NAME_TAKEN, this.#operations.on('write', to));
  }

  async moveIfAbsent(from: RelativePath, to: RelativePath, signal: AbortSignal): Promise<boolean> {
    try {
      if ((await this.#prepareTarget(to, signal)) !== undefined) return false;
    } catch (error) {
      if (hasKind(error, 'conflict')) return false;
      throw error;
    }
    return this.#renameToFreeName(from, to, signal);
  }

  async removeDirectory(path: RelativePath, signal: AbortSignal): Promise<boolean> {
    const isThere = async (): Promise<boolean> => (await this.#directories.stat(path, signal))?.kind === 'directory';
    if (path === ROOT) return false;
    if (!(await isThere())) return true;
    const operation = this.#operations.on('remove', path);
    try {
      if (!(await this.#isEmpty(path, signal))) return false;
      await this.#directories.writeIn(parentOf(path), signal, () =>
        this.#fileSystem.removeDirectory(operation, signal),
      );
      return true;
    } catch (error) {
      // Another thread may have removed it, and another program may have put a file into it.
      if (isStoreWide(error) || !(error instanceof FerryError)) throw error;
      if (!(await isThere())) return true;
      if (await this.#isEmpty(path, signal)) throw error;
      return false;
    } finally {
      this.#directories.clearCache();
    }
  }

  /** Makes the directories above the path, and returns what is there. */
  async #prepareTarget(path: RelativePath, signal: AbortSignal): ReturnType<DestinationDirectories['stat']> {
    this.#directories.requirePlain(path);
    this.#fileSystem.requireValidName?.(this.#operations.on('write', path));
    await this.#directories.make(parentOf(path), signal);
    return this.#directories.stat(path, signal);
  }

  /** Without `renameIfAbsent`, another program can still take the name just before the rename. */
  #renameToFreeName(from: RelativePath, to: RelativePath, signal: AbortSignal): Promise<boolean> {
    const fileSystem = this.#fileSystem;
    return this.#rename(from, to, signal, (source, target) =>
      fileSystem.renameIfAbsent === undefined
        ? fileSystem.rename(source, target, signal)
        : fileSystem.renameIfAbsent(source, target, signal),
    );
  }

  /** A rename whose reply was lost fails when it is sent again, so after an error the two names decide. */
  async #rename(from: RelativePath, to: RelativePath, signal: AbortSignal, rename: Rename): Promise<boolean> {
    const directories = this.#directories;
    const send = (): ReturnType<Rename> =>
      rename(this.#operations.on('move', from), this.#operations.on('move a file to', to));
    try {
      const result = await directories.writeIn(parentOf(from), signal, () =>
        directories.writeIn(parentOf(to), signal, send),
      );
      if (result === false) return false;
    } catch (error) {
      if (isStoreWide(error) || (await directories.stat(from, signal)) || !(await directories.stat(to, signal)))
        throw error;
    }
    directories.collisions?.noteCreated(to);
    return true;
  }

  async #isEmpty(path: RelativePath, signal: AbortSignal): Promise<boolean> {
    for await (const { entries } of this.#fileSystem.list(this.#operations.on('list', path), undefined, signal))
      if (entries.length > 0) return false;
    return true;
  }
}
