import { asStoreWide, FerryError, hasKind, messageOf } from '../../model/ferry-error.ts';
import { escapeMessage } from '../../model/escape.ts';
import type { BucketLocation } from '../../model/location.ts';
import { pathFrom, ROOT, type RelativePath } from '../../model/relative-path.ts';
import type { SourceFile } from '../contract/source.ts';
import type { FileStat, VersionHistory } from '../contract/store.ts';
import { Backoff } from '../middleware/retry.ts';
import { type Operation, storeError, TransientError } from '../net/errors.ts';
import { HttpClient } from '../net/http-client.ts';
import type { Reply } from '../net/http-reply.ts';
import { rangeHeader } from '../net/http-range.ts';
import { textPathOf } from '../net/names.ts';
import {
  decodeKey,
  type BucketRequest,
  type ControlApi,
  type Fields,
  type ListedObject,
  type ListRequest,
  type ObjectListing,
  type Relay,
  type Dialect,
} from './dialect.ts';
import { errorCodeIn, errorFromReply, mayBeExpiredLogin } from './error-replies.ts';
import { identityInEtag, metadataOf, versionKeyOf } from './object-headers.ts';
import { posixMetadataIn } from './posix-headers.ts';

const MAX_CLOCK_SKEW_MS = 60_000;
const MAX_KEY_BYTES = 1024;
/** Linux takes no longer target for a symbolic link. */
const MAX_LINK_BYTES = 4095;
const MAX_SEEN_CURSORS = 100;
const LISTING_END = /<\/(ListBucketResult|ListVersionsResult|EnumerationResults)>\s*$/;

export interface ListOptions extends Partial<Pick<ListRequest, 'from' | 'isFlat'>> {
  readonly hasVersions?: boolean;
}

/** Sends signed requests to one bucket, and retries them after transient errors. An error reply is thrown. */
export class Bucket {
  readonly location: BucketLocation;
  readonly dialect: Dialect;
  /** Becomes false once the store has rejected a conditional write and accepted a plain one. */
  supportsConditionalWrites = true;
  readonly #showsLinks: boolean;
  readonly #prefix: string;
  readonly #http: HttpClient;
  readonly #backoff = new Backoff();
  #control: Promise<ControlApi> | undefined;
  /** How far the server's clock is ahead of this machine's. */
  #clockSkewMs = 0;

  /** Without `showsLinks`, an object that stands for a symbolic link is a file like any other. */
  constructor(location: BucketLocation, dialect: Dialect, showsLinks = false) {
    this.#showsLinks = showsLinks;
    this.location = location;
    this.dialect = dialect;
    this.#prefix = pathFrom(location.prefix);
    this.#http = new HttpClient(location.domain, location.connectionOptions);
  }

  /** The number of requests that have been retried. */
  get retryCount(): number {
    return this.#backoff.retryCount;
  }

  operation(verb: string, path: string): Operation {
    return { verb, path: this.#prefix + path };
  }

  /** Returns an operation whose path is the prefix of the keys in a directory. */
  operationIn(verb: string, directory: RelativePath): Operation {
    return this.operation(verb, directory === ROOT ? '' : `${directory}/`);
  }

  /** Returns the operation's key. Throws if the store would reject or alter it. */
  requireValidKey(operation: Operation): string {
    const key = textPathOf(operation);
    const hasBadLength = key === '' || operation.path.length > (this.dialect.maxKeyBytes ?? MAX_KEY_BYTES);
    const objection = hasBadLength ? `a key has 1 to ${MAX_KEY_BYTES} bytes` : this.dialect.keyProblem?.(key);
    if (objection !== undefined) throw storeError('invalid-name', objection, operation);
    return key;
  }

  /** Sends a request, with retries. The caller must read or close the reply. */
  send(request: BucketRequest, operation: Operation, signal: AbortSignal): Promise<Reply> {
    return this.#backoff.run(() => this.sendOnce(request, operation, signal), signal);
  }

  /** Sends a request without retries. The caller must read or close the reply. */
  async sendOnce(request: BucketRequest, operation: Operation, signal: AbortSignal): Promise<Reply> {
    const skewMs = this.#clockSkewMs;
    const sentAtMs = Date.now();
    const reply = await this.#http.send(
      () => this.dialect.sign(request, new Date(Date.now() + skewMs)),
      request,
      operation,
      signal,
    );
    const { status, headers } = reply;
    this.dialect.completeReply?.(headers);
    if (status < 300) return reply;
    const text = await reply.text();
    // The reply to a HEAD has no body.
    const code =
      errorCodeIn(text) ??
      headers['x-ms-error-code'] ??
      (request.method === 'HEAD' && status === 404 ? 'NoSuchKey' : undefined);
    const serverSkewMs = Date.parse(headers.date ?? '') - Date.now();
    if (status === 403 && (code === 'RequestTimeTooSkewed' || Math.abs(serverSkewMs - skewMs) > MAX_CLOCK_SKEW_MS)) {
      this.#clockSkewMs = serverSkewMs || 0;
      throw new TransientError('broken', "this machine's clock is too far from the server's", operation);
    }
    const refusal = { status, code, text, headers };
    const error = errorFromReply(refusal, operation);
    if (mayBeExpiredLogin(refusal) && this.dialect.login?.renewAfterRefusal(sentAtMs))
      throw new TransientError('broken', error.detail, operation, error);
    throw error;
  }

