// `migrateVersions`: all versions of one object, oldest first.

import { FerryError } from '../../model/ferry-error.ts';
import type { VersionHistory } from '../../stores/contract.ts';
import type { FileItem, TransferContext } from '../context.ts';
import type { Copied } from '../stream/file-copy.ts';

/**
 * Goes on after the version that the destination's newest says it is a copy of, so that neither a crash nor a later run
 * copies one twice. Undefined if there was nothing to do.
 */
export async function copyVersions(
  { source, destination, signal, saveCheckpoint }: TransferContext,
  item: FileItem,
  copy: (version: FileItem) => Promise<Copied>,
): Promise<Copied | undefined> {
  const { entry } = item;
  const [original, held] = [
    await source.versionsOf?.(entry.path, signal),
    await destination.versionsOf?.(entry.path, signal),
  ];
  const { versions, isDeleted } = original as VersionHistory;
  if (versions.length === 0) throw new FerryError('not-found', 'it has no version', { side: 'source' });

  const done = Math.max(
    0,
    versions.findIndex(({ versionKey }) => versionKey === held?.copyOf) + (item.hasBadCopy ? 0 : 1),
  );
  // A copy that is hidden while its original is not must come once more.
  const todo = versions.slice(held?.isDeleted && !isDeleted ? Math.min(done, versions.length - 1) : done);
  let last: Copied | undefined;
  let sizeBytes = 0;
  for (const { id, sizeBytes: listedBytes } of todo) {
    const version = { ...item, entry: { ...entry, sizeBytes: listedBytes, locator: id } };
    try {
      last = await copy(version);
      version.hasBadCopy = false;
    } finally {
      item.checkpoint = version.checkpoint;
      item.mustCopy = version.mustCopy;
      item.hasBadCopy = version.hasBadCopy;
    }
    sizeBytes += last.sizeBytes;
    if (item.checkpoint !== undefined) await saveCheckpoint(item.index, (item.checkpoint = undefined));
  }
  if (isDeleted && (last !== undefined || !held?.isDeleted)) await destination.putDeleteMarker?.(entry.path, signal);
  if (last !== undefined) return { ...last, sizeBytes };
  // The attempt before this one sent them, and died or lost the reply before it could say so.
  const { mtimeUs } = entry;
  return item.mustCopy
    ? { sizeBytes: entry.sizeBytes, mtimeUs, verification: '', checksum: '', identity: '' }
    : undefined;
}
