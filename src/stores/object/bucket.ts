import { asStoreWide, FerryError, hasKind, messageOf } from '../../model/ferry-error.ts';
import type { BucketLocation } from '../../model/location.ts';
import { pathFrom, ROOT, type RelativePath } from '../../model/relative-path.ts';
import type { FileStat, VersionHistory } from '../contract.ts';
import { Backoff } from '../middleware/retry.ts';
import { type Operation, storeError, TransientError } from '../net/errors.ts';
import { HttpClient } from '../net/http-client.ts';
import type { Reply } from '../net/http-reply.ts';
import { textPathOf } from '../net/names.ts';
import {
  decodedKey,
  type Call,
  type Control,
  type Fields,
  type Listed,
  type Listing,
  type Relay,
  type Dialect,
} from './dialect.ts';
import { describedBy, versionKeyOf } from './object-headers.ts';
import { codeIn, refusal } from './refusals.ts';

const SKEW_MS = 60_000;
const LISTING_END = /<\/(ListBucketResult|ListVersionsResult|EnumerationResults)>\s*$/;

/** Signed requests to one bucket, tried again where that may help. Whatever it is told is a refusal, it throws. */
export class Bucket {
  readonly service: Dialect;
  /** False once the store has refused a conditional write, and taken a plain one. */
  takesConditions = true;
  readonly #prefix: string;
  readonly #http: HttpClient;
  readonly #backoff = new Backoff();
  #control: Promise<Control> | undefined;
  /** How far the server's clock is ahead. */
  #skewMs = 0;

  constructor(location: BucketLocation, dialect: Dialect) {
    this.service = dialect;
    this.#prefix = pathFrom(location.prefix);
    this.#http = new HttpClient(location.domain, location.connectionOptions);
  }

  get repeats(): number {
    return this.#backoff.repeats;
  }

  operation(operation: string, path: string): Operation {
    return { verb: operation, path: this.#prefix + path };
  }

  /** What the keys in a directory start with. */
  operationIn(operation: string, directory: RelativePath): Operation {
    return this.operation(operation, directory === ROOT ? '' : `${directory}/`);
  }

  /** The caller reads or closes the reply. */
  send(call: Call, operation: Operation, signal: AbortSignal): Promise<Reply> {
    return this.#backoff.run(() => this.sendOnce(call, operation, signal), signal);
  }

  /** The same, with no second try. */
  async sendOnce(call: Call, operation: Operation, signal: AbortSignal): Promise<Reply> {
    const skewMs = this.#skewMs;
    const reply = await this.#http.send(
      () => this.service.sign(call, new Date(Date.now() + skewMs)),
      call,
      operation,
      signal,
    );
    const { status, headers } = reply;
    if (status < 300) return reply;
    const text = await reply.text();
    // The reply to a HEAD has no body.
    const code =
      codeIn(text) ??
      headers['x-ms-error-code'] ??
      (call.method === 'HEAD' && status === 404 ? 'NoSuchKey' : undefined);
    const serverSkewMs = Date.parse(headers.date ?? '') - Date.now();
    if (status === 403 && (code === 'RequestTimeTooSkewed' || Math.abs(serverSkewMs - skewMs) > SKEW_MS)) {
      this.#skewMs = serverSkewMs || 0;
      throw new TransientError('broken', "this machine's clock is too far from the server's", operation);
    }
    throw refusal(status, code, text, operation);
  }

