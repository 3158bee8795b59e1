// Narrows the listings of a store to the paths of a change set. The rest of the scan then works as it does on a whole tree.

import type { ChangeSet } from '../model/change-feed.ts';
import type { Entry } from '../model/entry.ts';
import type { RelativePath } from '../model/relative-path.ts';
import type { Source } from '../stores/contract/source.ts';
import { wrapListing } from '../stores/middleware/intercept.ts';
import { forEachConcurrently } from '../util/concurrency.ts';

const PATHS_PER_PAGE = 500;

/** Without `usesLookUp`, as where letter case is ignored, each directory is listed and the listing is filtered. */
export function narrowedTo(changes: ChangeSet, store: Source, usesLookUp: boolean): Source {
  return wrapListing(store, async function* (directory, cursor, signal) {
    const wanted = changes.pathsIn(directory);
    if (wanted === undefined) return yield* store.list(directory, cursor, signal);
    if (!usesLookUp || store.lookUp === undefined) {
      for await (const { entries } of store.list(directory, undefined, signal))
        yield { entries: entries.filter(({ path }) => wanted.has(path)), cursor: undefined };
      return;
    }
    // Files are read fastest in the order of their names.
    const paths = [...wanted].sort();
    while (paths.length > 0)
      yield { entries: await lookUpAll(store, paths.splice(0, PATHS_PER_PAGE), signal), cursor: undefined };
  });
}

/** Returns the entries of those paths that exist, in their order. The store must have `lookUp`. */
export async function lookUpAll(store: Source, paths: readonly RelativePath[], signal: AbortSignal): Promise<Entry[]> {
  const found: (Entry | undefined)[] = [];
  await forEachConcurrently(paths.entries(), store.capabilities.concurrency, async ([index, path]) => {
    found[index] = await store.lookUp?.(path, signal);
  });
  return found.filter((entry) => entry !== undefined);
}
