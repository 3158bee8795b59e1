// Builds a task's batches, and reads what its recorded batches add up to.

import { isCountedFile, type Entry } from '../../model/entry.ts';
import { countOutcomes } from '../../model/outcome-counts.ts';
import { entryAt, type Outcome } from '../../model/outcome.ts';
import type { EncodedOutcomes, EncodedTask, TaskKind, TaskRecord } from '../../model/task.ts';
import { encodeEntries, encodeOutcomes, decodeEntries, decodeOutcomes } from './batches.ts';

/**
 * Whether a new round repeats every entry of every task of this kind, and not only the failed entries. The whole
 * `directory-metadata` phase is repeated, because the files that `retry` copies change the times of their directories.
 */
export function isRepeatedWhole(kind: TaskKind): boolean {
  return kind === 'directory-metadata';
}

export function encodeTask(entries: readonly Entry[]): EncodedTask {
  return {
    batch: encodeEntries(entries),
    entryCount: entries.length,
    fileCount: entries.filter(isCountedFile).length,
    sizeBytes: entries.reduce((sum, entry) => sum + entry.sizeBytes, 0),
  };
}

export function encodeWithCounts(
  entries: readonly Entry[],
  outcomes: readonly Outcome[],
  batch = encodeOutcomes(outcomes),
): EncodedOutcomes {
  return { batch, counts: countOutcomes(entries, outcomes) };
}

/** The outcomes that still count, by index. A new round drops the outcomes of the entries that it repeats. */
export function currentOutcomes({ kind, round, recorded }: TaskRecord): Map<number, Outcome> {
  const current = new Map<number, Outcome>();
  for (const group of recorded) {
    for (const outcome of decodeOutcomes(group.batch)) {
      const isDropped = group.round < round && (isRepeatedWhole(kind) || outcome.status === 'failed');
      if (!isDropped) current.set(outcome.index, outcome);
    }
  }
  return current;
}

/** The entries whose last outcome, in any round, left a bad copy. */
export function badCopyIndices({ recorded }: TaskRecord): Set<number> {
  const indices = new Set<number>();
  for (const { index, details } of recorded.flatMap(({ batch }) => decodeOutcomes(batch))) {
    if (details?.hasBadCopy) indices.add(index);
    else indices.delete(index);
  }
  return indices;
}

/** The entries whose current outcome is a failure, in the task's order. Later runs may have superseded some of them. */
export function failuresOf(task: TaskRecord): { entry: Entry; outcome: Outcome }[] {
  const entries = decodeEntries(task.entries);
  return [...currentOutcomes(task).values()]
    .filter((outcome) => outcome.status === 'failed')
    .sort((a, b) => a.index - b.index)
    .map((outcome) => ({ entry: entryAt(entries, outcome.index), outcome }));
}

export function outstandingFailuresOf(task: TaskRecord): ReturnType<typeof failuresOf> {
  const superseded = new Set(task.superseded);
  return failuresOf(task).filter(({ outcome }) => !superseded.has(outcome.index));
}
