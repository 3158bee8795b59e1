// Moves a packed copy to the trash. It becomes a file of its own there, since its pack will be written again without it.

import { FerryError, hasKind } from '../../model/ferry-error.ts';
import { keepsMetadata } from '../../model/job-policy.ts';
import type { TrashedFile } from '../../model/outcome.ts';
import { targetMetadataFor } from '../../model/permissions.ts';
import type { PackMember } from '../../model/recorded-copy.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import { OWN_FOLDER, TRASH_FOLDER } from '../../model/reserved-names.ts';
import { temporaryTag } from '../../model/task.ts';
import type { Source } from '../../stores/contract.ts';
import { isOwnFolder } from '../../stores/own-folder.ts';
import { PackReader } from '../../stores/packs/pack-reader.ts';
import { putFile } from '../../stores/packs/put-file.ts';
import { runFoldersOf, trashIsInTheWayError } from '../../stores/trash.ts';
import type { ShardContext, WorkItem } from '../context.ts';

/** Returns undefined if the pack is gone. It may have been written again since the scan, with the member still in it. */
export async function trashMember(
  context: ShardContext,
  item: WorkItem,
  member: PackMember,
): Promise<TrashedFile | undefined> {
  const { destination, settings, jobId, lease, trashFolder, signal } = context;
  const pack = await destination.stat(member[0], signal);
  if (pack === undefined) return undefined;
  const reader = (await context.destinationReaders())[pack.destinationIndex ?? 0] as Source;
  const { content, mtimeUs, metadata } = await new PackReader(reader).read(item.entry.path, member, signal);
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
      const written = await putFile(destination, { name, content, mtimeUs, metadata: keptMetadata, readsBack: false });
      return { path, sizeBytes: content.length, mtimeUs, destinationIndex: written.destinationIndex };
    } catch (error) {
      if (!hasKind(error, 'conflict', 'name-taken')) throw error;
    }
  }
  throw trashIsInTheWayError(trashFolder);
}
