// The part of `copy` that handles a name which is already taken at the destination by a file that is to stay.

import type { Entry } from '../../model/entry.ts';
import { FerryError } from '../../model/ferry-error.ts';
import { basicOutcome, type Outcome, type SkipReason } from '../../model/outcome.ts';
import { compareTimes } from '../../model/time.ts';
import type { FileStat, Source } from '../../stores/contract.ts';
import type { ActionContext } from '../commit/strategy.ts';
import type { WorkItem } from '../context.ts';
import { throwIfOutage } from '../outage.ts';
import { hasSameKindAndSize, mayKeepCopy, mustBeNew, reasonToKeep } from '../overwrite-policy.ts';
import { compareContents, compareLinks, type Evidence } from '../stream/content-comparison.ts';
import { coarserPrecisionUs } from '../stream/verification.ts';

interface Pair {
  readonly original: FileStat;
  readonly copy: FileStat;
}

/** Applies the overwrite policy before anything is written. Returns undefined if the entry is to be copied. */
export async function outcomeForKeptCopy(context: ActionContext, item: WorkItem): Promise<Outcome | undefined> {
  const { settings } = context;
  const { entry } = item;
  if (settings.migrateVersions || item.hasBadCopy) return undefined;
  if (item.isInDoubt) return mustBeNew(settings, false) ? outcomeForTakenName(context, item) : undefined;
  if (!mayKeepCopy(settings) && entry.mark !== 'unverified') return undefined;

  const pair = await statBothSides(context, entry);
  const reason = pair && (await skipReasonFor(context, entry, pair));
  if (pair === undefined || reason === undefined) return undefined;
  // Permissions are narrowed only on a file that counts as the job's copy. For an entry with a mark, `exists` means that
  // the contents were compared and are equal.
  const countsAsCopy = reason === 'unchanged' || (reason === 'exists' && entry.mark !== undefined);
  if (countsAsCopy) await context.access.restrictFile(entry.path, pair.original, pair.copy);
  return skippedOutcome(context, item, pair, reason);
}

/**
 * For a name that had to be free, and is taken. The file there may be the job's own copy, if an attempt died or a reply
 * was lost. Returns undefined if the name is free again, or if a directory has it.
 */
export async function outcomeForTakenName(context: ActionContext, item: WorkItem): Promise<Outcome | undefined> {
  const pair = await statBothSides(context, item.entry);
  if (pair === undefined || pair.copy.kind === 'directory') return undefined;
  const evidence = await proveEqual(context, item.entry, pair);
  if (evidence === undefined) return skippedOutcome(context, item, pair, 'exists-different');
  const outcome = skippedOutcome(context, item, pair, 'exists');
  return context.strategy.mayHavePublished(item) ? { ...outcome, ...evidence, status: 'done', reason: '' } : outcome;
}

async function skipReasonFor(context: ActionContext, entry: Entry, pair: Pair): Promise<SkipReason | undefined> {
  const { original, copy } = pair;
  const precisionUs = coarserPrecisionUs(context);
  const isEqual = async (): Promise<boolean> => (await proveEqual(context, entry, pair)) !== undefined;
  // Every link has the size 0, so only reading both targets can show a difference.
  const isComparedFirst = entry.mark === 'unverified' || original.kind === 'symlink';
  const isChanged = isComparedFirst ? !(await isEqual()) : entry.mark === 'changed';
  const hasSameTime = original.kind === 'symlink' || compareTimes(original.mtimeUs, copy.mtimeUs, precisionUs) === 0;
  if (entry.mark === 'unverified' && !isChanged && hasSameTime) return 'unchanged';

  const reason = reasonToKeep(context.settings, { ...original, isChanged }, copy, precisionUs);
  // The catalogue also marks a file as changed if only its mode or owner has, so the contents may still be equal.
  return reason === 'exists-different' && !isComparedFirst && (await isEqual()) ? 'exists' : reason;
}

/** The source is read again because the scan may be days old. Returns undefined if either side lacks the file. */
async function statBothSides({ source, destination, signal }: ActionContext, entry: Entry): Promise<Pair | undefined> {
  const copy = await destination.stat(entry.path, signal);
  if (copy === undefined) return undefined;
  const original = await source.stat(entry.path, signal, entry);
  return original && { original, copy };
}

/** Returns undefined if the copy differs from its source, or cannot be read. */
async function proveEqual(
  context: ActionContext,
  entry: Entry,
  { original, copy }: Pair,
): Promise<Evidence | undefined> {
  if (!hasSameKindAndSize(original, copy)) return undefined;
  const reader = (await context.destinationReaders())[copy.destinationIndex ?? 0] as Source;
  const compare = copy.kind === 'symlink' ? compareLinks : compareContents;
  try {
    return await compare(context, entry, reader);
  } catch (error) {
    if (!(error instanceof FerryError) || error.side === 'source') throw error;
    if (error.kind !== 'different') await throwIfOutage(context, error);
    return undefined;
  }
}

function skippedOutcome(
  { settings }: ActionContext,
  { index, entry }: WorkItem,
  { original, copy }: Pair,
  reason: SkipReason,
): Outcome {
  const { sizeBytes, mtimeUs } = original;
  // This holds only for a local source. Other stores may give one time in a listing and another for a single file.
  const hasChangedSinceScan =
    settings.source.type === 'local' && (sizeBytes !== entry.sizeBytes || mtimeUs !== entry.mtimeUs);
  return {
    ...basicOutcome(index, { ...entry, sizeBytes, mtimeUs }, 'skipped', reason, Date.now()),
    details: {
      destinationIndex: copy.destinationIndex,
      copyAttributes: [copy.sizeBytes, copy.mtimeUs],
      signature: hasChangedSinceScan ? { sizeBytes, mtimeUs } : undefined,
    },
  };
}
