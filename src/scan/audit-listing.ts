// The listing of an audit job. For each directory it gives the source's entries, and then those that only the
// destination has, with the mark `extra`.

import type { Entry } from '../model/entry.ts';
import { hasKind } from '../model/ferry-error.ts';
import type { RelativePath } from '../model/relative-path.ts';
import { PUSHED_REPORTS } from '../model/reserved-names.ts';
import type { ListingPage, Source } from '../stores/contract/source.ts';
import type { PackedFiles } from '../stores/manifest/packed-files.ts';
import { wrapListing } from '../stores/middleware/intercept.ts';
import { prefetchOfAll, type TreeLister } from './listing.ts';

/** At most this many names of one directory are kept in memory. Beyond that, the stores are asked about each name. */
const MAX_REMEMBERED_NAMES = 100_000;

interface AuditedStores {
  readonly source: Source;
  readonly destinations: readonly Source[];
  readonly packed: PackedFiles | undefined;
}

/** `destinations` are the destination folders, opened for reading. A flat source has no directories to compare. */
export function auditListing(source: Source, destinations: readonly Source[], packed?: PackedFiles): TreeLister {
  if (source.capabilities.isFlat) return packed === undefined ? source : flatWithMembers(source, packed);
  return {
    capabilities: source.capabilities,
    list: (directory, _cursor, signal) => listBothSides({ source, destinations, packed }, directory, signal),
    prefetch: prefetchOfAll([source, ...destinations]),
    async check(signal) {
      for (const store of [source, ...destinations]) await store.check(signal);
    },
  };
}

function flatWithMembers(source: Source, packed: PackedFiles): Source {
  return wrapListing(source, async function* (directory, cursor, signal) {
    for await (const page of source.list(directory, cursor, signal))
      yield { ...page, entries: packed.withMembers(page.entries) };
  });
}

/** Its pages have no cursor, because a cursor of the source could not say how far the destination's half has come. */
async function* listBothSides(
  { source, destinations, packed }: AuditedStores,
  directory: RelativePath,
  signal: AbortSignal,
): AsyncGenerator<ListingPage> {
  const seen = new Set<RelativePath>();
  const remember = ({ path }: Entry): void => {
    if (seen.size < MAX_REMEMBERED_NAMES) seen.add(path);
  };
  const holders: Source[] = [];
  for (const destination of destinations)
    if (await hasDirectory(destination, directory, signal)) holders.push(destination);

  // If neither side has the directory, listing it at the source gives the right error.
  if (holders.length === 0 || (await hasDirectory(source, directory, signal))) {
    for await (const { entries } of source.list(directory, undefined, signal)) {
      entries.forEach(remember);
      yield { entries: packed?.withMembers(entries) ?? entries, cursor: undefined };
    }
  }

  const listings = [
    ...holders.map((holder) => holder.list(directory, undefined, signal)),
    packed?.pagesOf(directory) ?? [],
  ];
  for (const [index, pages] of listings.entries()) {
    const listedBefore = [source, ...holders.slice(0, index)];
    for await (const page of pages) {
      const extras: Entry[] = [];
      for (const entry of page.entries) {
        if (seen.has(entry.path) || entry.path === PUSHED_REPORTS || packed?.isPackFolder(entry.path)) continue;
        if (seen.size >= MAX_REMEMBERED_NAMES && (await existsInAny(listedBefore, entry.path, signal))) continue;
        remember(entry);
        extras.push({ ...entry, sizeBytes: 0, mark: 'extra' });
      }
      yield { entries: extras, cursor: undefined };
    }
  }
}

async function hasDirectory(store: Source, path: RelativePath, signal: AbortSignal): Promise<boolean> {
  try {
    const found = await store.stat(path, signal, { path, kind: 'directory', sizeBytes: 0, mtimeUs: 0 });
    return found?.kind === 'directory';
  } catch (error) {
    if (hasKind(error, 'conflict')) return false;
    throw error;
  }
}

async function existsInAny(stores: readonly Source[], path: RelativePath, signal: AbortSignal): Promise<boolean> {
  const stats = await Promise.all(stores.map((store) => store.stat(path, signal)));
  return stats.some((stat) => stat !== undefined);
}
