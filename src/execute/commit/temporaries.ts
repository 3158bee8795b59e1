// What the ways to write a temporary have in common.

import type { Entry } from '../../model/entry.ts';
import { keepsHoles, keepsModes } from '../../model/job-policy.ts';
import type { JobSettings } from '../../model/job.ts';
import type { TargetMetadata } from '../../model/metadata.ts';
import type { FileTraits, StagedDestination } from '../../stores/contract/destination.ts';
import type { SourceFile } from '../../stores/contract/source.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import type { ShardContext, WorkItem } from '../context.ts';

export function traitsOf(
  settings: JobSettings,
  entry: Entry,
  { sizeBytes, allocatedBytes, hasHoles }: Pick<SourceFile, 'sizeBytes' | 'allocatedBytes' | 'hasHoles'>,
  target: TargetMetadata | undefined,
): FileTraits {
  const isSparse = (hasHoles || allocatedBytes !== undefined) && keepsHoles(settings);
  const root = target && entry.manifest?.root;
  return {
    isPrivate: target !== undefined,
    // A source without modes of its own has them for its directories only in a manifest.
    privateFrom: root === undefined || keepsModes(settings) ? undefined : root,
    sparse: isSparse ? { sizeBytes, allocatedBytes: allocatedBytes ?? sizeBytes } : undefined,
  };
}

/** It throws nothing. The item's next temporary is an ordinary one. */
export async function discardTemporary(
  context: ShardContext,
  destination: StagedDestination,
  item: WorkItem,
): Promise<void> {
  await destination.discard(item.temporary, NEVER_ABORTED).catch(() => context.noteOrphanedTemporary());
  item.temporary = { ...item.temporary, stagingTag: undefined };
  item.awaitedReadBack = undefined;
}
