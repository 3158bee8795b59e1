import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { hasKind } from '../../model/ferry-error.ts';
import { keptHeadersOf, type ObjectHeaders } from '../../model/headers.ts';
import { CRC32C } from '../../util/crc.ts';
import type { RangeReader, SourceFile } from '../contract/source.ts';
import { changedError, type Operation } from '../net/errors.ts';
import { bodyOf, HttpRange, rangeHeader, totalBytesOf, type PositionedBody } from '../net/http-range.ts';
import type { Reply } from '../net/http-reply.ts';
import type { UrlClient } from './url-client.ts';

export interface UrlAttributes {
  /** The size is undefined if the server does not send it. */
  readonly sizeBytes: number | undefined;
  readonly mtimeUs: number | undefined;
  /** The ETag and the time, which change with the content. It is undefined if the server sends neither. */
  readonly validator: string | undefined;
}

/** Reads a file's attributes from the reply to a range that starts at 0. Status 416 then means an empty file. */
export function attributesOf(reply: Reply): UrlAttributes {
  const { etag, 'last-modified': modified } = reply.headers;
  return {
    sizeBytes: reply.status === 416 ? 0 : totalBytesOf(reply),
    mtimeUs: timeMsOf(modified) * 1000 || undefined,
    validator: (etag ?? modified) && `${etag} ${modified}`,
  };
}

/** Reads a body to its end and returns its size, for a server that does not send sizes. */
export async function countBytes(reply: Reply): Promise<number> {
  let bytes = 0;
  for await (const chunk of reply.chunks()) bytes += chunk.length;
  return bytes;
}

/** Parses an HTTP date. The `asctime` format names no time zone, but it is in GMT like the other formats. */
function timeMsOf(date = ''): number {
  return Date.parse(date.replace(/:\d\d \d{4}$/, '$& GMT'));
}

/**
 * Whether the validator identifies the content. Two different contents may share a weak ETag, or a modification time
 * within the current second.
 */
function hasStrongValidator({ headers: { etag, date, 'last-modified': modified } }: Reply): boolean {
  if (etag !== undefined) return !etag.startsWith('W/');
  return (timeMsOf(date) || Date.now()) - timeMsOf(modified) >= 1000;
}

/** One version of the file behind a URL. */
export class UrlFile implements SourceFile {
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  readonly version: string;
  readonly headers: ObjectHeaders;
  readonly isSequential: boolean;
  readonly #client: UrlClient;
  readonly #url: string;
  readonly #operation: Operation;
  readonly #validator: string | undefined;
  /** Without a strong validator, two versions cannot be told apart, so the whole file must come in one reply. */
  readonly #canCombineReplies: boolean;
  /** The first reply's body, while no range is reading it. In a sequential file, each range passes it to the next. */
  #idleBody: PositionedBody | undefined;
  readonly #firstBody: PositionedBody;
  #hasRequestedAgain = false;
  /** The CRC32C of the file's first bytes, as far as they have been read in order. */
  #start = { lengthBytes: 0, crc32c: 0 };

  private constructor(client: UrlClient, url: string, operation: Operation, reply: Reply, sizeBytes: number) {
    const { mtimeUs, validator } = attributesOf(reply);
    this.#client = client;
    this.#url = url;
    this.#operation = operation;
    this.#validator = validator;
    this.#firstBody = bodyOf(reply);
    this.#idleBody = this.#firstBody;
    this.sizeBytes = sizeBytes;
    this.mtimeUs = mtimeUs ?? Date.now() * 1000;
    this.headers = reply.status === 416 ? {} : keptHeadersOf(reply.headers);
    this.#canCombineReplies = !client.unstableUrls.delete(url) && hasStrongValidator(reply);
    this.isSequential = reply.status !== 206 || !this.#canCombineReplies;
    this.version = `${this.#canCombineReplies ? validator : randomUUID()}:${sizeBytes}`;
  }

  static async open(client: UrlClient, url: string, operation: Operation, signal: AbortSignal): Promise<UrlFile> {
    const reply = await client.get(url, { range: 'bytes=0-' }, operation, signal);
    const { sizeBytes } = attributesOf(reply);
    if (sizeBytes !== undefined) return new UrlFile(client, url, operation, reply, sizeBytes);
    const countedBytes = await countBytes(reply);
    return new UrlFile(client, url, operation, await client.get(url, {}, operation, signal), countedBytes);
  }

