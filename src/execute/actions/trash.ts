// The actions `trash` and `remove-directory`. The scan may be days old, so both prove again that the source lacks the path.

import type { Entry } from '../../model/entry.ts';
import { trashes } from '../../model/job.ts';
import { basicOutcome, SILENT_SKIPS, type Outcome } from '../../model/outcome.ts';
import { parentOf } from '../../model/relative-path.ts';
import { filesAt, isRecordedCopy } from '../commit/replacement-guard.ts';
import type { ActionContext } from '../commit/strategy.ts';
import type { WorkItem } from '../context.ts';
import { isReachedFromSource } from '../link-over-target.ts';
import { trashMember } from '../packs/member-trash.ts';
import { withRetries } from '../retries.ts';

export function trash(context: ActionContext, item: WorkItem): Promise<Outcome> {
  const { destination, trashFolder, signal } = context;
  const { index, entry } = item;
  return withRetries(context, item, async (startMs) => {
    if (!(await mayRemove(context, entry)) || (await hasChangedSinceScan(context, entry)))
      return basicOutcome(index, entry, 'skipped', SILENT_SKIPS.spared, startMs);
    const member = entry.details?.recordedCopy?.member;
    const file = await destination.moveToTrash(entry.path, trashFolder, signal, entry.details?.destinationIndex);
    const trashed = member === undefined ? file : await trashMember(context, item, member);
    if (trashed === 'no-pack') return basicOutcome(index, entry, 'skipped', SILENT_SKIPS.spared, startMs);
    if (trashed === undefined) {
      // Under a lost mount, every file seems to be absent.
      await destination.check(signal);
      return basicOutcome(index, entry, 'skipped', SILENT_SKIPS.absent, startMs);
    }
    item.renamed = file?.path === undefined ? [] : [entry.path, file.path];
    return { ...basicOutcome(index, entry, 'done', '', startMs), endMs: Date.now(), details: { trashed } };
  });
}

/** Tasks run in any order, so whoever removes the last subdirectory of a dropped directory removes that too. */
export function removeDirectory(context: ActionContext, item: WorkItem): Promise<Outcome> {
  const { destination, signal } = context;
  const { index, entry } = item;
  return withRetries(context, item, async (startMs) => {
    let { path } = entry;
    while ((await mayRemove(context, { ...entry, path })) && (await destination.removeDirectory(path, signal)))
      path = parentOf(path);
    const isRemoved = path !== entry.path;
    return basicOutcome(index, entry, isRemoved ? 'done' : 'skipped', isRemoved ? '' : SILENT_SKIPS.spared, startMs);
  });
}

/** Someone may have written a new file under the name. Only a local folder shows the same time in a listing and a `stat`. */
async function hasChangedSinceScan(context: ActionContext, { path, details }: Entry): Promise<boolean> {
  const { listedCopy, destinationIndex: listedIndex = 0 } = details ?? {};
  const files = await filesAt(context, path, context.signal);
  const found = files.find(({ destinationIndex = 0 }) => destinationIndex === listedIndex);
  if (listedCopy === undefined || found === undefined || found.kind === 'directory') return false;
  const mtimeUs = context.settings.destination.type === 'local' ? listedCopy.mtimeUs : undefined;
  return !isRecordedCopy(context, { ...listedCopy, mtimeUs }, found);
}

/** `update` may have changed the policy since the task was made. */
async function mayRemove({ settings, deletions, leaseGuard, signal }: ActionContext, entry: Entry): Promise<boolean> {
  const isUnwanted =
    trashes(settings, entry.details?.finding) &&
    (await deletions.isGone(entry, signal)) &&
    !(await isReachedFromSource(settings, entry.path));
  if (leaseGuard.hasExpired) await leaseGuard.renew(signal);
  return isUnwanted;
}
