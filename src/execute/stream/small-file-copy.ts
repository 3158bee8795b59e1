// The fast path for a small file: it is read into memory, and written in one step. If such a file is streamed, the promises
// cost more than the system calls.

import { parentOf } from '../../model/relative-path.ts';
import type { SourceFile } from '../../stores/contract/source.ts';
import { servedFromMemory } from '../../stores/read-all.ts';
import { CRC32C } from '../../util/crc.ts';
import { CHUNK_BYTES, type CopyResult, type ShardContext, type WorkItem } from '../context.ts';
import { digestOf } from './digest.ts';
import { withLosses } from './outcome-details.ts';
import { needsCrc64, needsMd5 } from './part-layout.ts';
import { copyTags } from './tags.ts';
import { verifySourceChecksums } from './verification.ts';
import type { WholeFileTarget } from './write-target.ts';

/**
 * Has a local disk read the file in one step. Returns undefined, with nothing written, if the file must be opened instead.
 */
export async function copyWithoutOpening(
  context: ShardContext,
  item: WorkItem,
  target: WholeFileTarget,
): Promise<CopyResult | undefined> {
  const { source, byteLimiter, recordsMd5, buffers, leaseGuard, waits, signal } = context;
  const { entry } = item;
  if (source.readWhole === undefined || entry.sizeBytes > CHUNK_BYTES || !byteLimiter.allowsAtOnce(entry.sizeBytes))
    return undefined;
  const buffer = buffers.acquire();
  try {
    const startMs = performance.now();
    const file = await source.readWhole(entry, buffer);
    if (file === undefined || file.sizeBytes > target.maxBytes || target.accepts?.(file) === false) return undefined;
    if (byteLimiter.isLimited) await byteLimiter.takeAll(file.sizeBytes, signal);
    const readMs = waits.note('source', startMs);
    const digest = recordsMd5 ? await digestOf(file.content, ['MD5:']) : { crc32c: CRC32C.of(file.content) };
    if (leaseGuard.hasExpired) await leaseGuard.renew(signal);
    const result = await target.write(item, file, digest);
    waits.note('destination', readMs);
    return result;
  } finally {
    buffers.release(buffer);
  }
}

export function fitsWhole(file: SourceFile, target: WholeFileTarget): boolean {
  const mayBeSparse = file.hasHoles || file.allocatedBytes !== undefined;
  return file.sizeBytes <= target.maxBytes && !mayBeSparse && target.accepts?.(file) !== false;
}

/** A directory may be a mailbox until a file there has outlasted its download. */
export function mayBeInMailbox({ mailboxes }: ShardContext, { entry }: WorkItem, file: SourceFile): boolean {
  return file.mayBeRemoved === true && mailboxes.get(parentOf(entry.path)) !== false;
}

/**
 * For a file that `fitsWhole`. If the source has removed the file when it was read, this writes nothing and returns undefined,
 * since an only copy must not wait for its group to be verified. The file can then be read again, from memory.
 */
export async function copyOpenFile(
  context: ShardContext,
  item: WorkItem,
  file: SourceFile,
  target: WholeFileTarget,
): Promise<CopyResult | undefined> {
  const { buffers, leaseGuard, waits, signal } = context;
  const { sizeBytes } = file;
  const pooled = sizeBytes <= CHUNK_BYTES ? buffers.acquire() : undefined;
  const content = pooled?.subarray(0, sizeBytes) ?? Buffer.allocUnsafe(sizeBytes);
  try {
    const startMs = performance.now();
    await readInto(content, context, file);
    await file.requireUnchanged(signal);
    const readMs = waits.note('source', startMs);
    if (file.mayBeRemoved) noteDownload(context, item, file);
    if (file.isRemoved) {
      // The file is changed in place, since its other methods may depend on its identity.
      Object.assign(file, servedFromMemory(Buffer.from(content)));
      return undefined;
    }
    const algorithms = [needsMd5(context, file) ? 'MD5:' : undefined, needsCrc64(file) ? 'CRC64:' : undefined];
    const digest = await digestOf(content, algorithms);
    verifySourceChecksums(file, digest);
    if (leaseGuard.hasExpired) await leaseGuard.renew(signal);
    const { mtimeUs, metadata, signature, versionId, headers } = file;
    const result = await target.write(
      item,
      { content, sizeBytes, mtimeUs, metadata, signature, versionId, headers },
      digest,
    );
    waits.note('destination', readMs);
    const lostTags =
      file.readTags === undefined ? [] : await copyTags(context, item, { file, target: {}, written: {} });
    return lostTags.length === 0 ? result : { ...result, details: withLosses(result.details, lostTags) };
  } finally {
    if (pooled !== undefined) buffers.release(pooled);
  }
}

function noteDownload({ mailboxes }: ShardContext, { entry }: WorkItem, { isRemoved = false }: SourceFile): void {
  const directory = parentOf(entry.path);
  mailboxes.set(directory, mailboxes.get(directory) === true || isRemoved);
}

async function readInto(content: Buffer, { byteLimiter, signal }: ShardContext, file: SourceFile): Promise<void> {
  const reader = file.range(0, content.length, signal);
  try {
    let position = 0;
    while (position < content.length) {
      const leftBytes = content.length - position;
      const bytes = byteLimiter.isLimited ? await byteLimiter.take(leftBytes, signal) : leftBytes;
      await reader.read(content.subarray(position, position + bytes));
      position += bytes;
    }
  } finally {
    reader.close();
  }
}
