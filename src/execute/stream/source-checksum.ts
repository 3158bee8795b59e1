import { createHash } from 'node:crypto';
import type { Entry } from '../../model/entry.ts';
import { CRC32C } from '../../util/crc.ts';
import type { ShardContext } from '../context.ts';
import { formatDigest } from './digest.ts';

/** Reads a file of the source, and says whether it has this checksum, which is in the form of `formatDigest`. */
export async function hasChecksum(context: ShardContext, entry: Entry, checksum: string): Promise<boolean> {
  const { source, buffers, byteLimiter, yielder, signal } = context;
  if (checksum === '' || entry.kind !== 'file') return false;
  const md5 = checksum.startsWith('MD5:') ? createHash('md5') : undefined;
  const CRC64 = checksum.startsWith('CRC64:') ? (await import('../../util/crc64.ts')).CRC64 : undefined;
  const file = await source.open(entry, signal);
  const buffer = buffers.acquire();
  const range = file.range(0, file.sizeBytes, signal);
  try {
    let crc32c = 0;
    let crc64 = CRC64?.of(Buffer.alloc(0));
    let leftBytes = file.sizeBytes;
    while (leftBytes > 0) {
      const chunk = buffer.subarray(0, await byteLimiter.take(Math.min(buffer.length, leftBytes), signal));
      await range.read(chunk);
      crc32c = CRC32C.of(chunk, crc32c);
      crc64 = CRC64?.join(crc64, CRC64.of(chunk), chunk.length);
      md5?.update(chunk);
      leftBytes -= chunk.length;
      if (yielder.isDue) await yielder.yieldNow();
    }
    await file.requireUnchanged(signal);
    return file.sizeBytes === entry.sizeBytes && formatDigest({ crc32c, crc64, md5: md5?.digest('hex') }) === checksum;
  } finally {
    range.close();
    buffers.release(buffer);
    await file.close();
  }
}
