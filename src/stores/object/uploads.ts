// Uploads a file to a bucket, in one request or in parts. The body of each request is first collected in memory, so
// that its checksum can be sent in a header and the request can be retried.

import { createHash, type Hash } from 'node:crypto';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import type { ObjectHeaders } from '../../model/headers.ts';
import type { Metadata } from '../../model/metadata.ts';
import { CRC32C } from '../../util/crc.ts';
import type { FileWriter, WriteResult } from '../contract/destination.ts';
import { contextOf, ignoreUnlessTransient, storeError, type Operation } from '../net/errors.ts';
import { NAME_TAKEN } from '../temporary-name.ts';
import { sendIfUnchanged, sendIfNew, type WriteTarget } from './conditional-write.ts';
import { CRC32C_HEADER, encodeCrc32c } from './crc32c-parts.ts';
import type { BucketRequest, Fields, Relay, SentPart } from './dialect.ts';
import type { KeptHeaders } from './kept-headers.ts';
import { identityInEtag } from './object-headers.ts';
import { posixMetadataIn } from './posix-headers.ts';

const MAX_FREE_BUFFERS = 8;

export interface UploadTarget extends WriteTarget {
  readonly key: string;
  /** The mode and the owner that the object's headers hold. */
  readonly metadata: Metadata | undefined;
  /** Returns the object's headers. Its MD5 is known in time only if it is uploaded in one request. */
  headersOf(wholeMd5: string | undefined): Fields;
  /** The same headers, before they are encoded for the store. */
  readonly headers: ObjectHeaders;
  readonly keptHeaders: KeptHeaders;
  readonly partHeaders: Fields | undefined;
}

/** A pool of buffers of the most recent part size. New memory costs a page fault for each 4 KiB. */
export class PartBuffers {
  #free: Buffer[] = [];

