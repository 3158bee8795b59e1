// Moves and removes the objects of a destination bucket. A move is a copy within the store, followed by a delete.

import { createHash } from 'node:crypto';
import { lookup } from 'mrmime';
import { hasKind } from '../../model/ferry-error.ts';
import type { TrashedFile } from '../../model/outcome.ts';
import { childOf, ROOT, type RelativePath } from '../../model/relative-path.ts';
import { FORMAT_FILE } from '../../model/reserved-names.ts';
import type { Relocations } from '../contract/destination.ts';
import type { FileStat } from '../contract/store.ts';
import { storeError, type Operation } from '../net/errors.ts';
import { textPathOf } from '../net/names.ts';
import { FORMAT_TEXT, NOT_FERRYS } from '../own-folder.ts';
import { NAME_TAKEN } from '../temporary-name.ts';
import { moveIntoTrash, type OwnFolderHolder } from '../trash.ts';
import type { Bucket } from './bucket.ts';
import type { Fields } from './dialect.ts';
import { copyObject } from './object-copy.ts';
import type { StoragePolicy } from './storage-policy.ts';

/** A delete destroys the object if versioning has been suspended, so the answer is trusted only this long. */
const VERSIONING_MAX_AGE_MS = 1000;

export class ObjectMover implements Relocations, OwnFolderHolder {
  readonly mountPoints = [ROOT];
  readonly #bucket: Bucket;
  readonly #storage: StoragePolicy;
  #versioning: { isEnabled: Promise<boolean>; timeMs: number } | undefined;

  constructor(bucket: Bucket, storage: StoragePolicy) {
    this.#bucket = bucket;
    this.#storage = storage;
  }

  check(signal: AbortSignal): Promise<void> {
    return this.#bucket.check(signal);
  }

  stat(path: RelativePath, signal: AbortSignal): Promise<FileStat | undefined> {
    return this.#bucket.statObject(path, signal);
  }

