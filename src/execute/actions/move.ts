// The action `move`.

import type { MoveOrigin } from '../../model/entry.ts';
import { FerryError } from '../../model/ferry-error.ts';
import { mayKeepCopy } from '../../model/job.ts';
import { basicOutcome, type Outcome } from '../../model/outcome.ts';
import { idInIdentity } from '../../model/recorded-copy.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { FileStat } from '../../stores/contract/store.ts';
import { isRecordedCopy, makeWay, needsGuard, withTrashed } from '../commit/replacement-guard.ts';
import type { ActionContext } from '../commit/strategy.ts';
import type { WorkItem } from '../context.ts';
import { guardLinkTarget, isReachedFromSource } from '../link-over-target.ts';
import { throwIfOutage } from '../outage.ts';
import { revealsEdits } from '../stream/digest.ts';
import { hasChecksum } from '../stream/source-checksum.ts';
import { copy } from './copy.ts';
import { proveEqual } from './existing-copy.ts';
import { alignMetadata, narrowExisting, recordExisting } from './existing-metadata.ts';

type MovedCopy = Pick<Outcome, 'identity' | 'metadata' | 'details'>;

/** Whatever is in doubt or goes wrong, the file is copied instead. The old copy then goes to the trash as stale. */
export async function move(context: ActionContext, item: WorkItem): Promise<Outcome> {
  const { index, entry } = item;
  const origin = entry.details?.origin as MoveOrigin;
  const startMs = Date.now();
  const moved = await tryMove(context, item, origin).catch(async (error: unknown) => {
    if (!(error instanceof FerryError)) throw error;
    await throwIfOutage(context, error);
  });
  if (moved === undefined) return copy(context, item);
  const outcome: Outcome = {
    ...basicOutcome(index, entry, 'skipped', 'moved', startMs),
    endMs: Date.now(),
    checksum: origin.checksum,
    ...moved,
  };
  return withTrashed(outcome, item);
}

/** Returns undefined if the file must be copied. */
async function tryMove(context: ActionContext, item: WorkItem, origin: MoveOrigin): Promise<MovedCopy | undefined> {
  const { destination, settings, signal } = context;
  const { path } = item.entry;
  if (settings.onSourceDelete !== 'trash' || item.checkpoint !== undefined || item.hasBadCopy) return undefined;
  const oldCopy = await destination.stat(origin.path, signal);
  if (oldCopy === undefined) return findEarlierMove(context, item, origin);
  const original =
    isRecordedCopy(context, origin.copy, oldCopy) && (await findRenamed(context, item, origin, oldCopy, origin.path));
  if (!original) return undefined;
  if (original.kind === 'symlink') await guardLinkTarget(context, item);

  await context.guard.restrictAncestors(path);
  await narrowExisting(context, { ...item.entry, path: origin.path }, original, oldCopy);
  const mayReplace = !mayKeepCopy(settings) && !context.hasRivals;
  if (mayReplace && needsGuard(context, item)) await makeWay(context, item, oldCopy, signal);
  if (context.leaseGuard.hasExpired) await context.leaseGuard.renew(signal);
  await destination.move(origin.path, path, mayReplace, signal);
  item.renamed = [origin.path, path];
  // A rename changes the change time, and in a bucket it may change the ETag.
  const moved = await destination.stat(path, signal);
  const expected = { sizeBytes: origin.copy.sizeBytes, mtimeUs: origin.copy.mtimeUs };
  if (moved === undefined || !isRecordedCopy(context, expected, moved)) return undefined;
  return finishMove(context, item, original, moved);
}

/** An attempt that crashed may have made the move. Only the id of the copy can prove that. */
async function findEarlierMove(
  context: ActionContext,
  item: WorkItem,
  origin: MoveOrigin,
): Promise<MovedCopy | undefined> {
  const { path } = item.entry;
  const found = await context.destination.stat(path, context.signal);
  if (found === undefined || origin.copy.id === undefined || origin.copy.id !== idInIdentity(found.identity))
    return undefined;
  if (!isRecordedCopy(context, { ...origin.copy, committedMs: undefined }, found)) return undefined;
  item.renamed = [path];
  const original = await findRenamed(context, item, origin, found, path);
  return original && finishMove(context, item, original, found);
}

async function finishMove(
  context: ActionContext,
  item: WorkItem,
  original: FileStat,
  moved: FileStat,
): Promise<MovedCopy | undefined> {
  const aligned = await alignMetadata(context, item, original, moved);
  return aligned && { ...(await recordExisting(context, item, original, aligned)), identity: aligned.identity ?? '' };
}

/**
 * Returns the source's file if it is the one that was copied, and the source has it under the new name only. `copyPath` is
 * where `oldCopy` lies now.
 */
async function findRenamed(
  context: ActionContext,
  { entry }: WorkItem,
  origin: MoveOrigin,
  oldCopy: FileStat,
  copyPath: RelativePath,
): Promise<FileStat | undefined> {
  const { source, deletions, signal } = context;
  if (!(await deletions.isGone({ ...entry, path: origin.path }, signal))) return undefined;
  if (await isReachedFromSource(context.settings, origin.path)) return undefined;
  const original = await source.stat(entry.path, signal, entry);
  const isAsListed =
    original?.kind === entry.kind && original.sizeBytes === entry.sizeBytes && original.mtimeUs === entry.mtimeUs;
  if (!isAsListed) return undefined;
  if (!origin.needsChecksum) return original;
  const isSame = revealsEdits(origin.checksum)
    ? await hasChecksum(context, entry, origin.checksum)
    : (await proveEqual(context, entry, { original, copy: oldCopy }, copyPath)) !== undefined;
  return isSame ? original : undefined;
}
