import { randomUUID } from 'node:crypto';
import { keptHeadersOf, type ObjectHeaders } from '../../model/headers.ts';
import type { RangeReader, SourceFile } from '../contract.ts';
import { changedError, type Operation } from '../net/errors.ts';
import { bodyOf, HttpRange, rangeHeader, totalBytesOf, type Body } from '../net/http-range.ts';
import type { Reply } from '../net/http-reply.ts';
import type { Web } from './web.ts';

type Get = (headers: Readonly<Record<string, string>>, signal: AbortSignal) => Promise<Reply>;

export interface WebAttributes {
  /** Undefined if the server does not say. */
  readonly sizeBytes: number | undefined;
  readonly mtimeUs: number | undefined;
  /** Changes with the content. Undefined if the server gives nothing of the kind. */
  readonly validator: string | undefined;
}

/** Of a reply to a range that starts at 0, which is refused only if there are no bytes. */
export function attributesOf(reply: Reply): WebAttributes {
  const { etag, 'last-modified': modified } = reply.headers;
  return {
    sizeBytes: reply.status === 416 ? 0 : totalBytesOf(reply),
    mtimeUs: timeMsOf(modified) * 1000 || undefined,
    validator: (etag ?? modified) && `${etag} ${modified}`,
  };
}

/** Only reading it tells the size of a file whose server does not. */
export async function countBytes(reply: Reply): Promise<number> {
  let bytes = 0;
  for (let chunk; (chunk = await reply.next());) bytes += chunk.length;
  return bytes;
}

/** The form of `asctime` names no zone, and is GMT like the others. */
function timeMsOf(date = ''): number {
  return Date.parse(date.replace(/:\d\d \d{4}$/, '$& GMT'));
}

/** Other bytes may share a weak ETag, or the time of a second that is not over. */
function hasStrongValidator({ headers: { etag, date, 'last-modified': modified } }: Reply): boolean {
  if (etag !== undefined) return !etag.startsWith('W/');
  return (timeMsOf(date) || Date.now()) - timeMsOf(modified) >= 1000;
}

export class WebFile implements SourceFile {
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  readonly version: string;
  readonly headers: ObjectHeaders;
  readonly isSequential: boolean;
  readonly #get: Get;
  readonly #operation: Operation;
  readonly #validator: string | undefined;
  /** Without a sure way to tell two versions apart, all must come in one reply. */
  readonly #mayJoin: boolean;
  /** The first reply, while no range is reading it. One that cannot seek hands it on to the next. */
  #parked: Body | undefined;
  readonly #first: Body;
  #hasAskedAgain = false;

  private constructor(get: Get, operation: Operation, reply: Reply, sizeBytes: number) {
    const { mtimeUs, validator } = attributesOf(reply);
    this.#get = get;
    this.#operation = operation;
    this.#validator = validator;
    this.#parked = this.#first = bodyOf(reply);
    this.sizeBytes = sizeBytes;
    this.mtimeUs = mtimeUs ?? Date.now() * 1000;
    this.headers = reply.status === 416 ? {} : keptHeadersOf(reply.headers);
    this.#mayJoin = hasStrongValidator(reply);
    this.isSequential = reply.status !== 206 || !this.#mayJoin;
    this.version = `${this.#mayJoin ? validator : randomUUID()}:${sizeBytes}`;
  }

  static async open(web: Web, url: string, operation: Operation, signal: AbortSignal): Promise<WebFile> {
    const get: Get = (headers, own) => web.get(url, headers, operation, own);
    const reply = await get({ range: 'bytes=0-' }, signal);
    const { sizeBytes } = attributesOf(reply);
    if (sizeBytes !== undefined) return new WebFile(get, operation, reply, sizeBytes);
    const countedBytes = await countBytes(reply);
    return new WebFile(get, operation, await get({}, signal), countedBytes);
  }

  range(offsetBytes: number, lengthBytes: number, signal: AbortSignal): RangeReader {
    const open = async (): Promise<Body> => {
      const parked = this.#parked;
      if (
        parked === undefined ||
        !(this.isSequential ? parked.positionBytes <= offsetBytes : parked.positionBytes === offsetBytes)
      ) {
        if (!this.#mayJoin) throw changedError(this.#operation);
        return bodyOf(await this.#askAgain({ range: rangeHeader(offsetBytes, lengthBytes) }, signal));
      }
      this.#parked = undefined;
      return parked;
    };
    const release = (body: Body): void => {
      if (body === this.#first && (this.isSequential || body.positionBytes === this.sizeBytes)) this.#parked = body;
      else body.reply.close();
    };
    return new HttpRange(offsetBytes, open, this.#operation, signal, release);
  }

  async requireUnchanged(signal: AbortSignal): Promise<void> {
    if (this.#first.reply.status === 416) return;
    const isWhole = this.#first.positionBytes === this.sizeBytes && !this.#hasAskedAgain;
    if (isWhole && (await this.#first.reply.next()) !== undefined) throw changedError(this.#operation);
    // A server sends a file that is being rewritten as it finds it, so one reply may hold two versions.
    if (this.#validator !== undefined && this.sizeBytes > 0)
      (await this.#askAgain({ range: rangeHeader(0, 1) }, signal)).close();
  }

  async close(): Promise<void> {
    this.#first.reply.close();
  }

  async #askAgain(headers: Readonly<Record<string, string>>, signal: AbortSignal): Promise<Reply> {
    // A first reply that nobody will read would keep its connection from the others.
    if (!this.isSequential) this.#parked?.reply.close();
    if (!this.isSequential) this.#parked = undefined;
    this.#hasAskedAgain = true;
    const reply = await this.#get(headers, signal);
    const { sizeBytes = this.sizeBytes, validator } = attributesOf(reply);
    if (validator !== undefined && validator === this.#validator && sizeBytes === this.sizeBytes) return reply;
    reply.close();
    throw changedError(this.#operation);
  }
}
