import type { Entry } from '../../model/entry.ts';
import { hasKind } from '../../model/ferry-error.ts';
import type { ObjectHeaders, Tags } from '../../model/headers.ts';
import type { Metadata } from '../../model/metadata.ts';
import { MIB } from '../../model/units.ts';
import type { ObjectOrigin, RangeReader, SourceFile } from '../contract/source.ts';
import type { FileStat } from '../contract/store.ts';
import { changedError, ignoreUnlessTransient, storeError, type Operation } from '../net/errors.ts';
import { bodyOf, HttpRange, rangeHeader, totalBytesOf, type PositionedBody } from '../net/http-range.ts';
import type { Reply } from '../net/http-reply.ts';
import { textPathOf } from '../net/names.ts';
import type { Bucket } from './bucket.ts';
import type { BucketRequest } from './dialect.ts';
import { versionKeyOf } from './object-headers.ts';
import { readTags } from './tags.ts';

/** Up to this size, an object is opened with a GET, which also brings its content. */
const ONE_REQUEST_BYTES = 4 * MIB;

/** One version of an object. Each request after the first requires the same ETag. */
export class BucketFile implements SourceFile {
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  readonly version: string;
  readonly versionId: string | undefined;
  readonly versionKey: string;
  readonly headers: ObjectHeaders | undefined;
  readonly metadata: Metadata | undefined;
  readonly isLink: boolean;
  readonly md5: string | undefined;
  readonly crc64: string | undefined;
  readonly storageClass: string | undefined;
  readonly hasTags: boolean;
  /** SeaweedFS answers for a directory as if it were an empty object. */
  readonly mayBeDirectory: boolean;
  readonly origin: ObjectOrigin | undefined;
  readonly #bucket: Bucket;
  readonly #request: BucketRequest;
  readonly #operation: Operation;
  readonly #etag: string;
  readonly #firstBody: PositionedBody | undefined;
  readonly #areTagsCounted: boolean;
  #isFirstBodyTaken = false;

