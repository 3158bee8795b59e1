import { createHash, randomUUID } from 'node:crypto';
import type { Entry } from '../../model/entry.ts';
import { hasKind } from '../../model/ferry-error.ts';
import { pathFrom, ROOT, type RelativePath } from '../../model/relative-path.ts';
import type { ListingPage, Source, SourceCapabilities, SourceFile } from '../contract/source.ts';
import type { FileStat, VersionHistory } from '../contract/store.ts';
import { changedError, storeError } from '../net/errors.ts';
import { isText, versionOf } from '../net/names.ts';
import { withoutOwnFolder } from '../own-folder.ts';
import { readAll } from '../read-all.ts';
import { requestRestore } from './archive.ts';
import type { Bucket } from './bucket.ts';
import type { Fields, ListedObject, ObjectListing, RestoreOptions } from './dialect.ts';
import { BucketFile } from './object-file.ts';
import { identityInEtag } from './object-headers.ts';
import { RangeLister } from './range-lister.ts';

export const BUCKET_CONCURRENCY = 32;
const DIRECTORY = { kind: 'directory', sizeBytes: 0, mtimeUs: 0 } as const;

/** The position in a listing. The ledger stores it as JSON, so the field names and values must not change. */
interface Cursor {
  /** The store's cursor for the next page. It is absent when the listing is complete. */
  readonly from?: Fields;
  /**
   * Keys that have a `/` right after the job's prefix lie in a directory with an empty name. The root lists them after
   * its other entries: `due` means that such keys exist, and `begun` that they are being listed.
   */
  readonly slashed?: 'due' | 'begun';
}

export interface BucketSourceOptions {
  /** The source also lists keys that a delete marker hides. */
  readonly hasVersions: boolean;
  /** Present if an archived object is to be restored when it is opened. */
  readonly restore?: RestoreOptions;
  /** See `BucketFile.open`. */
  readonly defersContent?: boolean;
}

/** Presents a bucket as a tree: each `/` in a key ends the name of a directory. */
export class BucketSource implements Source {
  readonly capabilities: SourceCapabilities = {
    timePrecisionUs: 1,
    concurrency: BUCKET_CONCURRENCY,
    partConcurrency: 4,
    lacksDirectoryTimes: true,
  };
  readonly #bucket: Bucket;
  readonly #hasVersions: boolean;
  readonly #options: BucketSourceOptions;
  readonly #ranges: RangeLister;
  readonly #prefixBytes: number;

  constructor(bucket: Bucket, options: BucketSourceOptions) {
    this.#bucket = bucket;
    this.#options = options;
    this.#hasVersions = options.hasVersions;
    this.#ranges = new RangeLister(bucket, options.hasVersions);
    this.#prefixBytes = bucket.operation('', ROOT).path.length;
  }

  check(signal: AbortSignal): Promise<void> {
    return this.#bucket.check(signal);
  }

