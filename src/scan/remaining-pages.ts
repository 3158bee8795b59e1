// Continues the listing of a directory that a crash or an error has cut short, so that no entry gets two tasks.

import { decodeEntries } from '../ledger/codecs/batches.ts';
import { pathKeyOf, type PathAndKind } from '../model/entry.ts';
import type { PendingDirectory, TaskRange } from '../model/scan.ts';
import type { NameSet } from '../util/name-set.ts';
import type { ScanPage, TreeLister } from './listing.ts';
import type { ScanJournal } from './scan-journal.ts';

/** A store without cursors lists from the start again, perhaps in another order. Names that are committed are then left out. */
export async function* remainingPages(
  source: TreeLister,
  directory: PendingDirectory,
  journal: ScanJournal,
  signal: AbortSignal,
): AsyncGenerator<ScanPage> {
  const { path, cursor, recordedIn } = directory;
  const pages: AsyncIterable<ScanPage> = source.listBothSides?.(directory, signal) ?? source.list(path, cursor, signal);
  const continuesAtCursor = cursor !== undefined && source.listBothSides === undefined;
  if (continuesAtCursor || recordedIn === undefined) return yield* pages;

  const committed = new (await import('../util/name-set.ts')).NameSet();
  try {
    await addSubdirectories(committed, directory, journal);
    await addTaskEntries(committed, recordedIn, journal);
    const isNew = (entry: PathAndKind): boolean => !committed.has(pathKeyOf(entry));
    for await (const page of pages) {
      const leftovers = page.leftovers?.filter(({ copies }) => copies.every(isNew));
      yield { ...page, entries: page.entries.filter(isNew), leftovers };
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
      names.add(pathKeyOf({ path: subdirectory.path, kind: 'directory' }));
      afterId = subdirectory.id;
    }
  }
}

async function addTaskEntries(names: NameSet, range: TaskRange, journal: ScanJournal): Promise<void> {
  let { firstTaskId } = range;
  for (;;) {
    const tasks = await journal.entryBatches({ ...range, firstTaskId });
    if (tasks.length === 0) return;
    for (const { id, batch } of tasks) {
      for (const entry of decodeEntries(batch)) names.add(pathKeyOf(entry));
      firstTaskId = id + 1;
    }
  }
}
