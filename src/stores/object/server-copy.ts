// Has the server copy an object from another of its buckets. That is done only where the checksum that the server computes
// for the copy can be compared with that of the source.

import { createHash } from 'node:crypto';
import { hasKind, type FerryError } from '../../model/ferry-error.ts';
import { MIB } from '../../model/units.ts';
import { forEachConcurrently } from '../../util/concurrency.ts';
import type { ServerCopyOptions, WriteResult } from '../contract/destination.ts';
import type { ObjectOrigin, SourceFile } from '../contract/source.ts';
import { storeError } from '../net/errors.ts';
import type { SentPart } from './dialect.ts';
import { KeptHeaders } from './kept-headers.ts';
import { copyPart, etagIn, NO_BODY } from './object-copy.ts';
import { identityInEtag } from './object-headers.ts';
import { abortRecorded, findUpload, startUpload } from './upload-records.ts';
import { completeUpload, describeVerified, statUploaded, type UploadTarget } from './uploads.ts';

/** S3 and Azure copy up to about 5 GB in one request. */
const MAX_WHOLE_BYTES = 5000 * MIB;
/** OSS's CRC64 does not depend on the parts, so any size will do there. */
const CRC64_PART_BYTES = 128 * MIB;
const PART_CONCURRENCY = 8;

export class ServerCopier {
  /** The store has refused a copy, or has given no checksum for one. Reading and uploading works anywhere. */
  #hasGivenUp = false;
  /** That a store keeps the headers of an upload says nothing about those of a copy. */
  readonly #keptHeaders = new KeptHeaders();

  /** Implements `ObjectDestination.copyObject`. */
  async copy(target: UploadTarget, file: SourceFile, options: ServerCopyOptions): Promise<WriteResult | undefined> {
    const { origin, md5, crc64, sizeBytes } = file;
    if (origin === undefined || this.#hasGivenUp) return undefined;
    const { dialect } = target.bucket;
    const isWhole =
      md5 === undefined ? crc64 !== undefined && sizeBytes <= dialect.maxCopyBytes : sizeBytes <= MAX_WHOLE_BYTES;
    try {
      if (isWhole) return await this.#copyWhole(target, file, origin, options);
      if (!dialect.copiesParts) return undefined;
      const partBytes =
        crc64 === undefined
          ? await origin.firstPartBytes?.(target.signal)
          : Math.max(CRC64_PART_BYTES, Math.ceil(sizeBytes / dialect.limits.maxParts));
      return partBytes === undefined ? undefined : await this.#copyParts(target, file, partBytes, options);
    } catch (error) {
      if (!hasKind(error, 'unsupported', 'denied')) throw error;
      this.#hasGivenUp = true;
      return undefined;
    }
  }

  async #copyWhole(
    target: UploadTarget,
    file: SourceFile,
    origin: ObjectOrigin,
    options: ServerCopyOptions,
  ): Promise<WriteResult> {
    const { bucket, operation, key, signal, headersOf } = target;
    const { dialect } = bucket;
    if (options.state !== undefined) await abortRecorded(bucket, operation, options.state, signal);
    await takeFromLimit(target, file.sizeBytes);
    await options.beforeFinish();
    const headers = {
      ...headersOf(file.md5 ?? ''),
      ...(await dialect.copySourceHeaders(origin)),
      ...dialect.replacingHeaders(file.md5),
    };
    const { headers: replyHeaders, text } = await bucket.relay(
      operation,
      signal,
    )({ ...NO_BODY, method: 'PUT', key, headers });
    const reply = { ...replyHeaders, etag: etagIn(text) || (replyHeaders.etag ?? '') };
    const { md5, crc64 = file.crc64 && (await statUploaded(target)).crc64 } = bucket.checksumsOf(reply);
    const verifiedChecksum = file.md5 === undefined ? 'crc64' : 'md5';
    const checksum = { md5, crc64 }[verifiedChecksum];
    this.#hasGivenUp ||= checksum === undefined;
    if (checksum !== file[verifiedChecksum]) throw unprovenError(target);
    return describeVerified({ ...target, keptHeaders: this.#keptHeaders }, reply, { verifiedChecksum, md5, crc64 });
  }

  /** With the same parts as its source, a copy has the same ETag only if each part has the same MD5. */
  async #copyParts(
    target: UploadTarget,
    file: SourceFile,
    partBytes: number,
    options: ServerCopyOptions,
  ): Promise<WriteResult | undefined> {
    const { bucket, operation, signal } = target;
    const { sizeBytes, crc64 } = file;
    const origin = file.origin as ObjectOrigin;
    const numbers = Array.from({ length: Math.ceil(sizeBytes / partBytes) }, (_, index) => index + 1);
    if (crc64 === undefined && !identityInEtag(origin.etag).endsWith(`-${numbers.length}`)) return undefined;
    const kind = { partBytes, isServerCopy: true };
    const earlier = options.state === undefined ? undefined : await findUpload(target, options.state, kind);
    if (options.state !== undefined && earlier === undefined)
      await abortRecorded(bucket, operation, options.state, signal);
    const { id, parts } = earlier ?? (await startUpload(target, kind));
    await forEachConcurrently(
      numbers.filter((number) => !parts.has(number)),
      PART_CONCURRENCY,
      async (number) => {
        const offsetBytes = (number - 1) * partBytes;
        const lengthBytes = Math.min(partBytes, sizeBytes - offsetBytes);
        await takeFromLimit(target, lengthBytes);
        const part = { uploadId: id, number, offsetBytes, lengthBytes };
        parts.set(number, await copyPart(bucket, { source: origin, to: operation, signal }, part));
      },
    );
    const ordered = numbers.map((number) => parts.get(number) as SentPart);
    // The source's parts may have several sizes, or its ETag may be of another kind.
    if (crc64 === undefined && multipartEtagOf(ordered) !== identityInEtag(origin.etag).toLowerCase()) return undefined;
    await options.beforeFinish();
    const stored = await completeUpload(target, id, ordered);
    if (crc64 !== undefined && stored.crc64 !== crc64) throw unprovenError(target);
    return { ...stored, verifiedChecksum: crc64 === undefined ? 'md5' : 'crc64' };
  }
}

function multipartEtagOf(parts: readonly SentPart[]): string {
  const md5s = Buffer.concat(parts.map(({ etag }) => Buffer.from(identityInEtag(etag), 'hex')));
  return `${createHash('md5').update(md5s).digest('hex')}-${parts.length}`;
}

/** The bytes pass no link of ferry's, but a limit may be there to spare the store. */
async function takeFromLimit({ upload: { rateLimiter }, signal }: UploadTarget, bytes: number): Promise<void> {
  let leftBytes = bytes;
  while (leftBytes > 0 && rateLimiter.isLimited) leftBytes -= await rateLimiter.take(leftBytes, signal);
}

function unprovenError({ operation }: UploadTarget): FerryError {
  return storeError('corrupt', "the server's copy does not have the checksum of its source", operation);
}
