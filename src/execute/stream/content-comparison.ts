// Reads a file or a link on both sides, and throws `different` or `missing` unless the two are equal.

import type { Entry } from '../../model/entry.ts';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import type { Outcome } from '../../model/outcome.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { Extent, Source, SourceFile } from '../../stores/contract/source.ts';
import { NO_LINKS, UNREADABLE_LINKS } from '../../stores/temporary-name.ts';
import type { ShardContext } from '../context.ts';
import { formatDigest, requireFirstChecksum } from './digest.ts';
import { ResumableRead } from './resumable-read.ts';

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
  entry: Entry,
  reader: Source,
  copyPath: RelativePath = entry.path,
): Promise<Evidence> {
  if (source.readLink === undefined) throw new FerryError('unsupported', UNREADABLE_LINKS);
  if (reader.readLink === undefined) throw new FerryError('unsupported', NO_LINKS);
  const target = await source.readLink(entry.path, signal, entry);
  const copiedTarget = await reader.readLink(copyPath, signal);
  if (!target.equals(copiedTarget)) throw differenceError('the link at the destination leads elsewhere');
  return { verification: 'link-target', checksum: '' };
}

export async function compareContents(
  context: ShardContext,
  entry: Entry,
  reader: Source,
  copyPath: RelativePath = entry.path,
): Promise<Evidence> {
  return ResumableRead.run(async (read) => {
    const original = await context.source.open(entry, context.signal);
    try {
      const copy = await reader
        .open({ ...entry, path: copyPath, locator: undefined }, context.signal)
        .catch((error: unknown) => {
          throw hasKind(error, 'not-found') ? missingCopyError() : error;
        });
      try {
        return await compareBytes(context, read, original, copy);
      } finally {
        await copy.close();
      }
    } finally {
      await original.close();
    }
  });
}

async function compareBytes(
  context: ShardContext,
  read: ResumableRead,
  original: SourceFile,
  copy: SourceFile,
): Promise<Evidence> {
  const { signal } = context;
  const { sizeBytes } = original;
  if (copy.sizeBytes !== sizeBytes) throw differenceError(`the copy has ${copy.sizeBytes} bytes, not ${sizeBytes}`);
  const checksums = [context.recordsMd5 ? 'MD5:' : undefined, original.firstChecksum];
  let isSame = true;
  for await (const range of read.remainingRanges([original, copy], checksums)) {
    isSame = await hasSameBytes(context, [original, copy], range, read);
    if (!isSame) break;
  }
  // A file that changed during the comparison is tried again, and is not reported as different.
  // Both sides give back their connections before either asks for one, or two comparisons could wait for each other.
  await Promise.all([original.requireUnchanged(signal), copy.requireUnchanged(signal)]);
  if (!isSame) throw differenceError('the copy has other content');
  const digest = read.finish();
  requireFirstChecksum(original, digest);
  return { verification: 'compared', checksum: formatDigest(digest) };
}

async function hasSameBytes(
  { byteLimiter, buffers, yielder, signal }: ShardContext,
  [original, copy]: readonly [SourceFile, SourceFile],
  { startBytes, endBytes }: Extent,
  read: ResumableRead,
): Promise<boolean> {
  const originalBuffer = buffers.acquire();
  const copyBuffer = buffers.acquire();
  const originalRange = original.range(startBytes, endBytes - startBytes, signal);
  const copyRange = copy.range(startBytes, endBytes - startBytes, signal);
  try {
    let position = startBytes;
    while (position < endBytes) {
      const bytes = await byteLimiter.take(Math.min(originalBuffer.length, endBytes - position), signal);
      const expected = originalBuffer.subarray(0, bytes);
      const actual = copyBuffer.subarray(0, bytes);
      await originalRange.read(expected);
      await copyRange.read(actual);
      if (!expected.equals(actual)) return false;
      read.add(expected);
      position += bytes;
      if (yielder.isDue) await yielder.yieldNow();
    }
    return true;
  } finally {
    buffers.release(originalBuffer);
    buffers.release(copyBuffer);
    originalRange.close();
    copyRange.close();
  }
}
