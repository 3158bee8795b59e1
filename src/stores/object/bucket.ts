import { asStoreWide, FerryError, hasKind, messageOf } from '../../model/ferry-error.ts';
import type { BucketLocation } from '../../model/location.ts';
import { pathFrom, ROOT, type RelativePath } from '../../model/relative-path.ts';
import type { Held, History } from '../contract.ts';
import { Backoff, Passing, storeError, type Doing } from '../net/errors.ts';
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
  type Service,
} from './dialect.ts';
import { describedBy, lineageOf } from './object-headers.ts';
import { codeIn, refusal } from './refusals.ts';

const SKEW_MS = 60_000;
const LISTING_END = /<\/(ListBucketResult|ListVersionsResult|EnumerationResults)>\s*$/;

/** Signed requests to one bucket, tried again where that may help. Whatever it is told is a refusal, it throws. */
export class Bucket {
  readonly service: Service;
  /** False once the store has refused a conditional write, and taken a plain one. */
  takesConditions = true;
  readonly #prefix: string;
  readonly #http: HttpClient;
  readonly #backoff = new Backoff();
  #control: Promise<Control> | undefined;
  /** How far the server's clock is ahead. */
  #skewMs = 0;

  constructor(location: BucketLocation, service: Service) {
    this.service = service;
    this.#prefix = pathFrom(location.prefix);
    this.#http = new HttpClient(location.domain, location.route);
  }

  get repeats(): number {
    return this.#backoff.repeats;
  }

  doing(operation: string, path: string): Doing {
    return { operation, path: this.#prefix + path };
  }

  /** What the keys in a directory start with. */
  doingIn(operation: string, directory: RelativePath): Doing {
    return this.doing(operation, directory === ROOT ? '' : `${directory}/`);
  }

  /** The caller reads or closes the reply. */
  send(call: Call, doing: Doing, signal: AbortSignal): Promise<Reply> {
    return this.#backoff.run(() => this.sendOnce(call, doing, signal), signal);
  }

  /** The same, with no second try. */
  async sendOnce(call: Call, doing: Doing, signal: AbortSignal): Promise<Reply> {
    const skewMs = this.#skewMs;
    const reply = await this.#http.send(
      () => this.service.sign(call, new Date(Date.now() + skewMs)),
      call,
      doing,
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
      throw new Passing('broken', "this machine's clock is too far from the server's", doing);
    }
    throw refusal(status, code, text, doing);
  }

  relay(doing: Doing, signal: AbortSignal): Relay {
    return (call) =>
      this.#backoff.run(async () => {
        const reply = await this.sendOnce(call, doing, signal);
        const text = await reply.text();
        // A request that takes long has its status before its result.
        if (codeIn(text) !== undefined) throw refusal(500, codeIn(text), text, doing);
        if (doing.operation === 'list' && !LISTING_END.test(text))
          throw new Passing('broken', 'the reply is not a listing', doing);
        return { status: reply.status, headers: reply.headers, text };
      }, signal);
  }

  /** Has the vendor's library make a call about the key of `doing`. */
  async control<Result>(
    doing: Doing,
    signal: AbortSignal,
    use: (control: Control, relay: Relay, key: string) => Promise<Result>,
  ): Promise<Result> {
    const control = await (this.#control ??= this.service.control());
    try {
      return await use(control, this.relay(doing, signal), textPathOf(doing));
    } catch (error) {
      signal.throwIfAborted();
      throw error instanceof FerryError
        ? error
        : storeError('io', `the reply makes no sense: ${messageOf(error)}`, doing);
    }
  }

  /** Undefined if there is no such object. */
  async head(doing: Doing, signal: AbortSignal, versionId?: string): Promise<Fields | undefined> {
    const key = textPathOf(doing);
    if (key === '') return undefined;
    try {
      return (await this.send({ method: 'HEAD', key, query: versionId ? { versionId } : {} }, doing, signal)).headers;
    } catch (error) {
      if (hasKind(error, 'not-found')) return undefined;
      throw error;
    }
  }

  async statObject(path: RelativePath, signal: AbortSignal): Promise<Held | undefined> {
    const reply = await this.head(this.doing('look up', path), signal);
    return (
      reply && {
        kind: 'file',
        sizeBytes: Number(reply['content-length']),
        ...describedBy(reply, this.service.headerPrefix),
      }
    );
  }

  async hasKeysIn(directory: RelativePath, hasVersions: boolean, signal: AbortSignal): Promise<boolean> {
    const doing = this.doingIn('list', directory);
    if (!hasVersions) {
      const { text } = await this.#peek(doing, signal);
      if (/<(Contents|Blob)>/.test(text)) return true;
      // A page may be empty and yet not the last.
      if (!/<IsTruncated>true|<NextMarker>[^<]/.test(text)) return false;
    }
    for await (const { objects, prefixes } of this.pages(doing, {}, hasVersions, signal))
      if (objects.length + prefixes.length > 0) return true;
    return false;
  }

  async check(signal: AbortSignal): Promise<void> {
    await this.#peek(this.doingIn('list', ROOT), signal).catch((error: unknown) => Promise.reject(asStoreWide(error)));
  }

  /** The pages of one level of keys, decoded. */
  async *pages(doing: Doing, from: Fields, hasVersions: boolean, signal: AbortSignal): AsyncGenerator<Listing> {
    const asked = new Set<string>();
    for (let next: Fields | undefined = from; next !== undefined;) {
      const page: Fields = next;
      // Only a few are kept, which is enough to catch a server that goes round in circles.
      if (asked.size > 100) asked.clear();
      asked.add(JSON.stringify(page));
      const listing: Listing = await this.control(doing, signal, async (control, relay, prefix) => {
        const raw = await ((hasVersions && control.listVersions?.(relay, prefix, page)) ||
          control.list(relay, prefix, page));
        const objects = raw.objects.map((object): Listed => ({
          ...object,
          key: decodedKey(object.key, raw.isEncoded),
        }));
        const prefixes = raw.prefixes.map((each) => decodedKey(each, raw.isEncoded));
        if (![...prefixes, ...objects.map(({ key }) => key)].every((key) => key.startsWith(prefix)))
          throw storeError('io', 'the listing holds keys from elsewhere', doing);
        return { ...raw, objects, prefixes };
      });
      // Before the page is given out, or whoever went on from its cursor would get it again.
      if (asked.has(JSON.stringify(listing.next))) throw storeError('io', 'the listing makes no progress', doing);
      yield listing;
      next = listing.next;
    }
  }

  async historyOf(path: RelativePath, signal: AbortSignal): Promise<History> {
    const doing = this.doing('list', path);
    const key = textPathOf(doing);
    const found: Listed[] = [];
    for await (const { objects, prefixes } of this.pages(doing, {}, true, signal)) {
      const own = objects.filter((object) => object.key === key);
      found.push(...own);
      // The key sorts before all that start with it.
      if (own.length < objects.length + prefixes.length) break;
    }
    return {
      versions: found
        .filter((each) => !each.isDeleteMarker)
        .map(({ versionId: id = 'null', etag, sizeBytes }) => ({ id, lineage: lineageOf(etag, id), sizeBytes }))
        .reverse(),
      isDeleted: found.some((each) => each.isDeleteMarker && each.isLatest),
    };
  }

  close(): void {
    this.#http.close();
  }

  async #peek(doing: Doing, signal: AbortSignal): ReturnType<Relay> {
    return this.relay(doing, signal)({ method: 'GET', key: '', query: this.service.peekQuery(textPathOf(doing)) });
  }
}