  private constructor(bucket: Bucket, request: BucketRequest, operation: Operation, reply: Reply, status: FileStat) {
    const dialect = bucket.dialect;
    const checksums = bucket.checksumsOf(reply.headers);
    this.#bucket = bucket;
    this.#request = request;
    this.#operation = operation;
    this.#etag = reply.headers.etag ?? '';
    this.#firstBody = request.method === 'GET' ? bodyOf(reply) : undefined;
    this.sizeBytes = reply.lengthBytes ?? 0;
    this.mtimeUs = status.mtimeUs;
    this.headers = status.headers;
    this.metadata = status.metadata;
    this.isLink = status.kind === 'symlink';
    this.md5 = checksums.md5;
    this.crc64 = checksums.crc64;
    this.versionId = request.query?.versionId ?? reply.headers[`${dialect.headerPrefix}version-id`];
    this.versionKey = versionKeyOf(this.#etag, this.versionId);
    this.storageClass = dialect.storageClassOf(reply.headers);
    this.hasTags = Number(reply.headers[dialect.tagging?.countHeader ?? '']) > 0;
    this.mayBeDirectory = reply.headers.server?.startsWith('SeaweedFS') === true;
    this.#areTagsCounted =
      request.method === 'GET' || bucket.location.type !== 's3' || /^(AmazonS3|MinIO)/.test(reply.headers.server ?? '');
    const isMultipart = /^"?[\da-f]{32}-\d+"?$/i.test(this.#etag);
    // An ETag is made of MD5s if the store would call it one, were it not for the count of parts.
    const isOfMd5s =
      isMultipart && bucket.checksumsOf({ ...reply.headers, etag: this.#etag.replace(/-\d+/, '') }).md5 !== undefined;
    const origin: ObjectOrigin = {
      bucket: bucket.location.bucket,
      key: request.key,
      versionId: request.query?.versionId,
      etag: this.#etag,
      firstPartBytes: isOfMd5s ? (signal) => this.#firstPartBytes(signal) : undefined,
    };
    // OSS answers for a symlink with the content of its target, but would copy it as a link into the source.
    this.origin = reply.headers['x-oss-object-type'] === 'Symlink' ? undefined : origin;
    // Checkpoints store this text, so its form must not change.
    this.version = `${this.#etag}:${this.sizeBytes}:${this.mtimeUs}:${this.versionId}`;
  }

  /** With `defersContent`, even a small object is only looked up, since its content may never be asked for. */
  static async open(
    bucket: Bucket,
    { path, sizeBytes, locator }: Entry,
    defersContent: boolean,
    signal: AbortSignal,
  ): Promise<BucketFile> {
    const operation = bucket.operation('read', path);
    const request: BucketRequest = {
      method: 'GET',
      key: textPathOf(operation),
      query: locator ? { versionId: locator } : {},
      headers: bucket.dialect.readHeaders,
    };
    for (const method of sizeBytes <= ONE_REQUEST_BYTES && !defersContent ? ['GET', 'HEAD'] : ['HEAD']) {
      const reply = await bucket.send({ ...request, method }, operation, signal);
      // Some archives can be read at once, so only a GET proves that this object cannot.
      if (method === 'HEAD' && bucket.dialect.archiveStateOf(reply.headers) !== undefined)
        await bucket.probeRead(operation, reply.lengthBytes === 0, signal, locator);
      const status = bucket.statusIn(reply.headers);
      if (status.kind === 'directory') throw storeError('not-found', 'it is a directory', operation);
      if (reply.lengthBytes !== undefined)
        return new BucketFile(bucket, { ...request, method }, operation, reply, status);
      reply.close();
    }
    throw storeError('io', 'the server does not give its size', operation);
  }

  range(offsetBytes: number, lengthBytes: number, signal: AbortSignal): RangeReader {
    const open = (): Promise<PositionedBody> | PositionedBody => {
      if (this.#firstBody === undefined || this.#isFirstBodyTaken) return this.#get(offsetBytes, lengthBytes, signal);
      this.#isFirstBodyTaken = true;
      if (offsetBytes === 0) return this.#firstBody;
      this.#firstBody.reply.close();
      return open();
    };
    return new HttpRange(offsetBytes, open, this.#operation, signal);
  }

  async requireUnchanged(signal: AbortSignal): Promise<void> {
    // An object that came whole in one reply cannot be a mix of two versions.
    if (this.#firstBody?.positionBytes === this.sizeBytes) return;
    const current = await this.#bucket.head(this.#operation, signal, this.#request.query?.versionId);
    if (current === undefined || (current.etag ?? '') !== this.#etag) throw changedError(this.#operation);
  }

  /** Not every store counts tags in its reply to a HEAD. */
  async readTags(isThorough: boolean, signal: AbortSignal): Promise<Tags> {
    if (!this.hasTags && !isThorough && this.#areTagsCounted) return {};
    const object = { bucket: this.#bucket, operation: this.#operation, versionId: this.#request.query?.versionId };
    return readTags(object, signal).catch((error: unknown) => {
      const hasNone = hasKind(error, 'unsupported') || (hasKind(error, 'denied') && !isThorough);
      if (this.hasTags || !hasNone) throw error;
      return {};
    });
  }

  async close(): Promise<void> {
    this.#firstBody?.reply.close();
  }

  async #firstPartBytes(signal: AbortSignal): Promise<number | undefined> {
    const request = { ...this.#request, method: 'HEAD', query: { ...this.#request.query, partNumber: '1' } };
    const reply = await this.#bucket.send(request, this.#operation, signal).catch(ignoreUnlessTransient);
    return reply?.lengthBytes || undefined;
  }

  async #get(offsetBytes: number, lengthBytes: number, signal: AbortSignal): Promise<PositionedBody> {
    const headers = {
      ...this.#request.headers,
      range: rangeHeader(offsetBytes, lengthBytes),
      ...(this.#etag && { 'if-match': this.#etag }),
    };
    const reply = await this.#bucket.send({ ...this.#request, method: 'GET', headers }, this.#operation, signal);
    if ((reply.headers.etag ?? '') === this.#etag && (totalBytesOf(reply) ?? this.sizeBytes) === this.sizeBytes)
      return bodyOf(reply);
    reply.close();
    throw changedError(this.#operation);
  }
}
