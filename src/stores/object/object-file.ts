import type { Entry } from '../../model/entry.ts';
import type { ObjectHeaders } from '../../model/headers.ts';
import { MIB } from '../../model/units.ts';
import type { RangeReader, SourceFile } from '../contract.ts';
import { changedError, storeError, type Operation } from '../net/errors.ts';
import { AS_STORED } from '../net/http-client.ts';
import { bodyOf, HttpRange, rangeHeader, totalBytesOf, type Body } from '../net/http-range.ts';
import type { Reply } from '../net/http-reply.ts';
import { textPathOf } from '../net/names.ts';
import type { Bucket } from './bucket.ts';
import type { Call } from './dialect.ts';
import { describedBy, versionKeyOf } from './object-headers.ts';

/** Up to this size, the request that opens an object also brings it. */
const ONE_REQUEST_BYTES = 4 * MIB;

/** One version of an object. Each request after the first is tied to its ETag. */
export class BucketFile implements SourceFile {
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  readonly version: string;
  readonly versionId: string | undefined;
  readonly versionKey: string;
  readonly headers: ObjectHeaders;
  readonly md5: string | undefined;
  readonly crc64: string | undefined;
  readonly #bucket: Bucket;
  readonly #call: Call;
  readonly #operation: Operation;
  readonly #etag: string;
  readonly #opening: Body | undefined;
  #isOpeningTaken = false;

  private constructor(bucket: Bucket, call: Call, operation: Operation, reply: Reply) {
    const { service } = bucket;
    this.#bucket = bucket;
    this.#call = call;
    this.#operation = operation;
    this.#etag = reply.headers.etag ?? '';
    this.#opening = call.method === 'GET' ? bodyOf(reply) : undefined;
    this.sizeBytes = reply.lengthBytes ?? 0;
    ({ mtimeUs: this.mtimeUs, headers: this.headers } = describedBy(reply.headers, service.headerPrefix));
    ({ md5: this.md5, crc64: this.crc64 } = service.checksumsOf(reply.headers));
    this.versionId = call.query?.versionId ?? reply.headers[`${service.headerPrefix}version-id`];
    this.versionKey = versionKeyOf(this.#etag, this.versionId);
    this.version = `${this.#etag}:${this.sizeBytes}:${this.mtimeUs}:${this.versionId}`;
  }

  static async open(bucket: Bucket, { path, sizeBytes, locator }: Entry, signal: AbortSignal): Promise<BucketFile> {
    const operation = bucket.operation('read', path);
    const call: Call = {
      method: 'GET',
      key: textPathOf(operation),
      query: locator ? { versionId: locator } : {},
      headers: AS_STORED,
    };
    for (const method of sizeBytes <= ONE_REQUEST_BYTES ? ['GET', 'HEAD'] : ['HEAD']) {
      const reply = await bucket.send({ ...call, method }, operation, signal);
      if (reply.lengthBytes !== undefined) return new BucketFile(bucket, { ...call, method }, operation, reply);
      reply.close();
    }
    throw storeError('io', 'the server does not give its size', operation);
  }

  range(offsetBytes: number, lengthBytes: number, signal: AbortSignal): RangeReader {
    const open = (): Promise<Body> | Body => {
      if (this.#opening === undefined || this.#isOpeningTaken) return this.#get(offsetBytes, lengthBytes, signal);
      this.#isOpeningTaken = true;
      if (offsetBytes === 0) return this.#opening;
      this.#opening.reply.close();
      return open();
    };
    return new HttpRange(offsetBytes, open, this.#operation, signal);
  }

  async requireUnchanged(signal: AbortSignal): Promise<void> {
    if (this.#opening?.positionBytes === this.sizeBytes) return;
    const now = await this.#bucket.head(this.#operation, signal, this.#call.query?.versionId);
    if (now === undefined || (now.etag ?? '') !== this.#etag) throw changedError(this.#operation);
  }

  async close(): Promise<void> {
    this.#opening?.reply.close();
  }

  async #get(offsetBytes: number, lengthBytes: number, signal: AbortSignal): Promise<Body> {
    const headers = {
      ...AS_STORED,
      range: rangeHeader(offsetBytes, lengthBytes),
      ...(this.#etag && { 'if-match': this.#etag }),
    };
    const reply = await this.#bucket.send({ ...this.#call, method: 'GET', headers }, this.#operation, signal);
    if ((reply.headers.etag ?? '') === this.#etag && (totalBytesOf(reply) ?? this.sizeBytes) === this.sizeBytes)
      return bodyOf(reply);
    reply.close();
    throw changedError(this.#operation);
  }
}
