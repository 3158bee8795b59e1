import { type Entry, isCountedFile, type OutcomeReference } from './entry.ts';
import type { Loss } from './metadata.ts';
import { entryAt, isCounted, SILENT_SKIPS, type Outcome, type SkipReason, type Verification } from './outcome.ts';

/** Things that a run counts besides the outcomes of its files. */
export type Tally =
  /** The files among the skipped ones that have no task. */
  | 'unchangedFiles'
  | 'trashedFiles'
  | 'removedDirectories'
  /** The last two are counted only by an audit job. */
  | 'missingEntries'
  | 'extraDirectories';

/** What a batch of outcomes adds to the counters of its task and its run. */
export interface OutcomeCounts {
  /** How many entries of any kind the batch has. */
  recordedCount: number;
  /** How many of them the scan counted as files, and the size of all as scanned. */
  recordedFiles: number;
  recordedBytes: number;
  /** How many the scan did not count, but that add to the run's total with their outcome, as a failed directory does. */
  addedFiles: number;
  transferredFiles: number;
  transferredBytes: number;
  /** The correction to the run's total of bytes, such as for files that have grown since the scan. */
  addedBytes: number;
  /** The failures among `recordedFiles`, and among `addedFiles`. */
  failedFiles: number;
  failedAddedFiles: number;
  failedBytes: number;
  extraFiles: number;
  skips: Partial<Record<SkipReason, number>>;
  verifications: Partial<Record<Verification, number>>;
  notKept: Partial<Record<Loss, number>>;
  tallies: Partial<Record<Tally, number>>;
  /** The earlier outcomes of the same run that these take the place of. */
  replaced: OutcomeReference[];
}

export function countOutcomes(entries: readonly Entry[], outcomes: readonly Outcome[]): OutcomeCounts {
  const sum: OutcomeCounts = {
    recordedCount: outcomes.length,
    recordedFiles: 0,
    recordedBytes: 0,
    addedFiles: 0,
    transferredFiles: 0,
    transferredBytes: 0,
    addedBytes: 0,
    failedFiles: 0,
    failedAddedFiles: 0,
    failedBytes: 0,
    extraFiles: 0,
    skips: {},
    verifications: {},
    notKept: {},
    tallies: {},
    replaced: [],
  };
  for (const outcome of outcomes) {
    const entry = entryAt(entries, outcome.index);
    sum.recordedBytes += entry.sizeBytes;
    if (isCountedFile(entry)) sum.recordedFiles += 1;
    if (outcome.details?.trashed !== undefined) increment(sum.tallies, 'trashedFiles');
    for (const feature of notKeptIn(entry, outcome)) increment(sum.notKept, feature);
    if (isCounted(entry, outcome)) addCounted(sum, entry, outcome);
    else addUncounted(sum, entry, outcome);
  }
  return sum;
}

/** What counts as not kept. An outcome that only confirms an earlier one of its run adds nothing. */
export function notKeptIn({ kind, details }: Entry, outcome: Outcome): readonly Loss[] {
  const isRepeated = outcome.reason === SILENT_SKIPS.confirmed || (kind === 'directory' && details?.isRepair === true);
  return (!isRepeated && outcome.details?.notKept) || [];
}

/** A hard link takes no bytes. */
export function transferredBytesOf({ verification, sizeBytes }: Outcome): number {
  return verification === 'hard-link' ? 0 : sizeBytes;
}

function addCounted(sum: OutcomeCounts, entry: Entry, outcome: Outcome): void {
  const isAdded = !isCountedFile(entry);
  if (isAdded) sum.addedFiles += 1;
  if (entry.details?.replaces !== undefined) sum.replaced.push(entry.details.replaces);
  if (outcome.status === 'failed') {
    sum[isAdded ? 'failedAddedFiles' : 'failedFiles'] += 1;
    sum.failedBytes += entry.sizeBytes;
    if (outcome.details?.errorSummary?.[0] === 'missing') increment(sum.tallies, 'missingEntries');
  } else if (outcome.status === 'skipped') {
    increment(sum.skips, outcome.reason as SkipReason);
  } else {
    increment(sum.verifications, outcome.verification as Verification);
    sum.transferredFiles += 1;
    sum.transferredBytes += transferredBytesOf(outcome);
    sum.addedBytes += transferredBytesOf(outcome) - entry.sizeBytes;
  }
}

function addUncounted(sum: OutcomeCounts, { kind, mark, sizeBytes }: Entry, { status }: Outcome): void {
  // Of these entries, only a confirmed file has a size. Its earlier outcome has counted those bytes already.
  sum.addedBytes -= sizeBytes;
  if (mark === 'extra' && kind !== 'directory') sum.extraFiles += 1;
  if (mark === 'extra' && kind === 'directory') increment(sum.tallies, 'extraDirectories');
  if (mark === 'trash' && kind === 'directory' && status === 'done') increment(sum.tallies, 'removedDirectories');
}

function increment<Key extends string>(counts: Partial<Record<Key, number>>, key: Key): void {
  counts[key] = (counts[key] ?? 0) + 1;
}
