// The part of `copy` that handles a name which is already taken at the destination by a file that is to stay.

import type { Entry } from '../../model/entry.ts';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import { mayKeepCopy } from '../../model/job.ts';
import { isBucket } from '../../model/location.ts';
import { lineOf } from '../../model/manifest.ts';
import { basicOutcome, UNKNOWN_METADATA, type Outcome, type SkipReason } from '../../model/outcome.ts';
import { grantsRights } from '../../model/permissions.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import { compareTimes } from '../../model/time.ts';
import type { Source } from '../../stores/contract/source.ts';
import type { FileStat } from '../../stores/contract/store.ts';
import { isRecordedCopy } from '../commit/replacement-guard.ts';
import type { ActionContext } from '../commit/strategy.ts';
import type { WorkItem } from '../context.ts';
import { throwIfOutage } from '../outage.ts';
import { hasSameKindAndSize, mustBeNew, reasonToKeep } from '../overwrite-policy.ts';
import { compareContents, compareLinks, type Evidence } from '../stream/content-comparison.ts';
import { revealsEdits } from '../stream/digest.ts';
import { hasChecksum } from '../stream/source-checksum.ts';
import { withLosses } from '../stream/outcome-details.ts';
import { coarserPrecisionUs } from '../stream/verification.ts';
import { alignMetadata, narrowExisting, recordExisting, statExactly } from './existing-metadata.ts';

interface Skip {
  readonly reason: SkipReason;
  /** Present if the contents were compared, and are equal. */
  readonly evidence: Evidence | undefined;
}

interface Pair {
  readonly original: FileStat;
  readonly copy: FileStat;
}

/** Applies the overwrite policy before anything is written. Returns undefined if the entry is to be copied. */
export async function outcomeForKeptCopy(
  context: ActionContext,
  item: WorkItem,
  startMs: number,
): Promise<Outcome | undefined> {
  const { settings } = context;
  const { entry } = item;
  if (settings.migrateVersions || item.hasBadCopy) return undefined;
  if (item.isInDoubt) return mustBeNew(settings, false) ? outcomeForTakenName(context, item) : undefined;
  const isPolicyAsked = mayKeepCopy(settings) || isDoubted(entry);
  const mayBeSame = entry.mark === 'metadata' || entry.mark === 'touched';
  if (!isPolicyAsked && !mayBeSame) return undefined;

  const pair = await statBothSides(context, entry);
  if (mustLeaveAlone(context, entry, pair?.copy)) return outcomeForCopyLeftAlone(context, item, pair?.copy);
  if (pair === undefined) return undefined;
  const skip =
    (mayBeSame ? await skipIfSameContent(context, entry, pair) : undefined) ??
    (isPolicyAsked ? await skipFor(context, entry, pair) : undefined);
  if (skip === undefined) return undefined;
  const { original } = pair;
  const isOwn = isOwnCopy(context, entry, pair, skip);
  let copy = isOwn ? await alignMetadata(context, item, original, pair.copy) : pair.copy;
  if (copy === undefined) return undefined;
  if (!isOwn && skip.reason === 'unchanged') copy = await narrowExisting(context, entry, original, copy);
  const outcome = await skippedOutcome(context, item, { original, copy }, skip.reason, !isOwn);
  return { ...outcome, ...skip.evidence, startMs };
}

/**
 * For a name that had to be free, and is taken. The file there may be the job's own copy, if an attempt died or a reply
 * was lost. Returns undefined if the name is free again, or if a directory has it.
 */
export async function outcomeForTakenName(context: ActionContext, item: WorkItem): Promise<Outcome | undefined> {
  const pair = await statBothSides(context, item.entry);
  if (pair === undefined || pair.copy.kind === 'directory') return undefined;
  const evidence = await proveEqual(context, item.entry, pair);
  if (evidence === undefined) return skippedOutcome(context, item, pair, 'exists-different', true);
  const own = context.strategy.mayHavePublished(item) ? await statExactly(context, item.entry, pair.copy) : undefined;
  const outcome = {
    ...(await skippedOutcome(context, item, { ...pair, copy: own ?? pair.copy }, 'exists', own === undefined)),
    ...evidence,
  };
  if (own === undefined) return outcome;
  const losses = (item.isInDoubt && (await context.strategy.completeAdopted?.(item))) || [];
  return { ...outcome, status: 'done', reason: '', details: withLosses(outcome.details, losses) };
}

