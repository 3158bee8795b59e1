// `migrateVersions`: copies all versions of one object, oldest first.

import { FerryError } from '../../model/ferry-error.ts';
import type { ObjectDestination, VersionHistory } from '../../stores/contract.ts';
import type { CopyResult, ShardContext, WorkItem } from '../context.ts';
import { dropCheckpoint } from './file-copy.ts';

/**
 * The newest version at the destination says which source version it is a copy of. This continues after that one, so
 * that neither a crash nor a later run copies a version twice. Returns undefined if there was nothing to do.
 */
export async function copyVersions(
  context: ShardContext,
  destination: ObjectDestination,
  item: WorkItem,
  upload: (version: WorkItem) => Promise<CopyResult>,
): Promise<CopyResult | undefined> {
  const { source, signal } = context;
  const { entry } = item;
  // A job file is accepted with `migrateVersions` only if its source is a bucket.
  const original = (await source.versionsOf?.(entry.path, signal)) as VersionHistory;
  const copied = await destination.versionsOf(entry.path, signal);
  if (original.versions.length === 0) throw new FerryError('not-found', 'it has no version', { side: 'source' });

  let last: CopyResult | undefined;
  let sizeBytes = 0;
  for (const missing of missingVersions(original, copied, item.hasBadCopy)) {
    const version = { ...item, entry: { ...entry, sizeBytes: missing.sizeBytes, locator: missing.id } };
    try {
      last = await upload(version);
      version.hasBadCopy = false;
    } finally {
      item.checkpoint = version.checkpoint;
      item.isInDoubt = version.isInDoubt;
      item.hasBadCopy = version.hasBadCopy;
    }
    sizeBytes += last.sizeBytes;
    await dropCheckpoint(context, item);
  }
  if (original.isDeleted && (last !== undefined || !copied.isDeleted))
    await destination.putDeleteMarker(entry.path, signal);

  if (last !== undefined) return { ...last, sizeBytes };
  if (!item.isInDoubt) return undefined;
  // An earlier try sent the versions, and died or lost the reply before it could record that.
  return { sizeBytes: entry.sizeBytes, mtimeUs: entry.mtimeUs, verification: '', checksum: '', identity: '' };
}

function missingVersions(
  { versions, isDeleted }: VersionHistory,
  copied: VersionHistory,
  hasBadCopy: boolean,
): VersionHistory['versions'] {
  const newestCopied = versions.findIndex(({ versionKey }) => versionKey === copied.copyOf);
  const firstMissing = Math.max(0, hasBadCopy ? newestCopied : newestCopied + 1);
  // If a delete marker hides the copy but not the original, the newest version must be sent once more.
  return versions.slice(copied.isDeleted && !isDeleted ? Math.min(firstMissing, versions.length - 1) : firstMissing);
}
