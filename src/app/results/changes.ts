// `changes`: what one run has added, replaced, moved and trashed.

import { decodeEntries } from '../../ledger/codecs/batches.ts';
import { currentOutcomes } from '../../ledger/codecs/task-records.ts';
import type { Entry } from '../../model/entry.ts';
import { escapeBytes } from '../../model/escape.ts';
import { isAudit } from '../../model/job.ts';
import { entryAt, type Outcome } from '../../model/outcome.ts';
import type { PathChange } from '../../model/path-change.ts';
import { SpillMap } from '../../util/spill-map.ts';
import type { LedgerContext } from '../context.ts';
import { chosenRunOf } from '../jobs/lookup.ts';

/** Yields the changes of one task at a time. Without `runNumber`, they are those of the latest run. */
export async function* readChanges(
  { ledger, warn }: LedgerContext,
  nameOrId: string,
  runNumber?: string,
): AsyncGenerator<PathChange[]> {
  const run = await chosenRunOf(ledger, nameOrId, runNumber);
  if (run.state === 'running') warn(`run ${run.number} has not ended, so it may change more`);
  if (isAudit(run.settings)) return;
  // The closing check may copy a file that the same run has copied already. That is still one change.
  const copiedOnce = new SpillMap<true>();
  try {
    for await (const task of ledger.outcomes.tasksOf(run.id)) {
      const entries = decodeEntries(task.entries);
      const replaced = new Set(task.replaced);
      const outcomes = [...currentOutcomes(task).values()].sort((a, b) => a.index - b.index);
      yield outcomes.flatMap((outcome) => {
        const entry = entryAt(entries, outcome.index);
        const isRepeat = entry.details?.replaces !== undefined && copiedOnce.has(entry.path);
        if (outcome.status === 'done' && replaced.has(outcome.index)) copiedOnce.set(entry.path, true);
        return changesOf(entry, outcome).filter(({ change }) => !isRepeat || change === 'trashed');
      });
    }
  } finally {
    copiedOnce.close();
  }
}

function changesOf(entry: Entry, { status, reason, details }: Outcome): PathChange[] {
  if (entry.kind === 'directory') return [];
  const path = escapeBytes(entry.path);
  const changes: PathChange[] = details?.trashed === undefined ? [] : [{ change: 'trashed', path }];
  const { origin, recordedCopy, listedCopy, isRepair } = entry.details ?? {};
  if (reason === 'moved' && origin !== undefined)
    changes.push({ change: 'moved', path, from: escapeBytes(origin.path) });
  if (status !== 'done' || entry.mark === 'trash') return changes;
  // The closing check gives no mark to a file whose copy it has found missing.
  const wasMissing = isRepair === true && entry.mark === undefined;
  const hadCopy = (recordedCopy ?? listedCopy ?? details?.trashed) !== undefined && !wasMissing;
  return [...changes, { change: hadCopy ? 'replaced' : 'added', path }];
}