  range(offsetBytes: number, lengthBytes: number, signal: AbortSignal): RangeReader {
    const open = async (): Promise<PositionedBody> => {
      const idleBody = this.#idleBody;
      if (idleBody === undefined || !this.#canReadFrom(idleBody, offsetBytes)) {
        if (!this.#canCombineReplies) throw changedError(this.#operation);
        return bodyOf(await this.#requestAgain({ range: rangeHeader(offsetBytes, lengthBytes) }, signal));
      }
      this.#idleBody = undefined;
      return idleBody;
    };
    const release = (body: PositionedBody): void => {
      if (body === this.#firstBody && (this.isSequential || body.positionBytes === this.sizeBytes))
        this.#idleBody = body;
      else body.reply.close();
    };
    const reader = new HttpRange(offsetBytes, open, this.#operation, signal, release);
    let positionBytes = offsetBytes;
    const read = async (into: Buffer): Promise<number> => {
      await reader.read(into);
      const crc32c = CRC32C.of(into);
      const start = this.#start;
      if (positionBytes === start.lengthBytes)
        this.#start = {
          lengthBytes: positionBytes + into.length,
          crc32c: CRC32C.join(start.crc32c, crc32c, into.length),
        };
      positionBytes += into.length;
      return crc32c;
    };
    return { read, close: () => reader.close() };
  }

  async requireUnchanged(signal: AbortSignal): Promise<void> {
    if (this.#firstBody.reply.status === 416) return;
    const isWhole = this.#firstBody.positionBytes === this.sizeBytes && !this.#hasRequestedAgain;
    if (isWhole && (await this.#firstBody.reply.next()) !== undefined) throw changedError(this.#operation);
    // A server may send a file while it is being rewritten, so even a single reply may mix two versions.
    if (this.#validator === undefined || this.sizeBytes === 0) return;
    try {
      (await this.#requestAgain({ range: rangeHeader(0, 1) }, signal)).close();
    } catch (error) {
      // A link may be good for only so many downloads.
      if (isWhole && hasKind(error, 'not-found')) return;
      if (!isWhole || !hasKind(error, 'changed') || !(await this.#hasSameContent(signal))) throw error;
      this.#client.unstableUrls.delete(this.#url);
    }
  }

  async close(): Promise<void> {
    this.#firstBody.reply.close();
  }

  /** Several servers behind one address may each have their own validator for the same content. */
  async #hasSameContent(signal: AbortSignal): Promise<boolean> {
    const reply = await this.#client.get(this.#url, {}, this.#operation, signal);
    const again = { lengthBytes: 0, crc32c: 0 };
    for await (const chunk of reply.chunks()) {
      again.crc32c = CRC32C.of(chunk, again.crc32c);
      again.lengthBytes += chunk.length;
    }
    return again.lengthBytes === this.sizeBytes && isDeepStrictEqual(again, this.#start);
  }

  /** A sequential file skips forward in its body. For any other file, a new request costs less. */
  #canReadFrom({ positionBytes }: PositionedBody, offsetBytes: number): boolean {
    return this.isSequential ? positionBytes <= offsetBytes : positionBytes === offsetBytes;
  }

  async #requestAgain(headers: Readonly<Record<string, string>>, signal: AbortSignal): Promise<Reply> {
    // An unread first reply would occupy a connection that other requests need.
    if (!this.isSequential) {
      this.#idleBody?.reply.close();
      this.#idleBody = undefined;
    }
    this.#hasRequestedAgain = true;
    const reply = await this.#client.get(this.#url, headers, this.#operation, signal);
    const { sizeBytes = this.sizeBytes, validator } = attributesOf(reply);
    if (validator !== undefined && validator === this.#validator && sizeBytes === this.sizeBytes) return reply;
    reply.close();
    // The next try reads the file in one reply.
    this.#client.unstableUrls.add(this.#url);
    throw changedError(this.#operation);
  }
}
