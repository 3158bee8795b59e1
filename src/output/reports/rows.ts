import { decodeEntries, decodeOutcomes } from '../../ledger/codecs/batches.ts';
import { currentOutcomes } from '../../ledger/codecs/task-records.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { Entry } from '../../model/entry.ts';
import { escapeMessage } from '../../model/escape.ts';
import { entryAt, isCounted, type Outcome } from '../../model/outcome.ts';
import { pathFrom, type RelativePath } from '../../model/relative-path.ts';
import type { Run } from '../../model/run.ts';
import { formatTime } from '../../model/time.ts';
import { NameSet } from '../../util/name-set.ts';
import type { Row } from './list-writer.ts';
import { STATUS_WORDS } from './names.ts';
import { sidesFor } from './sides.ts';

/** So few are done with before the garbage collector would have to move them. */
const LINES_AT_ONCE = 100;

/** What an outcome says of a directory. No file's path ends so. */
const [LISTED, MADE] = ['\0listed', '\0made'];

export interface Line {
  readonly outcome: Outcome;
  readonly isExtra: boolean;
  readonly row: Row;
}

/** A run's lines, in the order of its tasks. */
export async function* linesOfRun(ledger: Ledger, run: Run): AsyncGenerator<Line[]> {
  const lineOf = lineMaker(run);
  for await (const task of ledger.outcomes.tasksOf(run.id)) {
    const entries = decodeEntries(task.entries);
    const outcomes = [...currentOutcomes(task).values()].sort((a, b) => a.index - b.index);
    yield* inPieces(outcomes, (outcome) => lineOf(entryAt(entries, outcome.index), outcome));
  }
}

/** Each file's latest outcome in a job's runs. That is by the order of recording, since an old run can be retried. */
export async function* latestLines(ledger: Ledger, runs: readonly Run[]): AsyncGenerator<Line[]> {
  const seen = new NameSet();
  try {
    for await (const batch of ledger.outcomes.newestFirst(runs[0]?.job.id ?? '')) {
      const run = runs.find(({ id }) => id === batch.runId);
      if (run === undefined) continue;
      const [lineOf, prefix, entries] = [
        lineMaker(run),
        pathFrom(run.settings.source.prefix),
        decodeEntries(batch.entries),
      ];
      yield* inPieces(decodeOutcomes(batch.outcomes), (outcome) => {
        const entry = entryAt(entries, outcome.index);
        const isFirst = (aspect: string): boolean => seen.add((prefix + entry.path + aspect) as RelativePath);
        // A directory can fail to be listed, or to be made. A first `stamp` follows a listing, and shows that it went well.
        if (batch.kind === 'directory-metadata' && batch.round === 0) isFirst(LISTED);
        const isWanted =
          entry.mark === 'extra' ? run === runs.at(-1) : entry.kind !== 'directory' || batch.kind !== 'copy';
        const aspect = batch.kind === 'unlisted' ? LISTED : entry.kind === 'directory' ? MADE : '';
        const isWithdrawn = run.resolution === 'withdrawn' && outcome.status === 'failed';
        return isWanted && !isWithdrawn && isFirst(aspect) ? lineOf(entry, inHindsight(outcome, run)) : undefined;
      });
    }
  } finally {
    seen.close();
  }
}

/** A failure that is a path's last outcome is superseded only by a scan that no longer found the path. */
function inHindsight(outcome: Outcome, { resolution }: Run): Outcome {
  const isGone = outcome.status === 'failed' && resolution === 'superseded';
  return isGone ? { ...outcome, status: 'skipped', reason: 'vanished' } : outcome;
}

function* inPieces(outcomes: readonly Outcome[], lineOf: (outcome: Outcome) => Line | undefined): Generator<Line[]> {
  for (let at = 0; at < outcomes.length; at += LINES_AT_ONCE)
    yield outcomes.slice(at, at + LINES_AT_ONCE).flatMap((outcome) => lineOf(outcome) ?? []);
}

function lineMaker({ settings }: Run): (entry: Entry, outcome: Outcome) => Line | undefined {
  const sidesOf = sidesFor(settings);
  const time = (timeUs: number | undefined): string => (timeUs === undefined ? '' : formatTime(timeUs));
  return (entry, outcome) => {
    const isExtra = entry.mark === 'extra';
    if (isExtra ? entry.kind === 'directory' : !isCounted(entry, outcome)) return undefined;
    const [source, copy] = sidesOf(entry, outcome);
    const { startMs, endMs, status, reason, verification, checksum } = outcome;
    // Only a comparison, or the store's own checksum, speaks for the copy's bytes.
    const sums = ['MD5', 'CRC64'].flatMap((algorithm) => {
      const sum = checksum.startsWith(`${algorithm}:`) ? checksum.slice(algorithm.length + 1) : '';
      return [sum, verification === 'compared' || verification === algorithm.toLowerCase() ? sum : ''];
    });
    const verdict = isExtra ? ['', 'only at the destination'] : [STATUS_WORDS[status], escapeMessage(reason)];
    const row = [
      ...[source.name, copy.name, source.sizeBytes, copy.sizeBytes, ...sums],
      ...[
        time(source.mtimeUs),
        time(copy.mtimeUs),
        ...(outcome.details?.versionIds ?? ['', '']),
        time(startMs * 1000),
        time(endMs * 1000),
      ],
      ...[...verdict, verification, checksum],
    ];
    return { outcome, isExtra, row };
  };
}
