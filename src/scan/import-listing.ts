// Chooses what a pass of an import job lists: the source alone, or the destination beside it.

import { ChangeSet, type Change } from '../model/change-feed.ts';
import { isBucket } from '../model/location.ts';
import type { Source } from '../stores/contract/source.ts';
import { refusingOwnFolders } from '../stores/own-folder.ts';
import type { CatalogueView } from './catalogue-view.ts';
import { narrowedTo } from './changed-paths.ts';
import { comparingLister, type Sides } from './comparing-lister.ts';
import { withWholeDirectories } from './folder-plan.ts';
import type { TreeLister } from './listing.ts';

interface ImportStores extends Pick<Sides, 'source' | 'profiles' | 'packed'> {
  /** Opens the destination folders for reading. Most passes do not need them. */
  readonly destinations: () => Promise<readonly Source[]>;
  /** Present if the pass looks only at these paths. */
  readonly changes?: readonly Change[];
}

export async function importListing(stores: ImportStores, view: CatalogueView): Promise<TreeLister> {
  const { destinations, profiles, packed } = stores;
  const changes = stores.changes && new ChangeSet(stores.changes);
  const narrowed = (store: Source, usesLookUp: boolean): Source =>
    changes === undefined ? store : narrowedTo(changes, store, usesLookUp);
  const opened = narrowed(stores.source, true);
  const source = refusingOwnFolders(
    profiles.destinations.length > 1 ? withWholeDirectories(opened) : opened,
    destinations,
  );
  if (!view.listsDestination && !view.findsStale) return source;
  // In a bucket, one name takes as long to look up as a page of the directory takes to list.
  const copies = (await destinations()).map((store, index) =>
    narrowed(store, profiles.destinations[index]?.foldsNames !== true && !isBucket(view.settings.destination)),
  );
  return comparingLister({ source, destinations: copies, profiles, changes, packed }, view);
}
