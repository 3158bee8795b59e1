// Moves a packed copy to the trash. It becomes a file of its own there, since its pack will be written again without it.

import { FerryError, hasKind } from '../../model/ferry-error.ts';
import { keepsMetadata } from '../../model/job-policy.ts';
import type { TrashedFile } from '../../model/outcome.ts';
import { targetMetadataFor } from '../../model/permissions.ts';
import type { PackMember } from '../../model/recorded-copy.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import { OWN_FOLDER, TRASH_FOLDER } from '../../model/reserved-names.ts';
import { temporaryTag } from '../../model/task.ts';
import type { Source } from '../../stores/contract/source.ts';
import { isOwnFolder } from '../../stores/own-folder.ts';
import { PackReader } from '../../stores/packs/pack-reader.ts';
import { putFile } from '../../stores/packs/put-file.ts';
import { runFoldersOf, trashIsInTheWayError } from '../../stores/trash.ts';
import type { TarEntry } from '../../stores/packs/tar.ts';
import type { ShardContext, WorkItem } from '../context.ts';
import { matchesRecordedChecksum } from '../stream/digest.ts';

/**
 * A pack that is gone may have been written again since the scan, with the member still in it. Returns undefined if the member
 * does not read as it was written. The job then forgets it, so that the last run moves its whole pack to the trash.
 */
export async function trashMember(
  context: ShardContext,
  item: WorkItem,
  member: PackMember,
): Promise<TrashedFile | 'no-pack' | undefined> {
  const { destination, settings, jobId, lease, trashFolder, signal } = context;
  const pack = await destination.stat(member[0], signal);
  if (pack === undefined) return 'no-pack';
  const reader = (await context.destinationReaders())[pack.destinationIndex ?? 0] as Source;
  const intact = await readIfIntact(reader, item, member, signal);
  if (intact === undefined) return undefined;
  const { content, mtimeUs, metadata } = intact;
  const keptMetadata = keepsMetadata(settings)
    ? targetMetadataFor(settings.preserve, metadata, 'file', settings.source.type === 'local')
    : undefined;
  // The run has made `.ferry/` for its manifest. A new one would lack the file that marks it as ferry's.
  if (!(await isOwnFolder(destination, OWN_FOLDER, signal)))
    throw new FerryError('conflict', `${OWN_FOLDER}/ has been removed from the destination`);
  for (const folder of runFoldersOf(trashFolder)) {
    const path = `${TRASH_FOLDER}/${folder}/${item.entry.path}` as RelativePath;
    // The tag has no epoch, so that the next attempt removes what a crash has left.
    const name = {
      path,
      tag: temporaryTag(jobId, { ...lease, epoch: 0 }, item.index),
      plannedFolder: pack.destinationIndex,
    };
    try {
      if ((await destination.stat(path, signal)) !== undefined) continue;
      if (destination.kind === 'staged') await destination.discard(name, signal);
      const written = await putFile(destination, { name, content, mtimeUs, metadata: keptMetadata, readsBack: true });
      return { path, sizeBytes: content.length, mtimeUs, destinationIndex: written.destinationIndex };
    } catch (error) {
      if (!hasKind(error, 'conflict', 'name-taken')) throw error;
    }
  }
  throw trashIsInTheWayError(trashFolder);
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
    return (await matchesRecordedChecksum(found.content, checksum)) ? found : undefined;
  } catch (error) {
    if (!hasKind(error, 'corrupt')) throw error;
    return undefined;
  }
}
