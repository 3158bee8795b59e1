// A file on its way into a bucket. What one request carries is first gathered in memory, so that its checksum can go ahead of
// it, and so that a request can be sent again.

import { createHash, type Hash } from 'node:crypto';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import { CRC32C } from '../../util/crc.ts';
import type { WriteResult, FileWriter } from '../contract.ts';
import { contextOf, storeError, type Operation } from '../net/errors.ts';
import { AS_STORED } from '../net/http-client.ts';
import { NAME_TAKEN } from '../temporary-name.ts';
import { CRC32C_HEADER, encodeCrc32c } from './crc32c-parts.ts';
import type { Call, Fields, Relay, SentPart } from './dialect.ts';
import { sendGuarded, sendIfNew, type WriteTarget } from './guarded-write.ts';
import { describedBy } from './object-headers.ts';

const KEPT_BUFFERS = 8;

export interface Target extends WriteTarget {
  readonly key: string;
  /** Only an object that goes up in one request has its MD5 known by then. */
  headersOf(wholeMd5: string | undefined): Fields;
}

/** Buffers of the part size last used. Fresh memory costs a page fault for each 4 KiB. */
export class PartBuffers {
  #free: Buffer[] = [];

  take(sizeBytes: number): Buffer {
    if (this.#free[0]?.length !== sizeBytes) this.#free = [];
    return this.#free.pop() ?? Buffer.allocUnsafeSlow(sizeBytes);
  }

  give(buffer: Buffer): void {
    if (this.#free.length < KEPT_BUFFERS && buffer.length === (this.#free[0] ?? buffer).length) this.#free.push(buffer);
  }
}

class Gathered {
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

  /** Nothing can be added afterwards. */
  get md5(): Buffer {
    return (this.#digest ??= this.#hash!.digest());
  }
}

type Receipt = Pick<WriteResult, 'verifiedChecksum' | 'md5' | 'crc64'> & { readonly reply: Fields };

async function send(
  { bucket, operation, key, upload, signal }: Target,
  body: Buffer,
  call: Partial<Call>,
): Promise<Fields> {
  const relay = bucket.relay(operation, signal);
  return (await relay({ ...call, method: 'PUT', key, body, pace: upload.rateLimiter }).catch(asLostUpload(operation)))
    .headers;
}

function otherBytes(operation: Operation): FerryError {
  return storeError('corrupt', 'the store holds other bytes than were sent', operation);
}

/** Sends with Content-MD5, and checks whatever checksum the store answers with. A store might ignore the first. */
async function put(target: Target, gathered: Gathered, callOf: (md5: string) => Partial<Call>): Promise<Receipt> {
  const { bucket, operation, upload } = target;
  const { body, md5: digest } = gathered;
  const md5 = digest.toString('hex');
  const call = callOf(md5);
  const headers = { ...call.headers, 'content-md5': digest.toString('base64') };
  const reply = await send(target, body, { ...call, headers });
  const theirs = bucket.service.checksumsOf(reply);
  const proof = theirs.crc64 === undefined ? theirs.md5 && 'md5' : 'crc64';
  const crc64 = theirs.crc64 && (await import('../../util/crc64.ts')).CRC64.of(body);
  if (theirs.crc64 !== crc64 || (theirs.md5 ?? md5) !== md5) throw otherBytes(operation);
  return {
    reply,
    verifiedChecksum: proof || undefined,
    crc64,
    md5: proof === 'crc64' && !upload.recordsMd5 ? undefined : md5,
  };
}

async function putByCrc32c(target: Target, body: Buffer, query: Fields, crc32c: string): Promise<Receipt> {
  const reply = await send(target, body, { query, headers: { [CRC32C_HEADER]: crc32c } });
  if (reply[CRC32C_HEADER] !== crc32c) throw otherBytes(target.operation);
  return { reply, verifiedChecksum: 'crc32c' };
}

/** An upload that the store has lost must start again. */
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
  protected readonly target: Target;

  constructor(target: Target) {
    this.target = target;
  }

  abstract write(data: Buffer, offsetBytes: number, partCrc32c?: number): Promise<void>;

  abstract finish(): Promise<WriteResult>;

  /** A part is durable once its last write has returned. */
  async sync(): Promise<void> {}

  async *readBack(signal: AbortSignal): AsyncGenerator<Buffer> {
    const { bucket, key, operation } = this.target;
    const reply = await bucket
      .send({ method: 'GET', key, headers: AS_STORED }, operation, signal)
      .catch(asLostUpload(operation));
    try {
      for (let chunk; (chunk = await reply.next());) yield chunk;
    } finally {
      reply.close();
    }
  }

  async close(): Promise<void> {}

  protected async lookUp(): Promise<WriteResult & { etag?: string }> {
    const { bucket, operation, signal } = this.target;
    const reply = await bucket.head(operation, signal);
    if (reply === undefined) throw storeError('io', 'the object is not there after its upload', operation);
    const sizeBytes = Number(reply['content-length']);
    const { crc64 } = bucket.service.checksumsOf(reply);
    return {
      sizeBytes,
      ...describedBy(reply, bucket.service.headerPrefix),
      identity: '',
      etag: reply.etag,
      crc64,
      versionId: this.versionIn(reply),
    };
  }

  protected versionIn(reply: Fields): string | undefined {
    return reply[`${this.target.bucket.service.headerPrefix}version-id`];
  }
}

export class WholeUpload extends BucketUpload {
  readonly #gathered = new Gathered(Buffer.allocUnsafe(this.target.upload.original.sizeBytes));

  async write(data: Buffer): Promise<void> {
    this.#gathered.add(data);
  }

  async finish(): Promise<WriteResult> {
    const { upload, headersOf } = this.target;
    const {
      reply,
      verifiedChecksum: proof,
      md5,
      crc64,
    } = await sendGuarded(this.target, (condition) =>
      put(this.target, this.#gathered, (whole) => ({ headers: { ...headersOf(whole), ...condition } })),
    );
    if (proof === undefined) return { ...(await this.lookUp()), md5 };
    const { mtimeUs } = upload.original;
    return {
      sizeBytes: this.#gathered.filledBytes,
      mtimeUs,
      identity: '',
      versionId: this.versionIn(reply),
      verifiedChecksum: proof,
      md5,
      crc64,
    };
  }
}

/** An upload in parts that the store knows of. */
export interface Begun {
  readonly id: string;
  readonly isByCrc32c?: boolean;
  /** By number, which counts from 1. */
  readonly parts: Map<number, SentPart>;
}

export class PartedUpload extends BucketUpload {
  readonly #begun: Begun;
  readonly #gathering = new Map<number, Gathered>();
  readonly #buffers: PartBuffers;
  /** What each part that this attempt sent was proved by. */
  readonly #proofs = new Set<WriteResult['verifiedChecksum']>();

  constructor(target: Target, begun: Begun, buffers: PartBuffers) {
    super(target);
    this.#begun = begun;
    this.#buffers = buffers;
  }

  async write(data: Buffer, offsetBytes: number, partCrc32c?: number): Promise<void> {
    const { id, isByCrc32c, parts } = this.#begun;
    const { partBytes, original } = this.target.upload;
    const number = Math.floor(offsetBytes / partBytes) + 1;
    const gathered = this.#gathering.get(number) ?? new Gathered(this.#buffers.take(partBytes), !isByCrc32c);
    this.#gathering.set(number, gathered);
    gathered.add(data);
    if (offsetBytes + data.length < Math.min(number * partBytes, original.sizeBytes)) return;

    this.#gathering.delete(number);
    const query = this.target.bucket.service.partQuery(id, number);
    const crc32c = isByCrc32c ? encodeCrc32c(partCrc32c ?? CRC32C.of(gathered.body)) : undefined;
    const { reply, verifiedChecksum: proof } = await (crc32c === undefined
      ? put(this.target, gathered, () => ({ query }))
      : putByCrc32c(this.target, gathered.body, query, crc32c));
    parts.set(number, { etag: reply.etag ?? '', crc32c });
    this.#proofs.add(proof);
    this.#buffers.give(gathered.buffer);
  }

  async finish(): Promise<WriteResult> {
    const { bucket, operation, upload, signal, headersOf } = this.target;
    const { sizeBytes, mtimeUs } = upload.original;
    const parts = Array.from(
      { length: Math.ceil(sizeBytes / upload.partBytes) },
      (_, at) => this.#begun.parts.get(at + 1) ?? { etag: '' },
    );
    const complete = (condition: Fields): Promise<void> =>
      bucket.control(operation, signal, (control, relay, key) => {
        const onCondition: Relay = (call) => relay({ ...call, headers: { ...call.headers, ...condition } });
        return control.complete(onCondition, key, this.#begun.id, parts, headersOf(undefined));
      });
    const before = await bucket.head(operation, signal);
    if (upload.mustBeNew && before !== undefined) throw storeError('name-taken', NAME_TAKEN, operation);
    let stored;
    try {
      await (upload.mustBeNew ? sendIfNew(this.target, complete) : complete({}));
      stored = await this.lookUp();
    } catch (error) {
      // If the reply was lost, a second try finds the upload gone. An older object must not pass for it.
      stored = await this.lookUp().catch(() => undefined);
      const isOurs = stored?.etag !== before?.etag && stored?.sizeBytes === sizeBytes && stored.mtimeUs === mtimeUs;
      if (stored === undefined || !isOurs) return asLostUpload(operation)(error);
    }
    return { ...stored, verifiedChecksum: this.#proofs.size === 1 ? [...this.#proofs][0] : undefined };
  }
}
