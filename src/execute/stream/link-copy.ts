// Copies a symbolic link as a link.

import { isDeepStrictEqual } from 'node:util';
import { FerryError } from '../../model/ferry-error.ts';
import { missingAtSourceError } from '../../stores/absence.ts';
import type { Source, StagedDestination } from '../../stores/contract.ts';
import { NO_LINKS } from '../../stores/temporary-name.ts';
import type { CopyResult, ShardContext, WorkItem } from '../context.ts';
import type { WriteTarget } from './file-copy.ts';
import { outcomeDetailsOf } from './outcome-details.ts';

const UNREADABLE_LINKS =
  'this kind of source does not say where a symbolic link leads; set symlinks=skip to leave links out';

export async function copyLink(
  context: ShardContext,
  destination: StagedDestination,
  item: WorkItem,
  writeTarget: WriteTarget,
): Promise<CopyResult> {
  const { source, signal } = context;
  if (source.readLink === undefined || destination.createLink === undefined) throw linksUnsupportedError(source);
  const target = await source.readLink(item.entry.path, signal);
  const original = await source.stat(item.entry.path, signal);
  if (original === undefined) throw missingAtSourceError();
  const { mtimeUs } = original;
  try {
    const owner = context.access.targetFor(original.access, 'file')?.keepsOwner ? original.access?.owner : undefined;
    const written = await destination.createLink(item.temporary, { target, mtimeUs, owner }, signal);
    const isOwnerLost = owner !== undefined && !isDeepStrictEqual(owner, written.access?.owner);
    return {
      sizeBytes: 0,
      mtimeUs,
      verification: 'link-target',
      checksum: '',
      identity: written.identity,
      details: outcomeDetailsOf(item.entry, original, written, isOwnerLost ? ['owner'] : []),
    };
  } catch (error) {
    await writeTarget.abandon(item);
    throw error;
  }
}

/** Blames the source if it cannot read links, and otherwise the destination. */
export function linksUnsupportedError({ readLink }: Source, path?: Buffer): FerryError {
  return new FerryError(
    'unsupported',
    readLink === undefined ? UNREADABLE_LINKS : NO_LINKS,
    path && { operation: 'copy', path },
  );
}
