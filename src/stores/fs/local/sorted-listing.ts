// A disk lists names in the order of their hashes. In that order, each name of a huge directory would cost the catalogue and
// the closing check several reads and writes at random places in their files. So most names of such a directory are sorted.

import type { EntryKind } from '../../../model/entry.ts';
import { codeOf, FerryError, messageOf } from '../../../model/ferry-error.ts';
import type { RelativePath } from '../../../model/relative-path.ts';
import { inChunks } from '../../../util/chunks.ts';
import { ExternalSorter } from '../../../util/external-sorter.ts';
import { SpillMap } from '../../../util/spill-map.ts';
import type { DirectoryEntry } from '../file-system.ts';
import { NAMES_PER_PAGE, type ListedName } from './directory-names.ts';

/** So many pages are not held back for sorting, so that the copy of a huge directory still starts at once. */
const UNSORTED_PAGES = 20;

export interface DirectoryReader {
  /** Each call reads the directory from its start. */
  names(): AsyncIterable<readonly ListedName[]>;
  /** Returns an entry for each name. It `lacksAttributes` if the name could not be looked up. */
  lookUp(names: readonly ListedName[]): Promise<DirectoryEntry[]>;
}

type Pages = AsyncGenerator<DirectoryEntry[]>;

export async function* listUnsorted(reader: DirectoryReader): Pages {
  for await (const names of reader.names()) yield await reader.lookUp(names);
}

/** It yields an empty page for each page that it holds back, so that its caller sees progress, and can stop. */
export async function* listMostlySorted(reader: DirectoryReader): Pages {
  let sorter: ExternalSorter | undefined;
  let pageCount = 0;
  try {
    for await (const names of reader.names()) {
      pageCount += 1;
      if (pageCount > UNSORTED_PAGES) {
        sorter ??= new ExternalSorter();
        // No name has a NUL, which also sorts before every other character.
        for (const { name, kind } of names) sorter.add(`${name}\0${kind}`);
      }
      yield sorter === undefined ? await reader.lookUp(names) : [];
    }
    if (sorter !== undefined) yield* lookUpHeldBack(inChunks(sortedNames(sorter), NAMES_PER_PAGE), reader);
  } catch (error) {
    if (!codeOf(error)?.startsWith('SQLITE_')) throw error;
    const detail = `cannot sort the names of a huge directory in $TMPDIR or /var/tmp: ${messageOf(error)}`;
    throw new FerryError('unavailable', detail, { cause: error });
  } finally {
    sorter?.close();
  }
}

/**
 * Minutes may have passed since these names were read. One that cannot be looked up counts only if the directory still has it.
 * Otherwise each file that was deleted meanwhile would get a task, which would list the directory again to prove it gone.
 */
async function* lookUpHeldBack(pages: Iterable<readonly ListedName[]>, reader: DirectoryReader): Pages {
  const doubted = new SpillMap<true>();
  let hasDoubts = false;
  try {
    for (const names of pages) {
      const entries = await reader.lookUp(names);
      const found = entries.filter(({ lacksAttributes }) => !lacksAttributes);
      for (const { name, lacksAttributes } of entries) if (lacksAttributes) doubted.set(name, true);
      hasDoubts ||= found.length < entries.length;
      yield found;
    }
    if (!hasDoubts) return;
    for await (const names of reader.names()) yield await reader.lookUp(names.filter(({ name }) => doubted.has(name)));
  } finally {
    doubted.close();
  }
}

function* sortedNames(sorter: ExternalSorter): Generator<ListedName> {
  for (const text of sorter.sorted()) {
    const [name, kind] = text.split('\0') as [RelativePath, EntryKind];
    yield { name, kind };
  }
}
