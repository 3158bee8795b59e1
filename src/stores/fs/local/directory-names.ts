// Reads the names of a local directory in pages.

import type { EntryKind } from '../../../model/entry.ts';
import { pathFrom, type RelativePath } from '../../../model/relative-path.ts';
import { storeError } from '../../net/errors.ts';
import type { FileOperation } from '../operation.ts';
import { kindOf } from './attributes.ts';
import type { Directory } from './directory-handles.ts';
import type { FileCalls } from './file-calls.ts';
import { isNotFound } from './system-errors.ts';

export const NAMES_PER_PAGE = 500;

export interface ListedName {
  readonly name: RelativePath;
  readonly kind: EntryKind;
}

export async function* pagesOfNames(
  calls: FileCalls,
  directory: Directory,
  operation: FileOperation,
): AsyncGenerator<readonly ListedName[]> {
  const stream = await calls.opendir(Buffer.from(directory.path));
  let page: ListedName[] = [];
  try {
    for (let dirent = await calls.readdir(stream); dirent !== null; dirent = await calls.readdir(stream)) {
      if (page.push({ name: pathFrom(dirent.name), kind: kindOf(dirent) }) < NAMES_PER_PAGE) continue;
      yield page;
      page = [];
    }
  } catch (error) {
    // Where a listing gives no kinds, Node looks each name up. If one name is gone, the directory is still there.
    if (isNotFound(error)) throw storeError('changed', 'it changed while it was listed', operation);
    throw error;
  } finally {
    stream.closeSync();
  }
  if (page.length > 0) yield page;
}
