// The renames and removals of a staged destination: publishing a temporary, taking it over, and discarding it.

import { hasKind, isStoreWide, type ErrorKind, type FerryError } from '../../model/ferry-error.ts';
import { isSafePath, nameOf, parentOf, type RelativePath } from '../../model/relative-path.ts';
import type { TemporaryName } from '../contract/destination.ts';
import { lockName } from '../net/connection-slots.ts';
import { storeError } from '../net/errors.ts';
import { NAME_TAKEN, temporaryPath } from '../temporary-name.ts';
import type { DestinationDirectories } from './destination-directories.ts';
import { fingerprintOf, type FileStatus, type FileSystem } from './file-system.ts';
import { foldedName } from './name-collisions.ts';
import type { FileOperation, FolderOperations } from './operation.ts';

export const DIRECTORY_IN_THE_WAY = 'a directory there has the same name';
export const TEMPORARY_GONE = 'its temporary is gone';

export class Publisher {
  readonly #fileSystem: FileSystem;
  readonly #operations: FolderOperations;
  readonly #directories: DestinationDirectories;
  /** A rename cannot replace a file here, so the old file is moved aside first. That is called a swap. */
  readonly #needsSwap: boolean;
  /** The fingerprint of each finished temporary, by its tag, until it is published or discarded. */
  readonly #fingerprints = new Map<string, string>();

  constructor(
    fileSystem: FileSystem,
    operations: FolderOperations,
    directories: DestinationDirectories,
    needsSwap: boolean,
  ) {
    this.#fileSystem = fileSystem;
    this.#operations = operations;
    this.#directories = directories;
    this.#needsSwap = needsSwap;
  }

  /** Lets `publish` recognise the file under its real name, if the reply to the rename is lost. */
  noteFinished({ tag }: TemporaryName, fingerprint: string): void {
    this.#fingerprints.set(tag, fingerprint);
  }

