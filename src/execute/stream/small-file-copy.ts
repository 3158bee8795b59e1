// A small file between two local disks. In steps, the promises would cost more than the system calls.

import { CRC32C } from '../../util/crc.ts';
import { CHUNK_BYTES, type FileItem, type TransferContext } from '../context.ts';
import { formatDigest } from './digest.ts';
import { abandon, detailsOf, type Copied } from './file-copy.ts';
import { auditStored } from './verification.ts';

export function mayCopyWhole(context: TransferContext, { entry, checkpoint }: FileItem): boolean {
  const { source, destination, settings, byteLimiter, recordsMd5 } = context;
  const needsSteps =
    byteLimiter.isLimited || recordsMd5 || settings.auditMode === 'detailed' || checkpoint !== undefined;
  const isAble = source.readWhole !== undefined && destination.createWhole !== undefined;
  return isAble && !needsSteps && entry.kind === 'file' && entry.sizeBytes <= CHUNK_BYTES;
}

/** Like `copyOnce`. Undefined, with nothing written, if the file is left to that. */
export async function copyWhole(context: TransferContext, item: FileItem): Promise<Copied | undefined> {
  const { source, destination, buffers, leaseGuard, waits, signal } = context;
  if (leaseGuard.hasRunOut) await leaseGuard.renew(signal);
  const buffer = buffers.take();
  try {
    const startMs = performance.now();
    const file = await source.readWhole!(item.entry.path, buffer);
    if (file === undefined) return undefined;
    const readMs = waits.note('source', startMs);
    const digest = { crc32c: CRC32C.of(file.content) };
    const wanted = context.access.forFile(item.entry.path, file.access);
    const stored = await destination.createWhole!(item.temporary, file, wanted);
    waits.note('destination', readMs);
    return {
      sizeBytes: file.sizeBytes,
      mtimeUs: file.mtimeUs,
      verification: auditStored(context, file, digest, stored),
      checksum: formatDigest(digest),
      identity: stored.identity,
      details: detailsOf(context, item, stored, file, context.access.judge(item.entry.path, stored.access, wanted)),
    };
  } catch (error) {
    await abandon(context, item);
    throw error;
  } finally {
    buffers.give(buffer);
  }
}
