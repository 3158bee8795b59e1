// Copies a symbolic link as a link, or leaves it to the manifest if the destination cannot hold one.

import { FerryError, hasKind } from '../../model/ferry-error.ts';
import { missingAtSourceError } from '../../stores/absence.ts';
import type { WriteResult } from '../../stores/contract/destination.ts';
import { UNREADABLE_LINKS } from '../../stores/temporary-name.ts';
import type { CopyResult, ShardContext, WorkItem } from '../context.ts';
import { guardLinkTarget } from '../link-over-target.ts';
import type { WriteTarget } from './write-target.ts';
import { outcomeDetailsOf } from './outcome-details.ts';

export async function copyLink(context: ShardContext, item: WorkItem, writeTarget: WriteTarget): Promise<CopyResult> {
  const { source, guard, recorder, signal } = context;
  const { entry, isUnlinked } = item;
  if (source.readLink === undefined) throw new FerryError('unsupported', UNREADABLE_LINKS);
  const target = await source.readLink(entry.path, signal, entry);
  const original = await source.stat(entry.path, signal, entry);
  if (original === undefined) throw missingAtSourceError();
  if (original.kind !== 'symlink')
    throw new FerryError('changed', 'it is no longer a symbolic link', { retryable: true });
  await guardLinkTarget(context, item, target);
  const { mtimeUs, metadata: originalMetadata, linkKey } = original;
  const wanted = guard.targetFor(originalMetadata, 'symlink');
  try {
    const written = await writeTarget
      .createLink(item, { target, mtimeUs, metadata: wanted }, original.headers)
      .catch((error: unknown) => leaveToManifest(context, item, writeTarget, error));
    const { notKept, metadata } = recorder.record(
      entry,
      { kind: 'symlink', metadata: originalMetadata, linkKey, target },
      { metadata: written?.metadata, isUnlinked, isOnlyInManifest: written === undefined },
      wanted,
    );
    const copy = written ?? { sizeBytes: 0, mtimeUs, identity: '' };
    const signature =
      linkKey === entry.linkKey ? undefined : { sizeBytes: 0, mtimeUs, version: original.changedUs, linkKey };
    const details = outcomeDetailsOf(entry, { sizeBytes: 0, mtimeUs, signature }, copy, notKept);
    return {
      sizeBytes: 0,
      mtimeUs,
      verification: 'link-target',
      checksum: '',
      identity: copy.identity,
      details,
      metadata,
    };
  } catch (error) {
    await writeTarget.abandon(item);
    throw error;
  }
}

/** It throws the error again unless the manifest can stand for the link. A file that has the link's name would contradict it. */
async function leaveToManifest(
  context: ShardContext,
  item: WorkItem,
  writeTarget: WriteTarget,
  error: unknown,
): Promise<WriteResult | undefined> {
  if (!hasKind(error, 'unsupported') || !context.recorder.writesManifest) throw error;
  await writeTarget.abandon(item);
  if ((await context.destination.stat(item.entry.path, context.signal)) === undefined) return undefined;
  throw new FerryError('conflict', 'the destination cannot hold a symbolic link, and has a file of its name');
}
