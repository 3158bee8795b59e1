// Turns the outcomes in the ledger into the rows of a report.

import { decodeEntries, decodeOutcomes } from '../../ledger/codecs/batches.ts';
import { currentOutcomes } from '../../ledger/codecs/task-records.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { Entry } from '../../model/entry.ts';
import { escapeMessage } from '../../model/escape.ts';
import { entryAt, isCounted, type Outcome } from '../../model/outcome.ts';
import { pathFrom, type RelativePath } from '../../model/relative-path.ts';
import type { Run } from '../../model/run.ts';
import type { TaskKind } from '../../model/task.ts';
import { formatTime } from '../../model/time.ts';
import { NameSet } from '../../util/name-set.ts';
import type { Row } from './list-writer.ts';
import { STATUS_WORDS } from './names.ts';
import { sidesFor } from './sides.ts';

/** A small chunk of lines is written before the garbage collector has to move it, which keeps the heap small. */
const LINES_PER_CHUNK = 100;

/**
 * A directory has two separate outcomes: for listing it at the source, and for creating it at the destination. These
 * suffixes keep the two apart in a set of paths. No real path contains a NUL.
 */
const LISTED_SUFFIX = '\0listed';
const CREATED_SUFFIX = '\0created';

export interface ReportLine {
  readonly outcome: Outcome;
  readonly isExtra: boolean;
  readonly row: Row;
}

/** Yields a run's lines, in the order of its tasks. */
export async function* linesOfRun(ledger: Ledger, run: Run): AsyncGenerator<ReportLine[]> {
  const lineOf = lineFactory(run);
  for await (const task of ledger.outcomes.tasksOf(run.id)) {
    const entries = decodeEntries(task.entries);
    const outcomes = [...currentOutcomes(task).values()].sort((a, b) => a.index - b.index);
    yield* inChunks(outcomes, (outcome) => lineOf(entryAt(entries, outcome.index), outcome));
  }
}

/**
 * Yields each file's latest outcome in all of a job's runs. The latest is the last that was recorded, whatever its run,
 * because an old run can be retried.
 */
export async function* latestLines(ledger: Ledger, runs: readonly Run[]): AsyncGenerator<ReportLine[]> {
  const seen = new NameSet();
  try {
    for await (const batch of ledger.outcomes.newestFirst(runs[0]?.job.id ?? '')) {
      const run = runs.find(({ id }) => id === batch.runId);
      if (run === undefined) continue;
      const lineOf = lineFactory(run);
      const prefix = pathFrom(run.settings.source.prefix);
      const entries = decodeEntries(batch.entries);
      yield* inChunks(decodeOutcomes(batch.outcomes), (outcome) => {
        const entry = entryAt(entries, outcome.index);
        const markSeen = (suffix: string): boolean => seen.add((prefix + entry.path + suffix) as RelativePath);
        // Metadata is first set after the directory has been listed, so it replaces any older failure to list it.
        if (batch.kind === 'directory-metadata' && batch.round === 0) markSeen(LISTED_SUFFIX);
        const isWanted =
          entry.mark === 'extra' ? run === runs.at(-1) : entry.kind !== 'directory' || batch.kind !== 'copy';
        const isWithdrawn = run.resolution === 'withdrawn' && outcome.status === 'failed';
        if (!isWanted || isWithdrawn) return undefined;
        const isLatest = markSeen(suffixOf(batch.kind, entry));
        return isLatest ? lineOf(entry, withResolution(outcome, run)) : undefined;
      });
    }
  } finally {
    seen.close();
  }
}

function suffixOf(taskKind: TaskKind, entry: Entry): string {
  if (taskKind === 'unlisted') return LISTED_SUFFIX;
  return entry.kind === 'directory' ? CREATED_SUFFIX : '';
}

/**
 * If a path's latest outcome is a failure in a superseded run, a later scan did not find the path. The report then
 * shows it as vanished.
 */
function withResolution(outcome: Outcome, { resolution }: Run): Outcome {
  const isGone = outcome.status === 'failed' && resolution === 'superseded';
  return isGone ? { ...outcome, status: 'skipped', reason: 'vanished' } : outcome;
}

function* inChunks(
  outcomes: readonly Outcome[],
  lineOf: (outcome: Outcome) => ReportLine | undefined,
): Generator<ReportLine[]> {
  for (let start = 0; start < outcomes.length; start += LINES_PER_CHUNK) {
    yield outcomes.slice(start, start + LINES_PER_CHUNK).flatMap((outcome) => lineOf(outcome) ?? []);
  }
}

/** The returned function gives undefined for an entry that reports do not show. */
function lineFactory({ settings }: Run): (entry: Entry, outcome: Outcome) => ReportLine | undefined {
  const sidesOf = sidesFor(settings);
  const time = (timeUs: number | undefined): string => (timeUs === undefined ? '' : formatTime(timeUs));
  return (entry, outcome) => {
    const isExtra = entry.mark === 'extra';
    if (isExtra ? entry.kind === 'directory' : !isCounted(entry, outcome)) return undefined;
    const [source, copy] = sidesOf(entry, outcome);
    const [sourceMd5, copyMd5] = checksumColumns(outcome, 'MD5');
    const [sourceCrc64, copyCrc64] = checksumColumns(outcome, 'CRC64');
    const [sourceVersion, copyVersion] = outcome.details?.versionIds ?? ['', ''];
    const row = [
      source.name,
      copy.name,
      source.sizeBytes,
      copy.sizeBytes,
      sourceMd5,
      copyMd5,
      sourceCrc64,
      copyCrc64,
      time(source.mtimeUs),
      time(copy.mtimeUs),
      sourceVersion,
      copyVersion,
      time(outcome.startMs * 1000),
      time(outcome.endMs * 1000),
      isExtra ? '' : STATUS_WORDS[outcome.status],
      isExtra ? 'only at the destination' : escapeMessage(outcome.reason),
      outcome.verification,
      outcome.checksum,
    ];
    return { outcome, isExtra, row };
  };
}

/** The copy's column is filled only if a comparison, or the store's own checksum, has confirmed the copy's bytes. */
function checksumColumns(
  { checksum, verification }: Outcome,
  algorithm: 'MD5' | 'CRC64',
): [source: string, copy: string] {
  const value = checksum.startsWith(`${algorithm}:`) ? checksum.slice(algorithm.length + 1) : '';
  const isConfirmed = verification === 'compared' || verification === algorithm.toLowerCase();
  return [value, isConfirmed ? value : ''];
}
