// The outcome of an entry whose name is taken at the destination by something that is to stay.

import { basicOutcome, type Outcome, type SkipReason } from '../../model/outcome.ts';
import { compareTimes } from '../../model/time.ts';
import type { FileStat } from '../../stores/contract.ts';
import type { FileItem, TransferContext } from '../context.ts';
import { coarserPrecisionUs } from '../stream/verification.ts';
import { proveEqual, type Evidence } from './compare.ts';
import { isAlike, mayKeepCopy, mustBeNew, reasonToKeep } from './overwrite-policy.ts';

interface Pair {
  readonly original: FileStat;
  readonly copy: FileStat;
}

/** Undefined if the entry is to be copied. */
export async function keptCopy(context: TransferContext, item: FileItem): Promise<Outcome | undefined> {
  const { settings } = context;
  if (settings.migrateVersions || item.hasBadCopy) return undefined;
  if (item.mustCopy) return mustBeNew(settings, false) ? takenName(context, item) : undefined;
  if (!mayKeepCopy(settings) && item.entry.mark !== 'unverified') return undefined;
  const pair = await lookAtBoth(context, item);
  const reason = pair && (await reasonFor(context, item, pair));
  if (pair === undefined || reason === undefined) return undefined;
  // Only a file that stands for the job's own copy is changed. With a mark, `exists` means that its content is equal.
  if (reason === 'unchanged' || (reason === 'exists' && item.entry.mark !== undefined))
    await context.access.restrictFile(item.entry.path, pair.original, pair.copy);
  return skipped(context, item, pair, reason);
}

/**
 * For a name that had to be new, and is not. What has it may be the job's own copy, if an attempt died or lost a reply.
 * Undefined if it is free again.
 */
export async function takenName(context: TransferContext, item: FileItem): Promise<Outcome | undefined> {
  const pair = await lookAtBoth(context, item);
  if (pair === undefined || pair.copy.kind === 'directory') return undefined;
  const evidence = await evidenceOfEquality(context, item, pair);
  const outcome = skipped(context, item, pair, evidence === undefined ? 'exists-different' : 'exists');
  const mayBeOwn = item.mustCopy || context.destination.capabilities.upload !== undefined;
  return evidence !== undefined && mayBeOwn ? { ...outcome, ...evidence, status: 'done', reason: '' } : outcome;
}

async function reasonFor(context: TransferContext, item: FileItem, pair: Pair): Promise<SkipReason | undefined> {
  const { original, copy } = pair;
  const { mark } = item.entry;
  const precisionUs = coarserPrecisionUs(context);
  // Any two links have the same size.
  const isComparedFirst = mark === 'unverified' || original.kind === 'symlink';
  const isEqual = async (): Promise<boolean> => (await evidenceOfEquality(context, item, pair)) !== undefined;
  const isChanged = isComparedFirst ? !(await isEqual()) : mark === 'changed';
  const hasSameTime = original.kind === 'symlink' || compareTimes(original.mtimeUs, copy.mtimeUs, precisionUs) === 0;
  if (mark === 'unverified' && !isChanged && hasSameTime) return 'unchanged';
  const reason = reasonToKeep(context.settings, { ...original, isChanged }, copy, precisionUs);
  // The catalogue takes a new mode or owner for a change too.
  return reason === 'exists-different' && !isComparedFirst && (await isEqual()) ? 'exists' : reason;
}

async function lookAtBoth(context: TransferContext, { entry }: FileItem): Promise<Pair | undefined> {
  const { source, destination, signal } = context;
  const copy = await destination.stat(entry.path, signal);
  // The scan may be days old.
  const original = copy && (await source.stat(entry.path, signal, entry));
  return copy && original && { original, copy };
}

async function evidenceOfEquality(
  context: TransferContext,
  { entry }: FileItem,
  { original, copy }: Pair,
): Promise<Evidence | undefined> {
  return isAlike(original, copy) ? proveEqual(context, entry, copy) : undefined;
}

function skipped({ settings }: TransferContext, { index, entry }: FileItem, pair: Pair, reason: SkipReason): Outcome {
  const { original, copy } = pair;
  const { sizeBytes, mtimeUs } = original;
  // Other stores may list another time than they give for a single file.
  const isOtherFile = settings.source.type === 'local' && (sizeBytes !== entry.sizeBytes || mtimeUs !== entry.mtimeUs);
  return {
    ...basicOutcome(index, { ...entry, sizeBytes, mtimeUs }, 'skipped', reason, Date.now()),
    details: {
      destinationIndex: copy.destinationIndex,
      copyAttributes: [copy.sizeBytes, copy.mtimeUs],
      signature: isOtherFile ? { sizeBytes, mtimeUs } : undefined,
    },
  };
}
