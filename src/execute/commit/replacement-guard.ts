// The rules of an unset `overwriteMode`. They apply just before a new copy takes a name.

import { FerryError } from '../../model/ferry-error.ts';
import type { Outcome } from '../../model/outcome.ts';
import { idInIdentity, matchCopy, type RecordedCopy } from '../../model/recorded-copy.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { NameClaim } from '../../model/task.ts';
import { compareTimes } from '../../model/time.ts';
import type { FileStat } from '../../stores/contract/store.ts';
import type { ShardContext, WorkItem } from '../context.ts';
import { protectsOthersWork } from '../overwrite-policy.ts';
import { coarserPrecisionUs } from '../stream/verification.ts';

export function isRecordedCopy({ destination }: ShardContext, recorded: RecordedCopy, found: FileStat): boolean {
  const copy = { ...found, id: idInIdentity(found.identity) };
  return (
    found.kind !== 'directory' && matchCopy(recorded, copy, destination.capabilities.timePrecisionUs) !== 'changed'
  );
}

/** Returns what each destination folder has under the name. */
export async function filesAt(
  { destination }: ShardContext,
  path: RelativePath,
  signal: AbortSignal,
): Promise<FileStat[]> {
  if (destination.statAll !== undefined) return destination.statAll(path, signal);
  const file = await destination.stat(path, signal);
  return file === undefined ? [] : [file];
}

/** Most files need no look at their name: the job has no copy there, and no other job has. */
export function needsGuard({ settings }: ShardContext, item: WorkItem): boolean {
  const { entry, claim, hasBadCopy, isLinkOverFile = false } = item;
  const mayBeChanged = entry.details?.recordedCopy !== undefined && !settings.migrateVersions;
  // The policies that keep a file cannot see one that lies in another job's pack.
  if (claim?.isPacked && settings.overwriteMode !== 'always') return true;
  return protectsOthersWork(settings) && !hasBadCopy && (mayBeChanged || isLinkOverFile || claim !== undefined);
}

/**
 * Throws `claimed` if the name belongs to another job. If it has a copy of this job that someone has changed, or whose
 * source was removed on download, that goes to the trash, and `item.trashed` is set. So does a foreign file that a link
 * replaces. `next` describes the copy that is about to take the name.
 */
export async function makeWay(
  context: ShardContext,
  item: WorkItem,
  next: Pick<Outcome, 'sizeBytes' | 'mtimeUs'>,
  signal: AbortSignal,
): Promise<void> {
  const { destination, trashFolder } = context;
  const { entry, claim } = item;
  const { recordedCopy, waitsFor } = entry.details ?? {};
  // Replacing another name of the file has changed its change time. That name went to the trash if the file was changed.
  const recorded =
    recordedCopy && waitsFor === 'hard-link' ? { ...recordedCopy, committedMs: undefined } : recordedCopy;
  const files = await filesAt(context, entry.path, signal);
  if (claim?.isPacked && files.length === 0) throw claimedError(claim);
  if (!protectsOthersWork(context.settings)) return;
  const others = files.filter(
    (file) => recorded === undefined || recorded.isOnlyCopy || !isRecordedCopy(context, recorded, file),
  );
  if (claim !== undefined && (others.length > 0 || (files.length === 0 && claim.isInFlight))) throw claimedError(claim);
  for (const { kind, sizeBytes, mtimeUs, destinationIndex } of others) {
    const isOwnUnrecordedCopy =
      item.isInDoubt &&
      sizeBytes === next.sizeBytes &&
      compareTimes(mtimeUs, next.mtimeUs, coarserPrecisionUs(context)) === 0;
    if (kind !== 'directory' && !isOwnUnrecordedCopy)
      item.trashed = await destination.moveToTrash(entry.path, trashFolder, signal, destinationIndex);
  }
}

export function claimedError({ jobName }: NameClaim): FerryError {
  const detail = `the job ${jobName} has copied a file of this name from another source`;
  return new FerryError(
    'claimed',
    `${detail}; copy into another folder, or choose overwriteMode=always to replace it or overwriteMode=never to keep it`,
  );
}

export function withTrashed(outcome: Outcome, { trashed }: WorkItem): Outcome {
  return trashed === undefined ? outcome : { ...outcome, details: { ...outcome.details, trashed } };
}
