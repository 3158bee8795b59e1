// Names a job's folders so that those of different jobs can be compared as text.

import { destinationsOf } from './job.ts';
import { storeKey, type Location } from './location.ts';
import { pathFrom } from './relative-path.ts';
import type { Run } from './run.ts';
import type { StoreProfile } from './store-profile.ts';

/**
 * Returns the store followed by the prefix. A local folder is named by its real path once that is known, so that a
 * symbolic link cannot hide an overlap.
 */
export function fullPrefixOf(location: Location, profile: StoreProfile | undefined): string {
  return storeKey(location) + (profile?.volumes?.realPath ?? pathFrom(location.prefix));
}

export function destinationPrefixesOf({ settings, profiles }: Run): string[] {
  return destinationsOf(settings).map((location, index) => fullPrefixOf(location, profiles?.destinations[index]));
}
