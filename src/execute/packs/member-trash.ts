// Moves a packed copy to the trash. It becomes a file of its own there, since its pack will be written again without it.

import { keepsMetadata } from '../../model/job-policy.ts';
import type { TrashedFile } from '../../model/outcome.ts';
import { targetMetadataFor } from '../../model/permissions.ts';
import type { PackMember } from '../../model/recorded-copy.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { Source } from '../../stores/contract.ts';
import { PackReader } from '../../stores/packs/pack-reader.ts';
import { putFile } from '../../stores/packs/put-file.ts';
import type { ShardContext, WorkItem } from '../context.ts';

/** Returns undefined if the pack is gone. It may have been written again since the scan, with the member still in it. */
export async function trashMember(
  context: ShardContext,
  item: WorkItem,
  member: PackMember,
): Promise<TrashedFile | undefined> {
  const { destination, settings, trashFolder, signal } = context;
  const pack = await destination.stat(member[0], signal);
  if (pack === undefined) return undefined;
  const reader = (await context.destinationReaders())[pack.destinationIndex ?? 0] as Source;
  const { content, mtimeUs, metadata } = await new PackReader(reader).read(item.entry.path, member, signal);
  // A directory may have taken the name, which a packed file does not stand in the way of.
  const isNameTaken = (await destination.stat(item.entry.path, signal))?.kind === 'directory';
  const path = (isNameTaken ? `${item.entry.path}.file` : item.entry.path) as RelativePath;
  const { destinationIndex } = await putFile(destination, {
    name: { path, tag: item.temporary.tag, plannedFolder: pack.destinationIndex },
    content,
    mtimeUs,
    metadata: keepsMetadata(settings)
      ? targetMetadataFor(settings.preserve, metadata, 'file', settings.source.type === 'local')
      : undefined,
    readsBack: false,
  });
  return destination.moveToTrash(path, trashFolder, signal, destinationIndex);
}