  relay(operation: Operation, signal: AbortSignal): Relay {
    return (call) =>
      this.#backoff.run(async () => {
        const reply = await this.sendOnce(call, operation, signal);
        const text = await reply.text();
        // A request that takes long has its status before its result.
        if (codeIn(text) !== undefined) throw refusal(500, codeIn(text), text, operation);
        if (operation.isListing && !LISTING_END.test(text))
          throw new TransientError('broken', 'the reply is not a listing', operation);
        return { status: reply.status, headers: reply.headers, text };
      }, signal);
  }

  /** Has the vendor's library make a call about the key of `doing`. */
  async control<Result>(
    operation: Operation,
    signal: AbortSignal,
    use: (control: Control, relay: Relay, key: string) => Promise<Result>,
  ): Promise<Result> {
    const control = await (this.#control ??= this.service.control());
    try {
      return await use(control, this.relay(operation, signal), textPathOf(operation));
    } catch (error) {
      signal.throwIfAborted();
      throw error instanceof FerryError
        ? error
        : storeError('io', `the reply makes no sense: ${messageOf(error)}`, operation);
    }
  }

  /** Undefined if there is no such object. */
  async head(operation: Operation, signal: AbortSignal, versionId?: string): Promise<Fields | undefined> {
    const key = textPathOf(operation);
    if (key === '') return undefined;
    try {
      return (await this.send({ method: 'HEAD', key, query: versionId ? { versionId } : {} }, operation, signal))
        .headers;
    } catch (error) {
      if (hasKind(error, 'not-found')) return undefined;
      throw error;
    }
  }

  async statObject(path: RelativePath, signal: AbortSignal): Promise<FileStat | undefined> {
    const reply = await this.head(this.operation('look up', path), signal);
    return (
      reply && {
        kind: 'file',
        sizeBytes: Number(reply['content-length']),
        ...describedBy(reply, this.service.headerPrefix),
      }
    );
  }

  async hasKeysIn(directory: RelativePath, hasVersions: boolean, signal: AbortSignal): Promise<boolean> {
    const operation = this.operationIn('list', directory);
    if (!hasVersions) {
      const { text } = await this.#peek(operation, signal);
      if (/<(Contents|Blob)>/.test(text)) return true;
      // A page may be empty and yet not the last.
      if (!/<IsTruncated>true|<NextMarker>[^<]/.test(text)) return false;
    }
    for await (const { objects, prefixes } of this.pages(operation, {}, hasVersions, signal))
      if (objects.length + prefixes.length > 0) return true;
    return false;
  }

  async check(signal: AbortSignal): Promise<void> {
    await this.#peek(this.operationIn('list', ROOT), signal).catch((error: unknown) =>
      Promise.reject(asStoreWide(error)),
    );
  }

  /** The pages of one level of keys, decoded. */
  async *pages(operation: Operation, from: Fields, hasVersions: boolean, signal: AbortSignal): AsyncGenerator<Listing> {
    const listOperation: Operation = { ...operation, isListing: true };
    const asked = new Set<string>();
    for (let next: Fields | undefined = from; next !== undefined;) {
      const page: Fields = next;
      // Only a few are kept, which is enough to catch a server that goes round in circles.
      if (asked.size > 100) asked.clear();
      asked.add(JSON.stringify(page));
      const listing: Listing = await this.control(listOperation, signal, async (control, relay, prefix) => {
        const raw = await ((hasVersions && control.listVersions?.(relay, prefix, page)) ||
          control.list(relay, prefix, page));
        const objects = raw.objects.map((object): Listed => ({
          ...object,
          key: decodedKey(object.key, raw.isEncoded),
        }));
        const prefixes = raw.prefixes.map((each) => decodedKey(each, raw.isEncoded));
        if (![...prefixes, ...objects.map(({ key }) => key)].every((key) => key.startsWith(prefix)))
          throw storeError('io', 'the listing holds keys from elsewhere', operation);
        return { ...raw, objects, prefixes };
      });
      // Before the page is given out, or whoever went on from its cursor would get it again.
      if (asked.has(JSON.stringify(listing.next))) throw storeError('io', 'the listing makes no progress', operation);
      yield listing;
      next = listing.next;
    }
  }

  async historyOf(path: RelativePath, signal: AbortSignal): Promise<VersionHistory> {
    const operation = this.operation('list', path);
    const key = textPathOf(operation);
    const found: Listed[] = [];
    for await (const { objects, prefixes } of this.pages(operation, {}, true, signal)) {
      const own = objects.filter((object) => object.key === key);
      found.push(...own);
      // The key sorts before all that start with it.
      if (own.length < objects.length + prefixes.length) break;
    }
    return {
      versions: found
        .filter((each) => !each.isDeleteMarker)
        .map(({ versionId: id = 'null', etag, sizeBytes }) => ({ id, versionKey: versionKeyOf(etag, id), sizeBytes }))
        .reverse(),
      isDeleted: found.some((each) => each.isDeleteMarker && each.isLatest),
    };
  }

  close(): void {
    this.#http.close();
  }

  async #peek(operation: Operation, signal: AbortSignal): ReturnType<Relay> {
    const relay = this.relay({ ...operation, isListing: true }, signal);
    return relay({ method: 'GET', key: '', query: this.service.peekQuery(textPathOf(operation)) });
  }
}
