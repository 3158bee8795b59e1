// Gives a file that is at the destination already the metadata of its source, and records what it then has.

import type { Entry } from '../../model/entry.ts';
import { keepsModes } from '../../model/job-policy.ts';
import { isBucket } from '../../model/location.ts';
import type { Outcome } from '../../model/outcome.ts';
import { memberInIdentity } from '../../model/pack.ts';
import type { Source } from '../../stores/contract/source.ts';
import type { FileStat } from '../../stores/contract/store.ts';
import type { ActionContext } from '../commit/strategy.ts';
import type { WorkItem } from '../context.ts';
import { hasMemberMetadata } from '../packs/member-metadata.ts';

/** Returns the copy's new status, or undefined if only a new copy can have the right metadata. */
export async function alignMetadata(
  context: ActionContext,
  item: WorkItem,
  original: FileStat,
  copy: FileStat,
): Promise<FileStat | undefined> {
  const { destination, guard, recorder, comparison, leaseGuard, signal } = context;
  const { entry } = item;
  if (memberInIdentity(copy.identity) !== undefined) {
    const needsOwnCopy = original.linkKey !== undefined && recorder.keepsHardLinks;
    return !needsOwnCopy && hasMemberMetadata(context, original, copy) ? copy : undefined;
  }
  const target =
    copy.kind === 'symlink'
      ? guard.targetFor(original.metadata, 'symlink')
      : guard.targetForFile(entry.path, original.metadata);
  if (target === undefined) return copy;
  // The other names of such a copy are not the job's. They may be in a snapshot, or in the source itself.
  const hasForeignNames =
    copy.linkKey !== undefined &&
    (!recorder.keepsHardLinks ||
      (copy.linkCount ?? 1) > (original.linkCount ?? 1) ||
      original.linkKey === copy.linkKey);
  if (copy.kind === 'symlink' || hasForeignNames) {
    const exact = await statExactly(context, entry, copy);
    return exact && (await comparison.difference(exact, target)) === undefined ? exact : undefined;
  }
  if (leaseGuard.hasExpired) await leaseGuard.renew(signal);
  const aligned = await destination.setFileMetadata(entry.path, copy, target, signal);
  item.hasNewMetadata ||= aligned.changedUs !== copy.changedUs;
  guard.requireNarrowed(aligned.metadata, target);
  // An object that cannot be changed must not go on claiming a mode or an owner that its source no longer has.
  const isOutdated =
    isBucket(context.settings.destination) &&
    aligned.metadata !== undefined &&
    (await comparison.difference(aligned, target)) !== undefined;
  return isOutdated ? undefined : aligned;
}

/** Keeps a file that is not the job's own copy from being more open than its source. Returns its new status. */
export async function narrowExisting(
  context: ActionContext,
  entry: Entry,
  original: FileStat,
  copy: FileStat,
): Promise<FileStat> {
  const exact = keepsModes(context.settings) ? await statExactly(context, entry, copy) : undefined;
  return context.guard.restrictFile(entry.path, original, exact ?? copy);
}

/** Returns the status of a copy with its ACL and its extended attributes, or undefined if it is gone. */
export async function statExactly(context: ActionContext, entry: Entry, copy: FileStat): Promise<FileStat | undefined> {
  const reader = (await context.destinationReaders())[copy.destinationIndex ?? 0] as Source;
  const exact = await reader.stat(entry.path, context.signal, entry);
  return exact && { ...copy, metadata: exact.metadata };
}

/** Returns the fields of an outcome that describe a file which stays. `isForeign` says that its metadata was left as it was. */
export async function recordExisting(
  { source, guard, recorder, signal }: ActionContext,
  { entry, isUnlinked }: WorkItem,
  original: FileStat,
  copy: FileStat | undefined,
  isForeign = false,
): Promise<Pick<Outcome, 'metadata' | 'details'>> {
  const kind = original.kind === 'symlink' ? 'symlink' : 'file';
  const target =
    kind === 'symlink' && recorder.writesManifest ? await source.readLink?.(entry.path, signal, entry) : undefined;
  const mayHaveHoles = original.allocatedBytes !== undefined && copy?.allocatedBytes === undefined;
  const { notKept, metadata } = recorder.record(
    entry,
    { kind, metadata: original.metadata, linkKey: original.linkKey, mayHaveHoles, target },
    { metadata: copy?.metadata, isUnlinked: isUnlinked || isForeign, isForeign },
    guard.targetFor(original.metadata, kind),
  );
  const copyAttributes = copy && ([copy.sizeBytes, copy.mtimeUs] as const);
  return {
    metadata,
    details: {
      destinationIndex: copy?.destinationIndex,
      copyAttributes,
      notKept: notKept.length > 0 ? notKept : undefined,
    },
  };
}