  async stat(path: RelativePath, signal: AbortSignal, listed?: Entry): Promise<FileStat | undefined> {
    if (!isText(path)) return undefined;
    const mayBeFile = listed === undefined ? path !== ROOT : listed.kind !== 'directory';
    const file = mayBeFile ? await this.#bucket.statObject(path, signal) : undefined;
    if (file !== undefined || (mayBeFile && listed !== undefined)) return file;
    const isWholeBucket = path === ROOT && this.#prefixBytes === 0;
    const isThere = (path !== ROOT && this.#ranges.has(path)) || (await this.#hasDirectory(path, signal));
    return isThere || isWholeBucket ? DIRECTORY : undefined;
  }

  versionsOf(path: RelativePath, signal: AbortSignal): Promise<VersionHistory> {
    return this.#bucket.historyOf(path, signal);
  }

  prefetch(directories: readonly RelativePath[], signal: AbortSignal): Promise<void> {
    return this.#ranges.prefetch(directories, signal);
  }

  async *list(directory: RelativePath, cursor: string | undefined, signal: AbortSignal): AsyncGenerator<ListingPage> {
    let { from, slashed } = JSON.parse(cursor ?? '{"from":{}}') as Cursor;
    let exists = cursor !== undefined || directory === ROOT;
    const prefetched = exists || !isText(directory) ? undefined : this.#ranges.take(directory);
    while (from !== undefined) {
      const operation =
        slashed === 'begun' ? this.#bucket.operation('list', '/') : this.#bucket.operationIn('list', directory);
      const pages = prefetched
        ? [prefetched]
        : this.#bucket.pages(operation, { from, hasVersions: this.#hasVersions }, signal);
      for await (const page of pages) {
        const { objects, next } = page;
        exists ||= objects.length + page.prefixes.length > 0;
        const entries: Entry[] = [];
        for (const prefix of [...page.prefixes, ...(await this.#emptyFoldersIn(page, signal))]) {
          const path = this.#pathOf(prefix.slice(0, -1));
          if (path === ROOT) slashed = 'due';
          else entries.push({ path, ...DIRECTORY });
        }
        for (const object of objects) {
          const isDirectoryMarker = object.isFolder || (object.sizeBytes === 0 && object.key.endsWith('/'));
          if (object.isLatest !== false && !isDirectoryMarker) entries.push(this.#entryOf(object));
        }
        from = next;
        if (next === undefined && slashed === 'due') {
          from = {};
          slashed = 'begun';
        }
        const shown = await withoutOwnFolder(this, entries, signal);
        yield {
          entries: shown,
          hasOwnFolder: shown.length < entries.length,
          cursor: JSON.stringify({ from, slashed } satisfies Cursor),
        };
      }
    }
    if (exists) return;
    if (await this.#bucket.hasFolderBlob(directory, signal)) return;
    await this.#rejectEncodedName(directory, 'directory', signal);
    throw storeError('not-found', 'no key has this prefix', this.#bucket.operationIn('list', directory));
  }

  /** If a key and a prefix share the path, it returns the object. */
  async lookUp(path: RelativePath, signal: AbortSignal): Promise<Entry | undefined> {
    if (!isText(path)) return undefined;
    const object = await this.#bucket.findKey(this.#bucket.operation('list', path), this.#hasVersions, signal);
    if (object !== undefined) return this.#entryOf(object);
    const directories = (await this.#hasDirectory(path, signal)) ? [{ path, ...DIRECTORY }] : [];
    return (await withoutOwnFolder(this, directories, signal))[0];
  }

  async isListed({ path, kind }: Entry, signal: AbortSignal): Promise<boolean> {
    if (kind === 'directory') return this.#hasDirectory(path, signal);
    return (await this.#bucket.findKey(this.#bucket.operation('list', path), this.#hasVersions, signal)) !== undefined;
  }

  async open(listed: Entry, signal: AbortSignal): Promise<SourceFile> {
    const { restore, defersContent = false } = this.#options;
    const operation = this.#bucket.operation('read', listed.path);
    const file = await BucketFile.open(this.#bucket, listed, defersContent, signal).catch(async (error: unknown) => {
      if (hasKind(error, 'not-found')) await this.#rejectEncodedName(listed.path, 'file', signal);
      if (!hasKind(error, 'archived') || restore === undefined) throw error;
      throw await requestRestore(this.#bucket, operation, listed.locator, restore, signal);
    });
    const isUnexpectedlyEmpty =
      file.sizeBytes === 0 && (listed.sizeBytes > 0 || listed.kind === 'directory' || file.mayBeDirectory);
    if (isUnexpectedlyEmpty && !(await this.isListed({ ...listed, kind: 'file' }, signal)))
      throw storeError('not-found', 'there is no such object', operation);
    return file;
  }

  async readLink(path: RelativePath, signal: AbortSignal): Promise<Buffer> {
    const file = await this.open({ path, kind: 'symlink', sizeBytes: 0, mtimeUs: 0 }, signal);
    try {
      if (!file.isLink) throw changedError(this.#bucket.operation('read', path));
      const target = await readAll(file, signal);
      const isIntact = file.md5 === undefined || file.md5 === createHash('md5').update(target).digest('hex');
      if (!isIntact)
        throw storeError(
          'corrupt',
          'what was read has another MD5 than the object',
          this.#bucket.operation('read', path),
        );
      if (target.includes(0))
        throw storeError('invalid-name', "a link's target cannot hold a NUL", this.#bucket.operation('read', path));
      return target;
    } finally {
      await file.close();
    }
  }

  close(): void {
    this.#bucket.close();
  }

  /**
   * Throws if a missing path exists under its URL-decoded name. Some servers encode the keys of a listing without
   * saying so, and those files would all seem to have vanished.
   */
  async #rejectEncodedName(path: RelativePath, kind: Entry['kind'], signal: AbortSignal): Promise<void> {
    const decoded = unescape(path.replaceAll('+', ' ')) as RelativePath;
    if (decoded === path || (await this.stat(decoded, signal, { ...DIRECTORY, path, kind })) === undefined) return;
    const detail = 'the store lists it under an encoded name, and does not say so';
    throw storeError('invalid-name', detail, this.#bucket.operation('read', path));
  }

  async #hasDirectory(path: RelativePath, signal: AbortSignal): Promise<boolean> {
    const bucket = this.#bucket;
    return (
      (await bucket.hasKeysIn(path, this.#hasVersions, signal)) || (path !== ROOT && bucket.hasFolderBlob(path, signal))
    );
  }

  /** Returns a prefix for each of the page's folder blobs that has no key below it. The others have a prefix on some page. */
  async #emptyFoldersIn({ objects, prefixes }: ObjectListing, signal: AbortSignal): Promise<string[]> {
    const empty: string[] = [];
    for (const { key } of objects.filter(({ isFolder }) => isFolder)) {
      const path = this.#pathOf(key);
      if (path === ROOT || prefixes.includes(`${key}/`) || (await this.#bucket.hasKeysIn(path, false, signal)))
        continue;
      empty.push(`${key}/`);
    }
    return empty;
  }

  #entryOf({
    key,
    sizeBytes,
    modifiedMs,
    etag,
    versionId = '',
    isLink,
    isDeleteMarker,
    isArchived,
  }: ListedObject): Entry {
    return {
      path: this.#pathOf(key),
      kind: 'file',
      sizeBytes,
      // The time is rounded down to match a HEAD, which gives whole seconds.
      mtimeUs: Math.floor(modifiedMs / 1000) * 1e6,
      version: versionOf(isLink ? randomUUID() : etag + versionId),
      etag: identityInEtag(etag),
      isOpaque: isLink,
      isDeleted: isDeleteMarker,
      isArchived,
    };
  }

  #pathOf(key: string): RelativePath {
    return pathFrom(key).slice(this.#prefixBytes) as RelativePath;
  }
}
