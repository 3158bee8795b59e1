// Makes `.ferry/` on a file system, checks one that exists, and writes files there.

import { randomBytes } from 'node:crypto';
import { hasKind } from '../../model/ferry-error.ts';
import { GROUP_AND_OTHERS } from '../../model/permissions.ts';
import { childOf, parentOf, type RelativePath } from '../../model/relative-path.ts';
import { FORMAT_FILE } from '../../model/reserved-names.ts';
import { KIB } from '../../model/units.ts';
import type { StagedDestination, TemporaryName, WriteResult } from '../contract/destination.ts';
import { storeError } from '../net/errors.ts';
import { FORMAT_TEXT, NOT_FERRYS } from '../own-folder.ts';
import { isTemporaryName } from '../temporary-name.ts';
import { makeDirectoryIfAbsent, type DestinationDirectories } from './destination-directories.ts';
import type { FileSystem } from './file-system.ts';
import type { FolderOperations } from './operation.ts';

const PRIVATE_MODE = 0o700;
/** The engine gives a writer no more than this at once either. */
const WRITE_BYTES = 512 * KIB;

interface Parts {
  readonly destination: Pick<StagedDestination, 'create' | 'publish' | 'discard' | 'syncFiles' | 'syncDirectories'>;
  readonly fileSystem: FileSystem;
  readonly operations: FolderOperations;
  readonly directories: DestinationDirectories;
}

export class OwnFolderMaker {
  readonly #parts: Parts;
  /** The folders that have been made or checked, or that a call is dealing with. */
  readonly #prepared = new Map<RelativePath, Promise<void>>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** It looks for the format file each time, because the operator may remove the folder while a run is using it. */
  async prepare(path: RelativePath, signal: AbortSignal): Promise<void> {
    const earlier = this.#prepared.get(path);
    const isReady = await earlier?.then(
      () => this.#hasFormatFile(path, signal),
      () => false,
    );
    if (isReady) return;
    if (this.#prepared.get(path) === earlier) this.#prepared.set(path, this.#makeOrCheck(path, signal));
    await this.#prepared.get(path);
  }

  async put(path: RelativePath, content: Buffer, signal: AbortSignal): Promise<void> {
    const { destination } = this.#parts;
    const name = { path, tag: `own-${randomBytes(6).toString('hex')}` };
    try {
      const { sizeBytes } = await this.#write(name, content, signal);
      if (sizeBytes !== content.length)
        throw storeError('corrupt', 'it is cut short', this.#parts.operations.on('write', path));
      await destination.syncFiles([name], signal);
      await destination.publish(name, signal);
    } catch (error) {
      await destination.discard(name, signal).catch(() => {});
      throw error;
    }
    await destination.syncDirectories([parentOf(path)], signal);
  }

  async #makeOrCheck(path: RelativePath, signal: AbortSignal): Promise<void> {
    const { destination, fileSystem, operations, directories } = this.#parts;
    const operation = operations.on('use', path);
    directories.clearCache();
    await directories.writeIn(parentOf(path), signal, () =>
      makeDirectoryIfAbsent(fileSystem, operation, { isPrivate: false }, signal),
    );
    // Another thread may add the format file and then the trash, so the names are read first.
    if ((await this.#holdsAnything(path, signal)) && !(await this.#hasFormatFile(path, signal)))
      throw storeError('conflict', NOT_FERRYS, operation);

    // A share may map ferry's user to another, so only a new file shows who ferry is there.
    const name = { path: childOf(path, FORMAT_FILE), tag: `format-${randomBytes(6).toString('hex')}` };
    try {
      const user = (await this.#write(name, FORMAT_TEXT, signal)).metadata?.owner?.user;
      const { metadata } = (await directories.stat(path, signal)) ?? {};
      if (metadata?.owner?.user !== user) throw storeError('conflict', 'it belongs to another user', operation);
      if (metadata !== undefined && (metadata.mode & GROUP_AND_OTHERS) !== 0) await this.#makePrivate(path, signal);
      if (await this.#hasFormatFile(path, signal)) return;
      await destination.syncFiles([name], signal);
      await destination.publish(name, signal, true).catch((error: unknown) => {
        if (!hasKind(error, 'name-taken')) throw error;
      });
      await destination.syncDirectories([path], signal);
    } finally {
      await destination.discard(name, signal);
    }
  }

  async #write(name: TemporaryName, content: Buffer, signal: AbortSignal): Promise<WriteResult> {
    const writer = await this.#parts.destination.create(name, content.length, signal);
    try {
      for (let offset = 0; offset < content.length; offset += WRITE_BYTES)
        await writer.write(content.subarray(offset, offset + WRITE_BYTES), offset);
      return await writer.finish(Date.now() * 1000);
    } finally {
      await writer.close();
    }
  }

  /** A server that refuses modes has access rules of its own. A job that keeps modes has not come this far there. */
  async #makePrivate(path: RelativePath, signal: AbortSignal): Promise<void> {
    const { fileSystem, operations } = this.#parts;
    try {
      await fileSystem.changeDirectoryMode?.(operations.on('narrow the mode of', path), () => PRIVATE_MODE, signal);
    } catch (error) {
      if (!hasKind(error, 'denied', 'unsupported')) throw error;
    }
  }

  async #hasFormatFile(path: RelativePath, signal: AbortSignal): Promise<boolean> {
    return (await this.#parts.directories.stat(childOf(path, FORMAT_FILE), signal))?.kind === 'file';
  }

  async #holdsAnything(path: RelativePath, signal: AbortSignal): Promise<boolean> {
    const { fileSystem, operations } = this.#parts;
    for await (const { entries } of fileSystem.list(operations.on('use', path), undefined, signal))
      if (entries.some(({ name }) => !isTemporaryName(name as RelativePath))) return true;
    return false;
  }
}
