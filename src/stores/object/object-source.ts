import { randomUUID } from 'node:crypto';
import type { Entry } from '../../model/entry.ts';
import { hasKind } from '../../model/ferry-error.ts';
import { pathFrom, ROOT, type RelativePath } from '../../model/relative-path.ts';
import type { FileStat, VersionHistory, ListingPage, Source, SourceCapabilities, SourceFile } from '../contract.ts';
import { storeError } from '../net/errors.ts';
import { isText, versionOf } from '../net/names.ts';
import type { Bucket } from './bucket.ts';
import type { Fields } from './dialect.ts';
import { BucketFile } from './object-file.ts';

export const BUCKET_CONCURRENCY = 32;
const DIRECTORY = { kind: 'directory', sizeBytes: 0, mtimeUs: 0 } as const;

/** Keys that go on with `/` right after the prefix have no directory that could be named, so the root lists them last. */
interface Cursor {
  readonly from?: Fields;
  readonly slashed?: 'due' | 'begun';
}

/** A bucket as a tree: each `/` in a key ends the name of a directory. */
export class BucketSource implements Source {
  readonly capabilities: SourceCapabilities = {
    timePrecisionUs: 1,
    concurrency: BUCKET_CONCURRENCY,
    partConcurrency: 4,
    lacksDirectoryTimes: true,
  };
  readonly #bucket: Bucket;
  readonly #hasVersions: boolean;
  readonly #prefixBytes: number;

  /** With `hasVersions`, it also lists keys that a delete marker hides. */
  constructor(bucket: Bucket, hasVersions: boolean) {
    this.#bucket = bucket;
    this.#hasVersions = hasVersions;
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
    return (await this.#bucket.hasKeysIn(path, this.#hasVersions, signal)) || isWholeBucket ? DIRECTORY : undefined;
  }

  versionsOf(path: RelativePath, signal: AbortSignal): Promise<VersionHistory> {
    return this.#bucket.historyOf(path, signal);
  }

  async *list(directory: RelativePath, cursor: string | undefined, signal: AbortSignal): AsyncGenerator<ListingPage> {
    let { from, slashed } = JSON.parse(cursor ?? '{"from":{}}') as Cursor;
    let isThere = cursor !== undefined || directory === ROOT;
    while (from !== undefined) {
      const operation =
        slashed === 'begun' ? this.#bucket.operation('list', '/') : this.#bucket.operationIn('list', directory);
      for await (const { objects, prefixes, next } of this.#bucket.pages(operation, from, this.#hasVersions, signal)) {
        isThere ||= objects.length + prefixes.length > 0;
        const entries: Entry[] = [];
        for (const prefix of prefixes) {
          const path = this.#pathOf(prefix.slice(0, -1));
          if (path === ROOT) slashed = 'due';
          else entries.push({ path, ...DIRECTORY });
        }
        for (const { key, sizeBytes, modifiedMs, etag, versionId = '', isLatest = true, isLink } of objects) {
          const path = this.#pathOf(key);
          const isMarker = sizeBytes === 0 && key.endsWith('/');
          // A HEAD gives whole seconds.
          const mtimeUs = Math.floor(modifiedMs / 1000) * 1e6;
          const version = versionOf(isLink ? randomUUID() : etag + versionId);
          if (isLatest && !isMarker) entries.push({ path, kind: 'file', sizeBytes, mtimeUs, version });
        }
        from = next;
        if (next === undefined && slashed === 'due') [from, slashed] = [{}, 'begun'];
        yield { entries, cursor: JSON.stringify({ from, slashed } satisfies Cursor) };
      }
    }
    if (isThere) return;
    await this.#refuseMisread(directory, 'directory', signal);
    throw storeError('not-found', 'no key starts so', this.#bucket.operationIn('list', directory));
  }

  /** A key comes first among those that start with it. */
  async isListed({ path, kind }: Entry, signal: AbortSignal): Promise<boolean> {
    if (kind === 'directory') return this.#bucket.hasKeysIn(path, this.#hasVersions, signal);
    const operation = this.#bucket.operation('list', path);
    for await (const { objects, prefixes } of this.#bucket.pages(operation, {}, this.#hasVersions, signal))
      if (objects.length + prefixes.length > 0) return objects.some(({ key }) => this.#pathOf(key) === path);
    return false;
  }

  open(listed: Entry, signal: AbortSignal): Promise<SourceFile> {
    return BucketFile.open(this.#bucket, listed, signal).catch(async (error: unknown) => {
      if (hasKind(error, 'not-found')) await this.#refuseMisread(listed.path, 'file', signal);
      throw error;
    });
  }

  close(): void {
    this.#bucket.close();
  }

  /** Some servers encode the keys of a listing and do not say so. Those names would all seem to have vanished. */
  async #refuseMisread(path: RelativePath, kind: Entry['kind'], signal: AbortSignal): Promise<void> {
    const decoded = unescape(path.replaceAll('+', ' ')) as RelativePath;
    if (decoded === path || (await this.stat(decoded, signal, { ...DIRECTORY, path, kind })) === undefined) return;
    const detail = 'the store lists it under an encoded name, and does not say so';
    throw storeError('invalid-name', detail, this.#bucket.operation('read', path));
  }

  #pathOf(key: string): RelativePath {
    return pathFrom(key).slice(this.#prefixBytes) as RelativePath;
  }
}
