// Reads the names of a local directory in pages.

import type { Dir } from 'node:fs';
import type { EntryKind } from '../../../model/entry.ts';
import { pathFrom, type RelativePath } from '../../../model/relative-path.ts';
import { ExternalSorter } from '../../../util/external-sorter.ts';
import { storeError } from '../../net/errors.ts';
import type { FileOperation } from '../operation.ts';
import { kindOf } from './attributes.ts';
import type { FileCalls } from './file-calls.ts';
import { isNotFound } from './system-errors.ts';

const PAGE_ENTRIES = 500;
/** So many pages are not held back for sorting, so that the copy of a huge directory still starts at once. */
const UNSORTED_PAGES = 20;

export interface ListedName {
  readonly name: RelativePath;
  readonly kind: EntryKind;
}

type Pages = AsyncGenerator<readonly ListedName[]>;

export async function* pagesOfNames(calls: FileCalls, stream: Dir, operation: FileOperation): Pages {
  let page: ListedName[] = [];
  try {
    for (let dirent = await calls.readdir(stream); dirent !== null; dirent = await calls.readdir(stream)) {
      if (page.push({ name: pathFrom(dirent.name), kind: kindOf(dirent) }) < PAGE_ENTRIES) continue;
      yield page;
      page = [];
    }
  } catch (error) {
    // Where a listing gives no kinds, Node looks each name up. If one name is gone, the directory is still there.
    if (isNotFound(error)) throw storeError('changed', 'it changed while it was listed', operation);
    throw error;
  }
  if (page.length > 0) yield page;
}

/**
 * Passes the first pages on, and sorts the rest. A disk lists names in the order of their hashes, and in that order each
 * name of a huge directory costs the catalogue and the closing check several reads and writes at random places.
 *
 * It yields an empty page for each page that it holds back, so that its caller can let other work run, or stop.
 */
export async function* mostlySorted(pages: Pages): Pages {
  let sorter: ExternalSorter | undefined;
  let pageCount = 0;
  try {
    for await (const page of pages) {
      pageCount += 1;
      if (pageCount > UNSORTED_PAGES) {
        sorter ??= new ExternalSorter();
        // No name has a NUL, which also sorts before every other character.
        for (const { name, kind } of page) sorter.add(`${name}\0${kind}`);
      }
      yield sorter === undefined ? page : [];
    }
    if (sorter !== undefined) yield* sortedPages(sorter);
  } finally {
    sorter?.close();
  }
}

function* sortedPages(sorter: ExternalSorter): Generator<ListedName[]> {
  let page: ListedName[] = [];
  for (const text of sorter.sorted()) {
    const [name, kind] = text.split('\0') as [RelativePath, EntryKind];
    if (page.push({ name, kind }) < PAGE_ENTRIES) continue;
    yield page;
    page = [];
  }
  if (page.length > 0) yield page;
}