  async publish(name: TemporaryName, signal: AbortSignal, mustBeNew: boolean): Promise<void> {
    const { collisions } = this.#directories;
    if (name.stagingTag !== undefined) await this.#directories.make(parentOf(name.path), signal);
    // Some file systems cannot claim a name in one step, so no other thread may publish another spelling meanwhile.
    const unlock = collisions && (await lockName(this.#operations.on('write', foldedName(name.path)).path, signal));
    try {
      const mustLookFirst = mustBeNew || collisions !== undefined;
      const isPublished = mustLookFirst && (await this.#publishIfAbsent(name, signal, mustBeNew));
      if (!isPublished) await this.#replace(name, signal);
      collisions?.noteCreated(name.path);
    } finally {
      this.#fingerprints.delete(name.tag);
      unlock?.();
    }
  }

  /** A rename replaces a directory only if that is empty, so no file can be lost. */
  async publishStaged(names: readonly TemporaryName[], signal: AbortSignal): Promise<boolean> {
    const first = names[0] as TemporaryName;
    const [staging, directory] = [parentOf(temporaryPath(first)), parentOf(first.path)];
    try {
      // Someone may have removed a temporary, or added a file.
      const present = new Set(await this.#fileSystem.listNames?.(this.#operations.on('list', staging)));
      const isWhole = present.size === names.length && names.every(({ path }) => present.has(nameOf(path)));
      if (!isWhole || !(await this.#directories.isUnused(directory, signal))) return false;
      await this.#rename(staging, directory, signal);
    } catch (error) {
      if (isStoreWide(error)) throw error;
      return false;
    }
    this.#directories.clearCache();
    for (const { tag } of names) this.#fingerprints.delete(tag);
    return true;
  }

  async takeOver(name: TemporaryName, newTag: string, signal: AbortSignal): Promise<boolean> {
    if (!(await this.#exists(temporaryPath(name), signal))) return false;
    try {
      if (name.stagingTag !== undefined) await this.#directories.make(parentOf(name.path), signal);
      await this.#renameToUnusedName(temporaryPath(name), temporaryPath({ path: name.path, tag: newTag }), signal);
      return true;
    } catch (error) {
      if (hasKind(error, 'not-found')) return false;
      throw error;
    }
  }

  async discard(name: TemporaryName, signal: AbortSignal): Promise<void> {
    if (!isSafePath(name.path)) return;
    this.#fingerprints.delete(name.tag);
    try {
      await this.remove(temporaryPath(name), signal);
      if (this.#needsSwap) await this.#cleanUpSwap(name, signal);
    } catch (error) {
      // No temporary can exist at such a path.
      if (!hasKind(error, 'invalid-name', 'conflict')) throw error;
    }
  }

  remove(path: RelativePath, signal: AbortSignal): Promise<void> {
    const operation = this.#operations.on('remove', path);
    return this.#directories.writeIn(parentOf(path), signal, () => this.#fileSystem.remove(operation, signal));
  }

  /**
   * Returns true if it has published the file, and false if a plain rename may follow. Throws if what has the name must
   * not be replaced. Without `renameIfAbsent`, another program can still take the name just before that rename.
   */
  async #publishIfAbsent(name: TemporaryName, signal: AbortSignal, mustBeNew: boolean): Promise<boolean> {
    const renameIfAbsent = this.#fileSystem.renameIfAbsent?.bind(this.#fileSystem);
    if (renameIfAbsent !== undefined) {
      const from = this.#renameOperation(temporaryPath(name), name.path);
      const to = this.#operations.on('write', name.path);
      if (await this.#directories.writeIn(parentOf(name.path), signal, () => renameIfAbsent(from, to, signal)))
        return true;
      // The name is taken, even if a mount's cache should say that it is not.
      await this.#directories.collisions?.requireExactSpelling(name.path);
    }
    const existing = await this.#fileToReplace(name, signal);
    if (existing === undefined && renameIfAbsent !== undefined)
      throw this.#writeError('not-found', 'the file that had its name has just been removed', name);
    if (existing !== undefined && mustBeNew) throw this.#writeError('name-taken', NAME_TAKEN, name);
    return false;
  }

  async #replace(name: TemporaryName, signal: AbortSignal): Promise<void> {
    const temporary = temporaryPath(name);
    // HttpFS would move the file into a directory of that name, and report success.
    if (this.#needsSwap) await this.#fileToReplace(name, signal);
    let wasResent = false;
    try {
      await this.#rename(temporary, name.path, signal, () => {
        wasResent = true;
      });
    } catch (error) {
      if (isStoreWide(error)) throw error;
      const existing = await this.#fileToReplace(name, signal);
      if (!(await this.#exists(temporary, signal))) {
        if (existing !== undefined && this.#isOwnFile(name, existing, wasResent)) return;
        throw this.#writeError('not-found', TEMPORARY_GONE, name);
      }
      if (existing === undefined || !this.#needsSwap) throw error;
      await this.#swap(name, signal);
    }
  }

  /**
   * A rename whose reply was lost fails when it is sent again, although it has taken place. An old file may have the
   * same size and time as the new one, so without an identity those count only if the request was really sent again.
   */
  #isOwnFile({ tag }: TemporaryName, existing: FileStatus, wasResent: boolean): boolean {
    const isConclusive = existing.identity !== undefined || wasResent;
    return isConclusive && fingerprintOf(existing) === this.#fingerprints.get(tag);
  }

  /**
   * After a crash between the steps, recovery finds the intent and publishes again. After an error, `discard` undoes
   * them.
   */
  async #swap(name: TemporaryName, signal: AbortSignal): Promise<void> {
    await this.#renameToUnusedName(name.path, oldFilePath(name), signal);
    await this.#renameToUnusedName(temporaryPath(name), name.path, signal);
    await this.remove(oldFilePath(name), signal);
  }

  async #cleanUpSwap(name: TemporaryName, signal: AbortSignal): Promise<void> {
    const oldFile = oldFilePath(name);
    if (!(await this.#exists(oldFile, signal))) return;
    if (await this.#exists(name.path, signal)) return this.remove(oldFile, signal);
    // The swap stopped halfway, so the old file is the only one.
    await this.#renameToUnusedName(oldFile, name.path, signal);
  }

  /** A rename whose reply was lost fails when it is sent again, so after an error the two names decide. */
  async #renameToUnusedName(from: RelativePath, to: RelativePath, signal: AbortSignal): Promise<void> {
    try {
      await this.#rename(from, to, signal);
    } catch (error) {
      if (isStoreWide(error) || (await this.#exists(from, signal)) || !(await this.#exists(to, signal))) throw error;
    }
  }

  /** `onResend` hears that a request is sent again after its reply was lost. A repeat after a refusal does not count. */
  #rename(from: RelativePath, to: RelativePath, signal: AbortSignal, onResend?: () => void): Promise<void> {
    const operation = this.#renameOperation(from, to);
    const target = this.#operations.on(operation.verb, to);
    return this.#directories.writeIn(parentOf(to), signal, () => {
      let sendCount = 0;
      return this.#fileSystem.rename(operation, target, signal, () => {
        sendCount += 1;
        if (sendCount > 1) onResend?.();
      });
    });
  }

  #renameOperation(from: RelativePath, to: RelativePath): FileOperation {
    return this.#operations.onTemporary('rename a temporary to', from, to);
  }

  /** Returns the file that has the real name. Throws if a directory has it. */
  async #fileToReplace(name: TemporaryName, signal: AbortSignal): Promise<FileStatus | undefined> {
    const existing = await this.#directories.stat(name.path, signal);
    if (existing?.kind === 'directory') throw this.#writeError('conflict', DIRECTORY_IN_THE_WAY, name);
    return existing;
  }

  async #exists(path: RelativePath, signal: AbortSignal): Promise<boolean> {
    return (await this.#directories.stat(path, signal)) !== undefined;
  }

  #writeError(kind: ErrorKind, detail: string, { path }: TemporaryName): FerryError {
    return storeError(kind, detail, this.#operations.on('write', path));
  }
}

/** Where a swap keeps the old file. */
function oldFilePath(name: TemporaryName): RelativePath {
  return temporaryPath({ path: name.path, tag: `${name.tag}-old` });
}