/** A change of metadata is no reason to send a file whose copy someone has taken away or edited. A closing check is. */
export function mustLeaveAlone(
  context: ActionContext,
  { kind, mark, details }: Entry,
  copy: FileStat | undefined,
): boolean {
  if (mark !== 'metadata' || kind !== 'file' || details?.isRepair || details?.recordedCopy === undefined) return false;
  return copy === undefined || !isRecordedCopy(context, { ...details.recordedCopy, committedMs: undefined }, copy);
}

async function outcomeForCopyLeftAlone(
  context: ActionContext,
  item: WorkItem,
  copy: FileStat | undefined,
): Promise<Outcome | undefined> {
  const { index, entry } = item;
  const original = await context.source.stat(entry.path, context.signal, entry);
  if (original?.kind !== 'file') return undefined;
  const narrowed = copy && (await narrowExisting(context, entry, original, copy));
  const { metadata, details } = await recordExisting(context, item, original, narrowed, true);
  return {
    ...basicOutcome(index, entry, 'skipped', 'unchanged', Date.now()),
    metadata: metadata && { ...metadata, copy: UNKNOWN_METADATA },
    details: { ...details, isCopyLeftAlone: true },
  };
}

/** For the marks `metadata` and `touched`. Returns undefined unless the copy has the source's content. */
async function skipIfSameContent(context: ActionContext, entry: Entry, pair: Pair): Promise<Skip | undefined> {
  const { original, copy } = pair;
  const { recordedCopy, checksum = '' } = entry.details ?? {};
  const { source } = context.settings;
  const isRecorded = copy.kind === 'file' && recordedCopy !== undefined && isRecordedCopy(context, recordedCopy, copy);
  // A destination may be unable to keep a time. A bucket lists the time of an upload, and not that of the file.
  const isAsListed =
    source.type === 'local' ? original.changedUs === entry.version : original.mtimeUs === entry.mtimeUs;
  const hasItsTime = hasSameTime(context, pair) || (isRecorded && isAsListed && !isBucket(source));
  if (!hasSameKindAndSize(original, copy) || !hasItsTime) return undefined;
  const firstChecksum = firstChecksumOf(entry) || checksum;
  const isProven =
    isRecorded && entry.mark === 'metadata' && firstChecksum === checksum && (isAsListed || source.type !== 'local');
  if (isProven && checksum === '' && !mayBeLinkedTo(context, entry))
    return {
      reason: reasonToKeep(context.settings, original, copy, coarserPrecisionUs(context)) ?? 'unchanged',
      evidence: undefined,
    };
  const isTelling = isProven ? checksum !== '' : isRecorded && revealsEdits(checksum);
  if (!isTelling) {
    const evidence = await proveEqual(context, entry, pair);
    return evidence && { reason: 'unchanged', evidence };
  }
  const isSame = isProven || (await hasChecksum(context, entry, checksum));
  return isSame ? { reason: 'unchanged', evidence: { verification: 'size+time', checksum } } : undefined;
}

/** Whether the file counts as the job's copy, and so gets the metadata of its source. */
function isOwnCopy(context: ActionContext, { mark }: Entry, pair: Pair, { reason, evidence }: Skip): boolean {
  if (reason === 'unchanged') return evidence !== undefined || hasSameTime(context, pair);
  return evidence !== undefined && mark !== undefined && (mark !== 'kept' || context.settings.isSkipExistFile);
}

/** The other names of such a file get its copy's content, so that must be known to be right. */
function mayBeLinkedTo({ recorder }: ActionContext, { linkKey }: Entry): boolean {
  return linkKey !== undefined && recorder.keepsHardLinks;
}

function firstChecksumOf({ manifest }: Entry): string {
  return manifest === undefined ? '' : lineOf(manifest).checksum;
}

function hasSameTime(context: ActionContext, { original, copy }: Pair): boolean {
  return original.kind === 'symlink' || compareTimes(original.mtimeUs, copy.mtimeUs, coarserPrecisionUs(context)) === 0;
}

/** Whether only comparing the contents can show if the copy is right. */
function isDoubted({ mark }: Entry): boolean {
  return mark === 'unverified' || mark === 'unrepaired' || mark === 'kept';
}

