// Reads a file or a link on both sides, and throws `different` or `missing` unless the two are equal.

import type { Entry } from '../../model/entry.ts';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import type { Outcome } from '../../model/outcome.ts';
import type { Source, SourceFile } from '../../stores/contract.ts';
import { CRC32C } from '../../util/crc.ts';
import type { ShardContext } from '../context.ts';
import { formatDigest, startMd5 } from './digest.ts';
import { linksUnsupportedError } from './link-copy.ts';

/** How a copy was shown to be equal to its source. */
export type Evidence = Pick<Outcome, 'verification' | 'checksum'>;

export function differenceError(detail: string): FerryError {
  return new FerryError('different', detail);
}

export function missingCopyError(): FerryError {
  return new FerryError('missing', 'it is missing at the destination');
}

export async function compareLinks(
  { source, signal }: ShardContext,
  { path }: Entry,
  reader: Source,
): Promise<Evidence> {
  if (source.readLink === undefined || reader.readLink === undefined) throw linksUnsupportedError(source);
  const target = await source.readLink(path, signal);
  const copiedTarget = await reader.readLink(path, signal);
  if (!target.equals(copiedTarget)) throw differenceError('the link at the destination leads elsewhere');
  return { verification: 'link-target', checksum: '' };
}

export async function compareContents(context: ShardContext, entry: Entry, reader: Source): Promise<Evidence> {
  const original = await context.source.open(entry, context.signal);
  try {
    const copy = await reader.open({ ...entry, locator: undefined }, context.signal).catch((error: unknown) => {
      throw hasKind(error, 'not-found') ? missingCopyError() : error;
    });
    try {
      return await compareBytes(context, original, copy);
    } finally {
      await copy.close();
    }
  } finally {
    await original.close();
  }
}

async function compareBytes(context: ShardContext, original: SourceFile, copy: SourceFile): Promise<Evidence> {
  const { byteLimiter, buffers, yielder, signal } = context;
  const { sizeBytes } = original;
  if (copy.sizeBytes !== sizeBytes) throw differenceError(`the copy has ${copy.sizeBytes} bytes, not ${sizeBytes}`);
  const md5 = context.recordsMd5 ? await startMd5(sizeBytes, undefined) : undefined;
  const originalBuffer = buffers.acquire();
  const copyBuffer = buffers.acquire();
  const originalRange = original.range(0, sizeBytes, signal);
  const copyRange = copy.range(0, sizeBytes, signal);
  try {
    let crc32c = 0;
    let isSame = true;
    let position = 0;
    while (position < sizeBytes && isSame) {
      const bytes = await byteLimiter.take(Math.min(originalBuffer.length, sizeBytes - position), signal);
      const expected = originalBuffer.subarray(0, bytes);
      const actual = copyBuffer.subarray(0, bytes);
      await originalRange.read(expected);
      await copyRange.read(actual);
      isSame = expected.equals(actual);
      crc32c = CRC32C.of(expected, crc32c);
      md5?.update(expected);
      position += bytes;
      if (yielder.isDue) await yielder.yieldNow();
    }
    // A file that changed during the comparison is tried again, and is not reported as different.
    await original.requireUnchanged(signal);
    await copy.requireUnchanged(signal);
    if (!isSame) throw differenceError('the copy has other content');
    return { verification: 'compared', checksum: formatDigest({ crc32c, md5: md5?.hex() }) };
  } finally {
    buffers.release(originalBuffer);
    buffers.release(copyBuffer);
    originalRange.close();
    copyRange.close();
  }
}