  acquire(sizeBytes: number): Buffer {
    if (this.#free[0]?.length !== sizeBytes) this.#free = [];
    return this.#free.pop() ?? Buffer.allocUnsafeSlow(sizeBytes);
  }

  release(buffer: Buffer): void {
    if (this.#free.length < MAX_FREE_BUFFERS && buffer.length === (this.#free[0] ?? buffer).length)
      this.#free.push(buffer);
  }
}

/** Collects the body of one request, and computes its MD5 on the way. */
class RequestBody {
  readonly buffer: Buffer;
  filledBytes = 0;
  readonly #hash: Hash | undefined;
  #digest: Buffer | undefined;

  constructor(buffer: Buffer, needsMd5 = true) {
    this.buffer = buffer;
    this.#hash = needsMd5 ? createHash('md5') : undefined;
  }

  add(data: Buffer): void {
    this.filledBytes += data.copy(this.buffer, this.filledBytes);
    this.#hash?.update(data);
  }

  get body(): Buffer {
    return this.buffer.subarray(0, this.filledBytes);
  }

  /** No data can be added after the MD5 has been read. */
  get md5(): Buffer {
    this.#digest ??= this.#hash!.digest();
    return this.#digest;
  }
}

type PutResult = Pick<WriteResult, 'verifiedChecksum' | 'md5' | 'crc64'> & { readonly reply: Fields };

async function sendPut(
  { bucket, operation, key, upload, signal }: UploadTarget,
  body: Buffer,
  request: Partial<BucketRequest>,
): Promise<Fields> {
  const relay = bucket.relay(operation, signal);
  const reply = await relay({ ...request, method: 'PUT', key, body, rateLimiter: upload.rateLimiter }).catch(
    asLostUpload(operation),
  );
  return reply.headers;
}

function checksumMismatch(operation: Operation): FerryError {
  const remedy = "if the store's checksums are not those of the content, set destTrustChecksums=false";
  return storeError('corrupt', `the store holds different bytes from those that were sent; ${remedy}`, operation);
}

/** Sends a body with `Content-MD5`. A store might ignore that header, so any checksum in its reply is checked too. */
async function putWithMd5(
  target: UploadTarget,
  content: RequestBody,
  requestOf: (md5: string) => Partial<BucketRequest>,
): Promise<PutResult> {
  const { bucket, operation, upload } = target;
  const { body, md5: digest } = content;
  const md5 = digest.toString('hex');
  const request = requestOf(md5);
  const headers = { ...request.headers, 'content-md5': digest.toString('base64') };
  const reply = await sendPut(target, body, { ...request, headers });
  const reported = bucket.checksumsOf(reply);
  const crc64 = reported.crc64 && (await import('../../util/crc64.ts')).CRC64.of(body);
  if (reported.crc64 !== crc64 || (reported.md5 ?? md5) !== md5) throw checksumMismatch(operation);
  if (crc64 !== undefined) return { reply, verifiedChecksum: 'crc64', crc64, md5: upload.recordsMd5 ? md5 : undefined };
  return { reply, verifiedChecksum: reported.md5 ? 'md5' : undefined, crc64, md5 };
}

async function putWithCrc32c(target: UploadTarget, body: Buffer, query: Fields, crc32c: string): Promise<PutResult> {
  const reply = await sendPut(target, body, { query, headers: { [CRC32C_HEADER]: crc32c } });
  if (reply[CRC32C_HEADER] !== crc32c) throw checksumMismatch(target.operation);
  return { reply, verifiedChecksum: 'crc32c' };
}

/** Returns an error handler that turns "no such upload" into an error that restarts the copy from its first byte. */
function asLostUpload(operation: Operation): (error: unknown) => never {
  return (error) => {
    if (!hasKind(error, 'not-found', 'corrupt')) throw error;
    throw new FerryError('corrupt', 'the store has lost the upload', {
      ...contextOf(operation),
      retryable: true,
      invalidatesCopy: true,
      cause: error,
    });
  };
}

abstract class BucketUpload implements FileWriter {
  protected readonly target: UploadTarget;

  constructor(target: UploadTarget) {
    this.target = target;
  }

  abstract write(data: Buffer, offsetBytes: number, partCrc32c?: number): Promise<void>;

  abstract finish(): Promise<WriteResult>;

  /** There is nothing to sync: a part is durable once its last write has returned. */
  async sync(): Promise<void> {}

  async *readBack(signal: AbortSignal): AsyncGenerator<Buffer> {
    const { bucket, key, operation } = this.target;
    const reply = await bucket
      .send({ method: 'GET', key, headers: bucket.dialect.readHeaders }, operation, signal)
      .catch(asLostUpload(operation));
    try {
      yield* reply.chunks();
    } finally {
      reply.close();
    }
  }

  async close(): Promise<void> {}
}

type StoredObject = WriteResult & { readonly etag?: string };

/** Describes an object that has just been written. */
export async function statUploaded({ bucket, operation, signal }: UploadTarget): Promise<StoredObject> {
  const reply = await bucket.head(operation, signal);
  if (reply === undefined) throw storeError('io', 'the object is not there after its upload', operation);
  return {
    ...bucket.statusIn(reply),
    identity: identityInEtag(reply.etag),
    etag: reply.etag,
    crc64: bucket.checksumsOf(reply).crc64,
    versionId: reply[`${bucket.dialect.headerPrefix}version-id`],
    // An archived object cannot be read back. The store has checked the MD5 that was sent with each request.
    verifiedChecksum: bucket.dialect.archiveStateOf(reply) && 'md5',
  };
}

/** Describes an object whose content has been verified by the reply to the one request that wrote it. */
export async function describeVerified(
  target: UploadTarget,
  reply: Fields,
  proof: Omit<PutResult, 'reply'>,
): Promise<WriteResult> {
  const { bucket, operation, signal, headers, keptHeaders } = target;
  const { sizeBytes, mtimeUs } = target.upload.original;
  const identity = identityInEtag(reply.etag);
  const versionId = reply[`${bucket.dialect.headerPrefix}version-id`];
  const asSent = { sizeBytes, mtimeUs, metadata: target.metadata, identity, versionId, ...proof };
  const found = keptHeaders.hasAll(headers)
    ? undefined
    : await bucket.head(operation, signal).catch(ignoreUnlessTransient);
  // A program that reads the bucket may have taken the object away already.
  if (found === undefined || identityInEtag(found.etag) !== identity) return asSent;
  const stored = bucket.statusIn(found);
  keptHeaders.learn(headers, mtimeUs, stored);
  return { ...asSent, mtimeUs: stored.mtimeUs, headers: stored.headers, metadata: stored.metadata };
}

/** An upload in one request. */
export class WholeUpload extends BucketUpload {
  readonly #content = new RequestBody(Buffer.allocUnsafe(this.target.upload.original.sizeBytes));

  async write(data: Buffer): Promise<void> {
    this.#content.add(data);
  }

  async finish(): Promise<WriteResult> {
    const { upload, headersOf } = this.target;
    const { reply, verifiedChecksum, md5, crc64 } = await sendIfUnchanged(this.target, (condition) =>
      putWithMd5(this.target, this.#content, (wholeMd5) => ({ headers: { ...headersOf(wholeMd5), ...condition } })),
    );
    const written =
      verifiedChecksum === undefined
        ? { ...(await statUploaded(this.target)), md5 }
        : await describeVerified(this.target, reply, { verifiedChecksum, md5, crc64 });
    if (upload.isLink && written.headers !== undefined && !posixMetadataIn(written.headers).isLink)
      throw storeError(
        'corrupt',
        'the store drops the metadata that marks it as a symbolic link',
        this.target.operation,
      );
    return { ...written, sizeBytes: verifiedChecksum === undefined ? written.sizeBytes : this.#content.filledBytes };
  }
}

/** A multipart upload that has been started at the store. */
export interface MultipartState {
  readonly id: string;
  readonly isByCrc32c?: boolean;
  /** The parts that the store has received, by part number. Numbers start at 1. */
  readonly parts: Map<number, SentPart>;
}

/** A multipart upload. Each part is sent when its last byte has been written. */
export class MultipartUpload extends BucketUpload {
  readonly #state: MultipartState;
  readonly #incompleteParts = new Map<number, RequestBody>();
  readonly #buffers: PartBuffers;
  /** The kinds of checksum that verified the parts which this attempt sent. */
  readonly #verifiedChecksums = new Set<WriteResult['verifiedChecksum']>();

  constructor(target: UploadTarget, state: MultipartState, buffers: PartBuffers) {
    super(target);
    this.#state = state;
    this.#buffers = buffers;
  }

  async write(data: Buffer, offsetBytes: number, partCrc32c?: number): Promise<void> {
    const { id, isByCrc32c, parts } = this.#state;
    const { partBytes, original } = this.target.upload;
    const partNumber = Math.floor(offsetBytes / partBytes) + 1;
    const content =
      this.#incompleteParts.get(partNumber) ?? new RequestBody(this.#buffers.acquire(partBytes), !isByCrc32c);
    this.#incompleteParts.set(partNumber, content);
    content.add(data);
    if (offsetBytes + data.length < Math.min(partNumber * partBytes, original.sizeBytes)) return;

    this.#incompleteParts.delete(partNumber);
    const query = this.target.bucket.dialect.partQuery(id, partNumber);
    const crc32c = isByCrc32c ? encodeCrc32c(partCrc32c ?? CRC32C.of(content.body)) : undefined;
    const { reply, verifiedChecksum } = await (crc32c === undefined
      ? putWithMd5(this.target, content, () => ({ query, headers: this.target.partHeaders }))
      : putWithCrc32c(this.target, content.body, query, crc32c));
    parts.set(partNumber, { etag: reply.etag ?? '', crc32c });
    this.#verifiedChecksums.add(verifiedChecksum);
    this.#buffers.release(content.buffer);
  }

  async finish(): Promise<WriteResult> {
    const { partBytes, original } = this.target.upload;
    const parts = Array.from(
      { length: Math.ceil(original.sizeBytes / partBytes) },
      (_, index) => this.#state.parts.get(index + 1) ?? { etag: '' },
    );
    const stored = await completeUpload(this.target, this.#state.id, parts);
    const verifiedChecksum = this.#verifiedChecksums.size === 1 ? [...this.#verifiedChecksums][0] : undefined;
    return { ...stored, verifiedChecksum: verifiedChecksum ?? stored.verifiedChecksum };
  }
}

export async function completeUpload(
  target: UploadTarget,
  id: string,
  parts: readonly SentPart[],
): Promise<StoredObject> {
  const { bucket, operation, upload, signal, headersOf } = target;
  const { sizeBytes, mtimeUs } = upload.original;
  const complete = (condition: Fields): Promise<void> =>
    bucket.control(operation, signal, (control, relay, key) => {
      const conditionalRelay: Relay = (request) => relay({ ...request, headers: { ...request.headers, ...condition } });
      return control.complete(conditionalRelay, key, id, parts, headersOf(undefined));
    });
  const before = await bucket.head(operation, signal);
  if (upload.mustBeNew && before !== undefined) throw storeError('name-taken', NAME_TAKEN, operation);
  try {
    await (upload.mustBeNew ? sendIfNew(target, complete) : complete({}));
    return await statUploaded(target);
  } catch (error) {
    // If the reply was lost, the retry finds the upload gone although it succeeded. The object then counts as this
    // upload's only if it is new and has the right size and time.
    const stored = await statUploaded(target).catch(() => undefined);
    const isOurs = stored?.etag !== before?.etag && stored?.sizeBytes === sizeBytes && stored.mtimeUs === mtimeUs;
    return stored !== undefined && isOurs ? stored : asLostUpload(operation)(error);
  }
}