  relay(operation: Operation, signal: AbortSignal): Relay {
    return (request) =>
      this.#backoff.run(async () => {
        const reply = await this.sendOnce(request, operation, signal);
        const text = await reply.text();
        // A slow request gets status 200 before its result is known, so the body may still hold an error.
        const code = errorCodeIn(text);
        if (code !== undefined) throw errorFromReply({ status: 500, code, text, headers: reply.headers }, operation);
        if (operation.isListing && !LISTING_END.test(text))
          throw new TransientError('broken', 'the reply is not a listing', operation);
        return { status: reply.status, headers: reply.headers, text };
      }, signal);
  }

  /** Runs `use` with the vendor's SDK and the operation's key. An error of the SDK itself becomes an I/O error. */
  async control<Result>(
    operation: Operation,
    signal: AbortSignal,
    use: (control: ControlApi, relay: Relay, key: string) => Promise<Result>,
  ): Promise<Result> {
    this.#control ??= this.dialect.control();
    const control = await this.#control;
    try {
      return await use(control, this.relay(operation, signal), textPathOf(operation));
    } catch (error) {
      signal.throwIfAborted();
      throw error instanceof FerryError
        ? error
        : storeError('io', `the reply cannot be parsed: ${messageOf(error)}`, operation);
    }
  }

  /** Returns the object's headers, or undefined if there is no such object. */
  async head(operation: Operation, signal: AbortSignal, versionId?: string): Promise<Fields | undefined> {
    const key = textPathOf(operation);
    if (key === '') return undefined;
    try {
      const reply = await this.send({ method: 'HEAD', key, query: versionId ? { versionId } : {} }, operation, signal);
      return reply.headers;
    } catch (error) {
      if (hasKind(error, 'not-found')) return undefined;
      throw error;
    }
  }

  /** Reads at most one byte, and throws what a read of the object would. A HEAD succeeds even for an archived object. */
  async probeRead(operation: Operation, isEmpty: boolean, signal: AbortSignal, versionId?: string): Promise<void> {
    const headers = { ...this.dialect.readHeaders, ...(isEmpty ? {} : { range: rangeHeader(0, 1) }) };
    const query: Fields = versionId ? { versionId } : {};
    (await this.send({ method: 'GET', key: textPathOf(operation), query, headers }, operation, signal)).close();
  }

  async statObject(path: RelativePath, signal: AbortSignal): Promise<FileStat | undefined> {
    const headers = await this.head(this.operation('look up', path), signal);
    return headers && this.statusIn(headers);
  }

  /** Describes an object by the headers of a reply that is about all of it. */
  statusIn(reply: Fields): FileStat {
    const { mtimeUs, headers } = metadataOf(reply, this.dialect.headerPrefix);
    const sizeBytes = Number(reply['content-length']);
    if (sizeBytes === 0 && reply['x-ms-meta-hdi_isfolder']?.toLowerCase() === 'true')
      return { kind: 'directory', sizeBytes, mtimeUs };
    const { metadata, isLink } = posixMetadataIn(headers);
    const isShownAsLink = isLink && this.#showsLinks && sizeBytes > 0 && sizeBytes <= MAX_LINK_BYTES;
    return {
      kind: isShownAsLink ? 'symlink' : 'file',
      sizeBytes,
      mtimeUs,
      headers,
      identity: identityInEtag(reply.etag),
      // A link's mode would open a file to everyone.
      metadata: isLink && !isShownAsLink ? undefined : metadata,
    };
  }

  /** Reads the checksums of an object or a part from the headers of a reply, unless the job does not trust them. */
  checksumsOf(reply: Fields): Pick<SourceFile, 'md5' | 'crc64'> {
    return this.location.connectionOptions.trustChecksums === false ? {} : this.dialect.checksumsOf(reply);
  }

  /** Returns what a fresh listing shows for exactly this key. It sorts before all longer keys that start with it. */
  async findKey(operation: Operation, hasVersions: boolean, signal: AbortSignal): Promise<ListedObject | undefined> {
    const wanted = textPathOf(operation);
    for await (const { objects, prefixes } of this.pages(operation, { hasVersions }, signal)) {
      if (objects.length + prefixes.length === 0) continue;
      const versions = objects.filter(({ key, isFolder }) => key === wanted && !isFolder);
      return versions.find(({ isLatest }) => isLatest !== false) ?? versions[0];
    }
    return undefined;
  }

  /** Whether an Azure blob stands for the directory. That is all that shows an empty one in Data Lake storage. */
  async hasFolderBlob(directory: RelativePath, signal: AbortSignal): Promise<boolean> {
    return this.location.type === 'azure' && (await this.statObject(directory, signal))?.kind === 'directory';
  }

  async hasKeysIn(directory: RelativePath, hasVersions: boolean, signal: AbortSignal): Promise<boolean> {
    const operation = this.operationIn('list', directory);
    if (!hasVersions) {
      const { text } = await this.#listFirstKey(operation, signal);
      if (/<(Contents|Blob)>/.test(text)) return true;
      // A page may be empty and yet not the last.
      if (!/<IsTruncated>true|<NextMarker>[^<]/.test(text)) return false;
    }
    for await (const { objects, prefixes } of this.pages(operation, { hasVersions }, signal))
      if (objects.length + prefixes.length > 0) return true;
    return false;
  }

  isVersioned(signal: AbortSignal): Promise<boolean> {
    const operation = this.operation('look up', ROOT);
    return this.control(operation, signal, async (control, relay) => control.isVersioned?.(relay) ?? false);
  }

  async check(signal: AbortSignal): Promise<void> {
    try {
      await this.#listFirstKey(this.operationIn('list', ROOT), signal);
    } catch (error) {
      throw asStoreWide(error);
    }
  }

  /** Yields the pages of a listing of the keys that start with the operation's path, with those keys decoded. */
  async *pages(operation: Operation, options: ListOptions, signal: AbortSignal): AsyncGenerator<ObjectListing> {
    const seenCursors = new Set<string>();
    let cursor: Fields | undefined = options.from ?? {};
    let earlierKeys = new Set<string>();
    while (cursor !== undefined) {
      // The recent cursors are enough to detect a server whose listing loops.
      if (seenCursors.size > MAX_SEEN_CURSORS) seenCursors.clear();
      seenCursors.add(JSON.stringify(cursor));
      const page = await this.#listPage(operation, { ...options, from: cursor }, signal);
      // This check comes before the yield. Otherwise a scan that resumed from the cursor would get the page again.
      if (seenCursors.has(JSON.stringify(page.next)))
        throw storeError('io', 'the listing makes no progress', operation);
      if (!options.hasVersions) earlierKeys = requireNewKeys(page, earlierKeys, operation);
      yield page;
      cursor = page.next;
    }
  }

  /** Returns the versions and the delete markers of a key. */
  async versionsOf(path: RelativePath, signal: AbortSignal): Promise<ListedObject[]> {
    const operation = this.operation('list', path);
    const key = textPathOf(operation);
    const history: ListedObject[] = [];
    for await (const { objects, prefixes } of this.pages(operation, { hasVersions: true }, signal)) {
      const versionsOfKey = objects.filter((object) => object.key === key);
      history.push(...versionsOfKey);
      // A key sorts before all longer keys that start with it, so any other key ends the search.
      if (versionsOfKey.length < objects.length + prefixes.length) break;
    }
    return history;
  }

  async historyOf(path: RelativePath, signal: AbortSignal): Promise<VersionHistory> {
    const history = await this.versionsOf(path, signal);
    return {
      versions: history
        .filter((each) => !each.isDeleteMarker)
        .map(({ versionId: id = 'null', etag, sizeBytes }) => ({ id, versionKey: versionKeyOf(etag, id), sizeBytes }))
        .reverse(),
      isDeleted: history.some((each) => each.isDeleteMarker && each.isLatest),
    };
  }

  close(): void {
    this.#http.close();
    this.dialect.login?.close();
  }

  #listPage(
    operation: Operation,
    { from = {}, hasVersions, isFlat }: ListOptions,
    signal: AbortSignal,
  ): Promise<ObjectListing> {
    return this.control({ ...operation, isListing: true }, signal, async (control, relay, prefix) => {
      const page =
        hasVersions && control.listVersions !== undefined
          ? await control.listVersions(relay, { prefix, from, isFlat })
          : await control.list(relay, { prefix, from, isFlat });
      const objects = page.objects.map((object) => ({ ...object, key: decodeKey(object.key, page.isEncoded) }));
      const prefixes = page.prefixes.map((each) => decodeKey(each, page.isEncoded));
      if (![...prefixes, ...objects.map(({ key }) => key)].every((key) => key.startsWith(prefix)))
        throw storeError('io', 'the listing holds keys outside the requested prefix', operation);
      return { ...page, objects, prefixes };
    });
  }

  async #listFirstKey(operation: Operation, signal: AbortSignal): ReturnType<Relay> {
    const relay = this.relay({ ...operation, isListing: true }, signal);
    return relay({ method: 'GET', key: '', query: this.dialect.firstKeyQuery(textPathOf(operation)) });
  }
}

/**
 * Throws if a page shows a key twice, or one of the page before. XML can make two keys look the same, which would become one
 * copy. Such keys are neighbours, so no earlier page need be remembered. Returns the page's keys.
 */
function requireNewKeys({ objects }: ObjectListing, earlierKeys: Set<string>, operation: Operation): Set<string> {
  const keys = new Set<string>();
  for (const { key } of objects) {
    if (keys.has(key) || earlierKeys.has(key))
      throw storeError(
        'io',
        `it shows the name "${escapeMessage(key)}" twice, so an object may hide behind that name`,
        operation,
      );
    keys.add(key);
  }
  return keys;
}
