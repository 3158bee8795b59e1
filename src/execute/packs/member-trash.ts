// Moves a packed copy to the trash. It becomes a file of its own there, since its pack will be written again without it.

import { hasKind } from '../../model/ferry-error.ts';
import { keepsMetadata } from '../../model/job-policy.ts';
import type { TrashedFile } from '../../model/outcome.ts';
import { targetMetadataFor } from '../../model/permissions.ts';
import type { PackMember } from '../../model/recorded-copy.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { Source } from '../../stores/contract.ts';
import { PackReader } from '../../stores/packs/pack-reader.ts';
import { putFile } from '../../stores/packs/put-file.ts';
import type { TarEntry } from '../../stores/packs/tar.ts';
import type { ShardContext, WorkItem } from '../context.ts';
import { digestOf, matchesChecksum } from '../stream/digest.ts';

/**
 * A pack that is gone may have been written again since the scan, with the member still in it. Returns undefined if the member
 * does not read as it was written. The job then forgets it, so that the last run moves its whole pack to the trash.
 */
export async function trashMember(
  context: ShardContext,
  item: WorkItem,
  member: PackMember,
): Promise<TrashedFile | 'no-pack' | undefined> {
  const { destination, settings, trashFolder, signal } = context;
  const pack = await destination.stat(member[0], signal);
  if (pack === undefined) return 'no-pack';
  const reader = (await context.destinationReaders())[pack.destinationIndex ?? 0] as Source;
  const intact = await readIfIntact(reader, item, member, signal);
  if (intact === undefined) return undefined;
  const { content, mtimeUs, metadata } = intact;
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
    readsBack: true,
  });
  return destination.moveToTrash(path, trashFolder, signal, destinationIndex);
}

async function readIfIntact(
  reader: Source,
  { entry }: WorkItem,
  member: PackMember,
  signal: AbortSignal,
): Promise<TarEntry | undefined> {
  const { checksum = '' } = entry.details ?? {};
  try {
    const found = await new PackReader(reader).read(entry.path, member, signal);
    return checksum === '' || matchesChecksum(await digestOf(found.content, [checksum]), checksum) ? found : undefined;
  } catch (error) {
    if (!hasKind(error, 'corrupt')) throw error;
    return undefined;
  }
}