  async move(from: RelativePath, to: RelativePath, mayReplace: boolean, signal: AbortSignal): Promise<void> {
    const target = this.#bucket.operation('write', to);
    if (lookup(from) !== lookup(to))
      throw storeError('unsupported', 'its new name calls for another Content-Type', target);
    if (!mayReplace && (await this.#bucket.head(target, signal))) throw storeError('name-taken', NAME_TAKEN, target);
    await this.#copyAndDelete(from, to, await this.#headersOf(from, signal), signal);
  }

  async moveIfAbsent(from: RelativePath, to: RelativePath, signal: AbortSignal): Promise<boolean> {
    const original = await this.#headersOf(from, signal);
    const existing = await this.#bucket.head(this.#bucket.operation('look up', to), signal);
    if (existing === undefined) await this.#copyAndDelete(from, to, original, signal);
    // An earlier try has made the copy, and has not come to the delete.
    else if (existing.etag && existing.etag === original.etag) await this.remove(from, signal);
    else return false;
    return true;
  }

  /** In a bucket with versioning, a delete marker hides the object, and no copy is made. */
  async moveToTrash(path: RelativePath, runFolder: string, signal: AbortSignal): Promise<TrashedFile | undefined> {
    if (!(await this.isVersioned(signal))) return moveIntoTrash(this, path, runFolder, signal);
    const versions = await this.#bucket.versionsOf(path, signal);
    const newest = versions.find(({ isDeleteMarker }) => !isDeleteMarker);
    if (newest?.isLatest) await this.remove(path, signal);
    return newest && { sizeBytes: newest.sizeBytes, mtimeUs: newest.modifiedMs * 1000 };
  }

  /** Returns the version that a delete marker hides. With `restores`, it also removes the marker. */
  async findHidden(path: RelativePath, restores: boolean, signal: AbortSignal): Promise<TrashedFile | undefined> {
    let earlierCount = Infinity;
    for (;;) {
      const versions = await this.#bucket.versionsOf(path, signal);
      if (versions.length >= earlierCount)
        throw storeError('unsupported', 'the store keeps its delete marker', this.#bucket.operation('restore', path));
      earlierCount = versions.length;
      const marker = versions.find(({ isDeleteMarker, isLatest }) => isDeleteMarker && isLatest);
      const newest = versions.find(({ isDeleteMarker }) => !isDeleteMarker);
      if (marker?.versionId === undefined || newest === undefined) return undefined;
      const hidden = { sizeBytes: newest.sizeBytes, mtimeUs: newest.modifiedMs * 1000 };
      if (!restores) return hidden;
      await this.#delete(this.#bucket.operation('restore', path), signal, { versionId: marker.versionId });
      // A delete that was sent twice has left two markers.
      if ((await this.stat(path, signal)) !== undefined) return hidden;
    }
  }

  /** A directory is only a marker object here. */
  async removeDirectory(path: RelativePath, signal: AbortSignal): Promise<boolean> {
    const marker = this.#bucket.operationIn('remove', path);
    if (path !== ROOT && (await this.#bucket.head(marker, signal))?.['content-length'] === '0')
      await this.#delete(marker, signal);
    if (await this.#bucket.hasKeysIn(path, false, signal)) return false;
    if (path !== ROOT && (await this.#bucket.hasFolderBlob(path, signal))) await this.remove(path, signal);
    return true;
  }

  remove(path: RelativePath, signal: AbortSignal): Promise<void> {
    return this.#delete(this.#bucket.operation('remove', path), signal);
  }

  async prepareOwnFolder(path: RelativePath, signal: AbortSignal): Promise<void> {
    const formatPath = childOf(path, FORMAT_FILE);
    if ((await this.stat(formatPath, signal)) !== undefined) return;
    // Another thread may have written the format file since the first look.
    if ((await this.#bucket.hasKeysIn(path, false, signal)) && (await this.stat(formatPath, signal)) === undefined)
      throw storeError('conflict', NOT_FERRYS, this.#bucket.operationIn('use', path));
    await this.putOwnFile(formatPath, FORMAT_TEXT, signal);
  }

  async putOwnFile(path: RelativePath, body: Buffer, signal: AbortSignal): Promise<void> {
    const operation = this.#bucket.operation('write', path);
    const storage = await this.#storage.forOwnFile();
    const headers = {
      ...this.#bucket.dialect.uploadHeaders({}, Date.now() * 1000, storage, true),
      'content-md5': createHash('md5').update(body).digest('base64'),
    };
    await this.#bucket.relay(operation, signal)({ method: 'PUT', key: textPathOf(operation), headers, body });
  }

  /** It is false also if the credentials may not ask. A copy and a delete are safe in any bucket. */
  isVersioned(signal: AbortSignal): Promise<boolean> {
    if (this.#versioning === undefined || performance.now() - this.#versioning.timeMs > VERSIONING_MAX_AGE_MS) {
      const isEnabled = this.#bucket.isVersioned(signal).catch((error: unknown) => {
        if (hasKind(error, 'denied', 'unsupported')) return false;
        this.#versioning = undefined;
        throw error;
      });
      this.#versioning = { isEnabled, timeMs: performance.now() };
    }
    return this.#versioning.isEnabled;
  }

  /** Whether the bucket's versions serve as the trash, and a lifecycle rule deletes them in time. */
  async losesTrash(signal: AbortSignal): Promise<boolean> {
    if (!(await this.isVersioned(signal))) return false;
    return this.#bucket.control(this.#bucket.operation('look up', ROOT), signal, async (control, relay, own) => {
      const prefixes = await control.prefixesWithExpiringVersions?.(relay).catch((error: unknown) => {
        // A bucket without rules answers with an error.
        if (!hasKind(error, 'denied', 'unsupported')) throw error;
      });
      return prefixes?.some((prefix) => prefix.startsWith(own) || own.startsWith(prefix)) === true;
    });
  }

  close(): void {
    this.#bucket.close();
  }

  async #headersOf(path: RelativePath, signal: AbortSignal): Promise<Fields> {
    const operation = this.#bucket.operation('move', path);
    const headers = await this.#bucket.head(operation, signal);
    if (headers === undefined) throw storeError('not-found', 'there is no such object', operation);
    return headers;
  }

  async #copyAndDelete(from: RelativePath, to: RelativePath, original: Fields, signal: AbortSignal): Promise<void> {
    const target = this.#bucket.operation('write', to);
    this.#bucket.requireValidKey(target);
    await copyObject(this.#bucket, { from: this.#bucket.operation('move', from), to: target, original, signal });
    await this.remove(from, signal);
  }

  async #delete(operation: Operation, signal: AbortSignal, query?: Fields): Promise<void> {
    try {
      await this.#bucket.relay(operation, signal)({ method: 'DELETE', key: textPathOf(operation), query });
    } catch (error) {
      if (!hasKind(error, 'not-found')) throw error;
    }
  }
}
