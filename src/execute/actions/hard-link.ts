// The part of `copy` that makes a hard link, if the job has copied the file under another name.

import type { Entry } from '../../model/entry.ts';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import type { LinkTarget } from '../../model/hard-links.ts';
import { basicOutcome, type Outcome } from '../../model/outcome.ts';
import { compareTimes } from '../../model/time.ts';
import type { StagedDestination, WriteResult } from '../../stores/contract/destination.ts';
import type { FileStat } from '../../stores/contract/store.ts';
import { cachedUntilFailure } from '../../util/memoize.ts';
import { filesAt, isRecordedCopy } from '../commit/replacement-guard.ts';
import type { ActionContext } from '../commit/strategy.ts';
import type { ShardContext, WorkItem } from '../context.ts';
import { guardLinkTarget } from '../link-over-target.ts';
import { hasSameKindAndSize, reasonToKeep } from '../overwrite-policy.ts';
import { coarserPrecisionUs } from '../stream/verification.ts';
import { mustLeaveAlone } from './existing-copy.ts';
import { recordExisting, statExactly } from './existing-metadata.ts';

/** One call to the ledger serves all the entries of a task. */
export function linkTargetFinder(
  entries: readonly Entry[],
  find: (linkKeys: readonly string[]) => Promise<readonly LinkTarget[]>,
): ShardContext['findLinkTarget'] {
  const fetchListed = cachedUntilFailure(async () => {
    const byKey = new Map<string, LinkTarget | undefined>(
      entries.flatMap(({ linkKey }) => (linkKey === undefined ? [] : [[linkKey, undefined]])),
    );
    for (const target of await find([...byKey.keys()])) byKey.set(target.linkKey, target);
    return byKey;
  });
  return async (linkKey) => {
    const listed = await fetchListed();
    return listed.has(linkKey) ? listed.get(linkKey) : (await find([linkKey]))[0];
  };
}

/** Returns undefined if the entry is to be treated like any other file. */
export async function outcomeForHardLink(
  context: ActionContext,
  item: WorkItem,
  startMs: number,
): Promise<Outcome | undefined> {
  const { source, destination, signal } = context;
  const { index, entry } = item;
  if (entry.linkKey === undefined || !context.recorder.keepsHardLinks || item.checkpoint !== undefined)
    return undefined;
  // An earlier phase has dealt with the file's first name, and has checked its copy as far as that was in doubt.
  const isLaterName = entry.details?.waitsFor === 'hard-link';
  if (!isLaterName && (await context.findLinkTarget(entry.linkKey)) === undefined) return undefined;
  const original = await source.stat(entry.path, signal, entry);
  const target = original?.linkKey === undefined ? undefined : await context.findLinkTarget(original.linkKey);
  const file = target && (await findCopy(context, target, isLaterName));
  if (original === undefined || target === undefined || file === undefined) return undefined;
  if (!hasSameKindAndSize(original, file)) return undefined;

  const existing = await destination.stat(entry.path, signal);
  const isLinked = existing?.identity === file.identity && existing?.destinationIndex === file.destinationIndex;
  if (isLinked ? !isLaterName || entry.mark === 'unverified' : mustLeaveAlone(context, entry, existing))
    return undefined;
  item.isUnlinked = existing !== undefined && !isLinked && mustStay(context, entry, original, existing);
  if (item.isUnlinked) return undefined;
  if (original.kind === 'symlink' && existing !== undefined) await guardLinkTarget(context, item);
  const copy = isLinked ? await statExactly(context, entry, file) : await createLink(context, item, target, file);
  if (copy === undefined) return undefined;

  const { sizeBytes, mtimeUs, changedUs: version, linkKey } = original;
  const { metadata, details } = await recordLink(context, item, original, { ...file, metadata: copy.metadata });
  item.isWritten = !isLinked;
  return {
    ...basicOutcome(
      index,
      { ...entry, sizeBytes, mtimeUs },
      isLinked ? 'skipped' : 'done',
      isLinked ? 'unchanged' : '',
      startMs,
    ),
    endMs: Date.now(),
    verification: 'hard-link',
    checksum: target.checksum,
    identity: file.identity ?? '',
    metadata,
    details: {
      ...details,
      signature: linkKey === entry.linkKey ? undefined : { sizeBytes, mtimeUs, version, linkKey },
    },
  };
}

async function recordLink(
  context: ActionContext,
  item: WorkItem,
  original: FileStat,
  copy: FileStat,
): Promise<Pick<Outcome, 'metadata' | 'details'>> {
  const { guard, strategy } = context;
  try {
    if (copy.kind === 'file') guard.requireNarrowed(copy.metadata, guard.targetFor(original.metadata, 'file'));
    return await recordExisting(context, item, original, copy);
  } catch (error) {
    await strategy.abandon(item);
    throw error;
  }
}

/** Each new link changes the copy's change time, so that is checked only before the first. */
async function findCopy(
  context: ActionContext,
  { path, destinationIndex, copy }: LinkTarget,
  isLaterName: boolean,
): Promise<FileStat | undefined> {
  const files = await filesAt(context, path, context.signal).catch((error: unknown) => {
    if (!hasKind(error, 'conflict', 'denied')) throw error;
    return [];
  });
  const file = files.find((each) => (each.destinationIndex ?? 0) === destinationIndex);
  const ignoresChangeTime = isLaterName && file?.linkKey !== undefined;
  return file && isRecordedCopy(context, ignoresChangeTime ? { ...copy, committedMs: undefined } : copy, file)
    ? file
    : undefined;
}

/** A file that `isSkipExistFile` takes for an exact copy may give way to a link. Whatever else the policy keeps stays. */
function mustStay(context: ActionContext, { mark }: Entry, original: FileStat, existing: FileStat): boolean {
  const precisionUs = coarserPrecisionUs(context);
  const reason = reasonToKeep(context.settings, { ...original, isChanged: mark === 'changed' }, existing, precisionUs);
  const isExactCopy = reason === 'unchanged' && compareTimes(original.mtimeUs, existing.mtimeUs, precisionUs) === 0;
  return mark === 'kept' || context.settings.overwriteMode === 'never' || (reason !== undefined && !isExactCopy);
}

/** Returns undefined if the destination cannot make the link. */
async function createLink(
  context: ActionContext,
  item: WorkItem,
  target: LinkTarget,
  file: FileStat,
): Promise<WriteResult | undefined> {
  const { leaseGuard, strategy, signal } = context;
  if (leaseGuard.hasExpired) await leaseGuard.renew(signal);
  try {
    const written = await (context.destination as StagedDestination).createHardLink(item.temporary, target, signal);
    if (written.identity !== file.identity)
      throw new FerryError('io', 'the copy of its other name has just changed', { retryable: true });
    return written;
  } catch (error) {
    await strategy.abandon(item);
    if (!hasKind(error, 'unsupported')) throw error;
    item.isUnlinked = true;
    return undefined;
  }
}
