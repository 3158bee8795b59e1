// Continues the listing of a directory that a crash or an error has cut short, so that no entry gets two tasks.

import { decodeEntries } from '../ledger/codecs/batches.ts';
import { nameOf, parentOf } from '../model/relative-path.ts';
import type { PendingDirectory, TaskRange } from '../model/scan.ts';
import type { ListingPage, Source } from '../stores/contract.ts';
import type { NameSet } from '../util/name-set.ts';
import type { ScanJournal } from './scan-journal.ts';

/** What a scan needs of a source. */
export type TreeLister = Pick<Source, 'capabilities' | 'check' | 'list' | 'isListed'>;

/** A store without cursors lists from the start again, perhaps in another order. Names that are committed are then left out. */
export async function* remainingPages(
  source: TreeLister,
  directory: PendingDirectory,
  journal: ScanJournal,
  signal: AbortSignal,
): AsyncGenerator<ListingPage> {
  const { path, cursor, recordedIn } = directory;
  const pages = source.list(path, cursor, signal);
  if (cursor !== undefined || recordedIn === undefined) return yield* pages;

  const committed = new (await import('../util/name-set.ts')).NameSet();
  try {
    await addSubdirectories(committed, directory, journal);
    await addTaskEntries(committed, directory, recordedIn, journal);
    for await (const page of pages) {
      yield { ...page, entries: page.entries.filter((entry) => !committed.has(nameOf(entry.path))) };
    }
  } finally {
    committed.close();
  }
}

async function addSubdirectories(names: NameSet, { id }: PendingDirectory, journal: ScanJournal): Promise<void> {
  let afterId = id;
  for (;;) {
    const subdirectories = await journal.subdirectories(id, afterId);
    if (subdirectories.length === 0) return;
    for (const subdirectory of subdirectories) {
      names.add(nameOf(subdirectory.path));
      afterId = subdirectory.id;
    }
  }
}

async function addTaskEntries(
  names: NameSet,
  directory: PendingDirectory,
  range: TaskRange,
  journal: ScanJournal,
): Promise<void> {
  let { firstTaskId } = range;
  for (;;) {
    const tasks = await journal.entryBatches({ ...range, firstTaskId });
    if (tasks.length === 0) return;
    for (const { id, batch } of tasks) {
      for (const { path } of decodeEntries(batch)) if (parentOf(path) === directory.path) names.add(nameOf(path));
      firstTaskId = id + 1;
    }
  }
}
