// Multipart uploads whose parts the store verifies by CRC32C. ferry computes that checksum anyway, whereas an MD5 costs
// as much CPU time as all the rest of an upload.

import { CRC32C } from '../../util/crc.ts';
import type { Operation } from '../net/errors.ts';
import type { Bucket } from './bucket.ts';
import type { BucketRequest } from './dialect.ts';
import { ChecksumRejectedError } from './error-replies.ts';

/** The header for the request that starts such an upload. */
export const BY_CRC32C = { 'x-amz-checksum-algorithm': 'CRC32C' };
export const CRC32C_HEADER = 'x-amz-checksum-crc32c';

const SAMPLE = Buffer.from('ferry');

export function encodeCrc32c(crc32c: number): string {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(crc32c);
  return bytes.toString('base64');
}

/**
 * Tests whether the store verifies CRC32C, in an upload that was started with `BY_CRC32C`. Many stores reject or ignore
 * the header. The store must accept a correct part, reject a wrong one, and list the correct part with its checksum,
 * which is needed to resume an upload.
 */
export async function checksCrc32c(
  bucket: Bucket,
  uploadId: string,
  operation: Operation,
  signal: AbortSignal,
): Promise<boolean> {
  const right = encodeCrc32c(CRC32C.of(SAMPLE));
  const wrong = encodeCrc32c(0);
  const isSupported = await bucket
    .control(operation, signal, async (control, relay, key) => {
      const partRequest = (partNumber: number, crc32c: string): BucketRequest => {
        const query = bucket.dialect.partQuery(uploadId, partNumber);
        return { method: 'PUT', key, query, headers: { [CRC32C_HEADER]: crc32c }, body: SAMPLE };
      };
      const [{ headers }, wrongPartResult] = await Promise.all([
        relay(partRequest(1, right)),
        bucket.sendOnce(partRequest(2, wrong), operation, signal).then(
          (reply) => reply.close(),
          (error: unknown) => error,
        ),
      ]);
      if (headers[CRC32C_HEADER] !== right || !(wrongPartResult instanceof ChecksumRejectedError)) return false;
      return (await control.listParts(relay, key, uploadId)).get(1)?.crc32c === right;
    })
    .catch(() => false);
  signal.throwIfAborted();
  return isSupported;
}