/** Returns undefined if the copy is to be replaced. */
async function skipFor(context: ActionContext, entry: Entry, pair: Pair): Promise<Skip | undefined> {
  const { original, copy } = pair;
  const precisionUs = coarserPrecisionUs(context);
  const recorded = entry.details?.recordedCopy;
  const isTouched = recorded !== undefined && !isRecordedCopy(context, recorded, copy);
  const hasUncheckedChecksum = recorded === undefined && firstChecksumOf(entry) !== '';
  const needsProof = hasUncheckedChecksum || mayBeLinkedTo(context, entry) || grantsRights(original.metadata);
  // Every link has the size 0, so only reading both targets can show a difference.
  const isComparedFirst = isDoubted(entry) || original.kind === 'symlink' || isTouched || needsProof;
  let evidence = isComparedFirst ? await proveEqual(context, entry, pair) : undefined;
  if (entry.mark === 'kept' && copy.kind !== 'directory')
    return { reason: evidence === undefined ? 'exists-different' : 'exists', evidence };
  const isChanged = isComparedFirst ? evidence === undefined : entry.mark !== undefined;
  if (isDoubted(entry) && !isChanged && hasSameTime(context, pair)) return { reason: 'unchanged', evidence };
  // A difference from a file that the job has never written shows no edit of the source, so the policy may keep the file.
  const isForeign = recorded === undefined && (isDoubted(entry) || (needsProof && entry.mark === undefined));
  if (isForeign && isChanged && reasonToKeep(context.settings, original, copy, precisionUs) !== undefined)
    return { reason: 'exists-different', evidence };

  const reason = reasonToKeep(context.settings, { ...original, isChanged }, copy, precisionUs);
  if (reason !== 'exists-different' || isComparedFirst) return reason && { reason, evidence };
  // The catalogue also marks a file as changed if only its mode or owner has, so the contents may still be equal.
  evidence = await proveEqual(context, entry, pair);
  return { reason: evidence === undefined ? reason : 'exists', evidence };
}

/** The source is read again because the scan may be days old. Returns undefined if either side lacks the file. */
async function statBothSides({ source, destination, signal }: ActionContext, entry: Entry): Promise<Pair | undefined> {
  const copy = await destination.stat(entry.path, signal);
  if (copy === undefined) return undefined;
  const original = await source.stat(entry.path, signal, entry);
  return original && { original, copy };
}

/** Returns undefined if the copy differs from its source, or cannot be read. */
export async function proveEqual(
  context: ActionContext,
  entry: Entry,
  { original, copy }: Pair,
  copyPath: RelativePath = entry.path,
): Promise<Evidence | undefined> {
  if (!hasSameKindAndSize(original, copy)) return undefined;
  const reader = (await context.destinationReaders())[copy.destinationIndex ?? 0] as Source;
  const compare = copy.kind === 'symlink' ? compareLinks : compareContents;
  try {
    return await compare(context, entry, reader, copyPath);
  } catch (error) {
    if (!(error instanceof FerryError) || error.side === 'source') throw error;
    if (!hasKind(error, 'different', 'missing')) await throwIfOutage(context, error);
    return undefined;
  }
}

async function skippedOutcome(
  context: ActionContext,
  item: WorkItem,
  { original, copy }: Pair,
  reason: SkipReason,
  isForeign: boolean,
): Promise<Outcome> {
  const { index, entry } = item;
  const { sizeBytes, mtimeUs } = original;
  // Other sources, and a manifest, may give one time in a listing and another for a single file.
  const isListedExactly = context.settings.source.type === 'local' && entry.manifest === undefined;
  const hasChangedSinceScan = isListedExactly && (sizeBytes !== entry.sizeBytes || mtimeUs !== entry.mtimeUs);
  // A file that differs from the source is no copy, so it lacks nothing.
  const { metadata, details } =
    reason === 'exists-different'
      ? {
          metadata: undefined,
          details: { destinationIndex: copy.destinationIndex, copyAttributes: [copy.sizeBytes, copy.mtimeUs] as const },
        }
      : await recordExisting(context, item, original, copy, isForeign);
  return {
    ...basicOutcome(index, { ...entry, sizeBytes, mtimeUs }, 'skipped', reason, Date.now()),
    identity: copy.identity ?? '',
    metadata,
    details: { ...details, signature: hasChangedSinceScan ? { sizeBytes, mtimeUs } : undefined },
  };
}
