// `.ferry/` holds ferry's own files at a destination. No listing shows it, so it is never copied, compared or counted.

import type { Entry } from '../model/entry.ts';
import { FerryError, isStoreWide } from '../model/ferry-error.ts';
import { childOf, type RelativePath } from '../model/relative-path.ts';
import { FORMAT_FILE, isOwnFolderName } from '../model/reserved-names.ts';
import type { Source } from './contract/source.ts';
import { wrapListing } from './middleware/intercept.ts';

export const FORMAT_TEXT = Buffer.from('1\n');
export const NOT_FERRYS = `it has no file ${FORMAT_FILE}, so it is someone's data, and cannot hold ferry's own files`;

/** A folder that cannot be looked into counts as data. Listing it will then fail by name. */
export async function isOwnFolder(
  store: Pick<Source, 'stat'>,
  path: RelativePath,
  signal: AbortSignal,
): Promise<boolean> {
  const formatPath = childOf(path, FORMAT_FILE);
  try {
    const status = await store.stat(formatPath, signal, { path: formatPath, kind: 'file', sizeBytes: 0, mtimeUs: 0 });
    return status?.kind === 'file';
  } catch (error) {
    if (!(error instanceof FerryError) || isStoreWide(error)) throw error;
    return false;
  }
}

export async function withoutOwnFolder(store: Source, entries: Entry[], signal: AbortSignal): Promise<Entry[]> {
  const candidate = entries.find(({ kind, path }) => kind === 'directory' && isOwnFolderName(path));
  if (candidate === undefined || !(await isOwnFolder(store, candidate.path, signal))) return entries;
  return entries.filter((entry) => entry !== candidate);
}

/** A source's `.ferry/` that is data cannot be listed if its copy would land among ferry's own files. */
export function refusingOwnFolders(source: Source, destinations: () => Promise<readonly Source[]>): Source {
  return wrapListing(source, async function* (directory, cursor, signal) {
    for (const destination of isOwnFolderName(directory) ? await destinations() : []) {
      if (await isOwnFolder(destination, directory, signal))
        throw new FerryError(
          'conflict',
          "the destination keeps ferry's own files under this name; rename it at the source",
        );
    }
    yield* source.list(directory, cursor, signal);
  });
}
