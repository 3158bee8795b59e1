// The action `compare`. It only reads.

import type { Entry } from '../../model/entry.ts';
import { escapeBytes } from '../../model/escape.ts';
import { differingHeader } from '../../model/headers.ts';
import { hasModes } from '../../model/job-policy.ts';
import type { Feature } from '../../model/metadata.ts';
import { basicOutcome, type Outcome, type OutcomeDetails } from '../../model/outcome.ts';
import { ROOT, type RelativePath } from '../../model/relative-path.ts';
import { compareTimes, formatTime } from '../../model/time.ts';
import { missingAtSourceError } from '../../stores/absence.ts';
import type { Source } from '../../stores/contract/source.ts';
import type { FileStat } from '../../stores/contract/store.ts';
import type { ActionContext } from '../commit/strategy.ts';
import type { WorkItem } from '../context.ts';
import { apparentPrecisionUs } from '../overwrite-policy.ts';
import { withRetries } from '../retries.ts';
import {
  compareContents,
  compareLinks,
  differenceError,
  missingCopyError,
  type Evidence,
} from '../stream/content-comparison.ts';

const KIND_NAMES = { file: 'a file', directory: 'a directory', symlink: 'a symbolic link', special: 'a special file' };

export async function compare(context: ActionContext, item: WorkItem): Promise<Outcome> {
  const { source, signal } = context;
  const { index, entry } = item;
  const readers = await context.destinationReaders();
  // The report shows the copy's size and time also for an entry that fails.
  let copyDetails: OutcomeDetails | undefined;
  const outcome = await withRetries(context, item, async (startMs) => {
    const stats = await Promise.all(readers.map((reader) => reader.stat(entry.path, signal, entry)));
    const destinationIndex = stats.findIndex((stat) => stat !== undefined);
    const reader = readers[destinationIndex];
    const copy = stats[destinationIndex];
    copyDetails = copy && { destinationIndex, copyAttributes: [copy.sizeBytes, copy.mtimeUs] };
    if (entry.mark === 'extra') return basicOutcome(index, entry, 'skipped', '', startMs);

    const original = await source.stat(entry.path, signal, entry);
    if (original === undefined) throw missingAtSourceError();
    if (reader === undefined || copy === undefined) throw missingCopyError();
    const evidence = await requireEqual(context, entry, original, reader, copy);
    // A top folder that the job does not have to itself keeps its own metadata, and an audit cannot tell if it had.
    const notKept =
      entry.path === ROOT
        ? undefined
        : await requireSameMetadata(context, item, original, { ...copy, destinationIndex });
    copyDetails = { ...copyDetails, notKept };
    const { sizeBytes, mtimeUs } = original;
    return { ...basicOutcome(index, entry, 'done', '', startMs), ...evidence, sizeBytes, mtimeUs, endMs: Date.now() };
  });
  return { ...outcome, details: { ...copyDetails, ...outcome.details } };
}

/** Throws `different` unless the copy has what the job preserves. Returns what it lacks, and may have been unable to get. */
async function requireSameMetadata(
  context: ActionContext,
  { entry }: WorkItem,
  original: FileStat,
  copy: FileStat,
): Promise<readonly Feature[] | undefined> {
  const { guard, comparison, recorder, settings } = context;
  const { kind, metadata, linkKey } = original;
  if (kind === 'special' || (kind === 'directory' && !hasModes(settings.destination))) return undefined;
  const target = guard.targetFor(metadata, kind);
  const difference = target && (await comparison.difference(copy, target));
  if (difference !== undefined) throw differenceError(`the copy has ${difference}`);
  const { otherName } = entry.details ?? {};
  const isUnlinked =
    otherName !== undefined && linkKey === entry.linkKey && (await isSeparateFrom(context, otherName, copy));
  if (isUnlinked && !(await comparison.mayLackHardLinks(copy.destinationIndex)))
    throw differenceError(`the copy is not a hard link to that of ${escapeBytes(otherName)}`);
  const { notKept } = recorder.record(
    entry,
    { kind, metadata, linkKey },
    { metadata: copy.metadata, isUnlinked, isForeign: true },
    target,
  );
  return notKept.length === 0 ? undefined : notKept;
}

/** If the other name has no copy, its own comparison fails. */
async function isSeparateFrom(context: ActionContext, otherName: RelativePath, copy: FileStat): Promise<boolean> {
  const others = await Promise.all(
    (await context.destinationReaders()).map((reader) => reader.stat(otherName, context.signal)),
  );
  const index = others.findIndex((other) => other !== undefined);
  return (
    index >= 0 &&
    (index !== copy.destinationIndex || copy.linkKey === undefined || others[index]?.identity !== copy.identity)
  );
}

/** Compares as much as `auditMode` asks for. Throws `different` at the first difference. */
async function requireEqual(
  context: ActionContext,
  entry: Entry,
  original: FileStat,
  reader: Source,
  copy: FileStat,
): Promise<Evidence> {
  if (copy.kind !== original.kind) throw differenceError(`the destination holds ${KIND_NAMES[copy.kind]} in its place`);
  if (original.kind === 'symlink') return compareLinks(context, entry, reader);
  if (copy.sizeBytes !== original.sizeBytes)
    throw differenceError(`the copy has ${copy.sizeBytes} bytes, not ${original.sizeBytes}`);

  const mode = original.kind === 'file' ? context.settings.auditMode : 'simple';
  if (mode === 'simple') return { verification: 'size', checksum: '' };
  const header = differingHeader(original.headers, copy.headers);
  if (header !== undefined) throw differenceError(`the copy has another ${header}`);
  if (mode === 'detailed') return compareContents(context, entry, reader);
  if (compareTimes(copy.mtimeUs, original.mtimeUs, apparentPrecisionUs(context.source, copy)) !== 0)
    throw differenceError(`the copy has the time ${formatTime(copy.mtimeUs)}, not ${formatTime(original.mtimeUs)}`);
  return { verification: 'size+time', checksum: '' };
}
