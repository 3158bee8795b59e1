// Reads a file of the source without copying it.

import type { Entry } from '../../model/entry.ts';
import type { SourceFile } from '../../stores/contract/source.ts';
import type { ShardContext } from '../context.ts';
import { matchesChecksum, requireFirstChecksum, type Digest } from './digest.ts';
import { ResumableRead } from './resumable-read.ts';

type ReadContext = Pick<ShardContext, 'buffers' | 'byteLimiter' | 'yielder' | 'signal'>;

/** Whether a file of the source has this checksum, which is in the form of `formatDigest`. */
export async function hasChecksum(context: ShardContext, entry: Entry, checksum: string): Promise<boolean> {
  if (checksum === '' || entry.kind !== 'file') return false;
  return ResumableRead.run(async (read) => {
    const file = await context.source.open(entry, context.signal);
    try {
      if (file.sizeBytes !== entry.sizeBytes) return false;
      return matchesChecksum(await readDigest(context, read, file, checksum), checksum);
    } finally {
      await file.close();
    }
  });
}

/** Returns a digest that has the algorithm of `checksum`. It throws if the file changes, or differs from its manifest. */
export async function readDigest(
  context: ReadContext,
  read: ResumableRead,
  file: SourceFile,
  checksum?: string,
): Promise<Digest> {
  const { buffers, byteLimiter, yielder, signal } = context;
  const buffer = buffers.acquire();
  try {
    for await (const { startBytes, endBytes } of read.remainingRanges([file], [checksum, file.firstChecksum])) {
      const range = file.range(startBytes, endBytes - startBytes, signal);
      try {
        for (let position = startBytes; position < endBytes;) {
          const chunk = buffer.subarray(
            0,
            await byteLimiter.take(Math.min(buffer.length, endBytes - position), signal),
          );
          await range.read(chunk);
          read.add(chunk);
          position += chunk.length;
          if (yielder.isDue) await yielder.yieldNow();
        }
      } finally {
        range.close();
      }
    }
  } finally {
    buffers.release(buffer);
  }
  await file.requireUnchanged(signal);
  const digest = read.finish();
  requireFirstChecksum(file, digest);
  return digest;
}
