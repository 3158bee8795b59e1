// Parts that the store checks by their CRC32C. ferry has that anyway, and an MD5 costs as much as all the rest of an upload.

import { CRC32C } from '../../util/crc.ts';
import type { Operation } from '../net/errors.ts';
import type { Bucket } from './bucket.ts';
import type { Call } from './dialect.ts';
import { Damaged } from './refusals.ts';

/** For the request that begins such an upload. */
export const BY_CRC32C = { 'x-amz-checksum-algorithm': 'CRC32C' };
export const CRC32C_HEADER = 'x-amz-checksum-crc32c';

const SAMPLE = Buffer.from('ferry');

export function encodeCrc32c(crc32c: number): string {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(crc32c);
  return bytes.toString('base64');
}

/**
 * Tries an upload that was begun `BY_CRC32C`. Many stores refuse the header or pass over it, so this one must take a
 * right part, turn a wrong one down, and list the first with its checksum, without which no upload could be resumed.
 */
export async function checksCrc32c(
  bucket: Bucket,
  id: string,
  operation: Operation,
  signal: AbortSignal,
): Promise<boolean> {
  const [right, wrong] = [CRC32C.of(SAMPLE), 0].map(encodeCrc32c) as [string, string];
  const works = await bucket
    .control(operation, signal, async (control, relay, key) => {
      const part = (number: number, crc32c: string): Call => {
        const query = bucket.service.partQuery(id, number);
        return { method: 'PUT', key, query, headers: { [CRC32C_HEADER]: crc32c }, body: SAMPLE };
      };
      const [{ headers }, answer] = await Promise.all([
        relay(part(1, right)),
        bucket.sendOnce(part(2, wrong), operation, signal).then(
          (reply) => reply.close(),
          (error: unknown) => error,
        ),
      ]);
      if (headers[CRC32C_HEADER] !== right || !(answer instanceof Damaged)) return false;
      return (await control.parts(relay, key, id)).get(1)?.crc32c === right;
    })
    .catch(() => false);
  signal.throwIfAborted();
  return works;
}
