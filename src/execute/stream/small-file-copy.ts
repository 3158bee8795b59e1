// The fast path for a small file between two local disks: one read and one write. If such a file is streamed, the
// promises cost more than the system calls.

import type { StagedDestination } from '../../stores/contract.ts';
import { CRC32C } from '../../util/crc.ts';
import { CHUNK_BYTES, type CopyResult, type ShardContext, type WorkItem } from '../context.ts';
import { formatDigest } from './digest.ts';
import type { WriteTarget } from './write-target.ts';
import { outcomeDetailsOf } from './outcome-details.ts';
import { lossesOf, verifyWriteResult } from './verification.ts';

export function isSmallFileCopy(
  context: ShardContext,
  destination: StagedDestination,
  { entry, checkpoint }: WorkItem,
): boolean {
  const { source, settings, byteLimiter, recordsMd5 } = context;
  const needsStream =
    byteLimiter.isLimited || recordsMd5 || settings.auditMode === 'detailed' || checkpoint !== undefined;
  const isSupported = source.readWhole !== undefined && destination.createWhole !== undefined;
  return isSupported && !needsStream && entry.kind === 'file' && entry.sizeBytes <= CHUNK_BYTES;
}

/** Call it only if `isSmallFileCopy`. It returns undefined, with nothing written, if the file must be streamed after all. */
export async function copySmallFile(
  context: ShardContext,
  destination: StagedDestination,
  item: WorkItem,
  target: WriteTarget,
): Promise<CopyResult | undefined> {
  const { source, guard, recorder, buffers, leaseGuard, waits, signal } = context;
  const { entry, isUnlinked } = item;
  const { path } = entry;
  if (leaseGuard.hasExpired) await leaseGuard.renew(signal);
  const buffer = buffers.acquire();
  try {
    const startMs = performance.now();
    const file = await source.readWhole!(entry, buffer);
    if (file === undefined) return undefined;
    const readMs = waits.note('source', startMs);
    const digest = { crc32c: CRC32C.of(file.content) };
    const wanted = guard.targetForFile(path, file.metadata);
    const written = await destination.createWhole!(item.temporary, file, wanted);
    waits.note('destination', readMs);
    const verification = verifyWriteResult(context, file, digest, written);
    guard.requirePrivate(path, written.metadata, wanted);
    const original = { kind: 'file', metadata: file.metadata, linkKey: (file.signature ?? entry).linkKey } as const;
    const { notKept, metadata } = recorder.record(entry, original, { metadata: written.metadata, isUnlinked }, wanted);
    return {
      sizeBytes: file.sizeBytes,
      mtimeUs: file.mtimeUs,
      verification,
      checksum: formatDigest(digest),
      identity: written.identity,
      details: outcomeDetailsOf(
        entry,
        file,
        written,
        verification === 'size' ? [...notKept, ...lossesOf(context, file, written)] : notKept,
      ),
      metadata,
    };
  } catch (error) {
    await target.abandon(item);
    throw error;
  } finally {
    buffers.release(buffer);
  }
}
