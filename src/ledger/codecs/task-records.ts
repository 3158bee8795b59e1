// Builds a task's batches, and reads what its recorded batches add up to.

import { isFile, type Entry } from '../../model/entry.ts';
import { entryAt, tally, type Outcome } from '../../model/outcome.ts';
import type { PackedOutcomes, PackedTask, TaskRecord } from '../../model/task.ts';
import { packEntries, packOutcomes, unpackEntries, unpackOutcomes } from './batches.ts';

export function packTask(entries: readonly Entry[]): PackedTask {
  return {
    batch: packEntries(entries),
    entryCount: entries.length,
    fileCount: entries.filter(isFile).length,
    sizeBytes: entries.reduce((sum, entry) => sum + entry.sizeBytes, 0),
  };
}

export function packWithTally(
  entries: readonly Entry[],
  outcomes: readonly Outcome[],
  batch = packOutcomes(outcomes),
): PackedOutcomes {
  return { batch, tally: tally(entries, outcomes) };
}

/** The outcomes that still stand, by index. A new round drops failures, and in a `stamp` task everything. */
export function standingOutcomes({ kind, round, recorded }: TaskRecord): Map<number, Outcome> {
  const standing = new Map<number, Outcome>();
  for (const group of recorded) {
    for (const outcome of unpackOutcomes(group.batch)) {
      const isDropped = group.round < round && (kind === 'directory-metadata' || outcome.status === 'failed');
      if (!isDropped) standing.set(outcome.index, outcome);
    }
  }
  return standing;
}

/** The entries whose last outcome, in any round, left a bad copy. */
export function spoiltIndices({ recorded }: TaskRecord): Set<number> {
  const spoilt = new Set<number>();
  for (const { index, rare } of recorded.flatMap(({ batch }) => unpackOutcomes(batch))) {
    if (rare?.isSpoilt) spoilt.add(index);
    else spoilt.delete(index);
  }
  return spoilt;
}

/** The entries whose failure still stands, in the task's order. Later runs may have dealt with some. */
export function failuresOf(task: TaskRecord): { entry: Entry; outcome: Outcome }[] {
  const entries = unpackEntries(task.entries);
  return [...standingOutcomes(task).values()]
    .filter((outcome) => outcome.status === 'failed')
    .sort((a, b) => a.index - b.index)
    .map((outcome) => ({ entry: entryAt(entries, outcome.index), outcome }));
}

export function outstandingFailuresOf(task: TaskRecord): ReturnType<typeof failuresOf> {
  const superseded = new Set(task.superseded);
  return failuresOf(task).filter(({ outcome }) => !superseded.has(outcome.index));
}
