// Lists the copies that lie in a job's packs. The catalogue says which they are, and a fresh listing of the packs whether they
// are still there. A member is listed with its pack's id and change time, so a change of the pack puts every member in doubt.

import type { Entry } from '../model/entry.ts';
import { FerryError, hasKind } from '../model/ferry-error.ts';
import { keepsPackTimes } from '../model/job-policy.ts';
import { isUnalteredPack } from '../model/pack.ts';
import type { RelativePath } from '../model/relative-path.ts';
import type { Source } from '../stores/contract/source.ts';
import type { StoreConfig } from '../stores/open.ts';
import { NEVER_ABORTED } from '../util/concurrency.ts';
import { cachedUntilFailure } from '../util/memoize.ts';
import { SpillMap } from '../util/spill-map.ts';
import type { PackRows } from './pack-rows.ts';

/** An entry of one destination folder. */
export interface PlacedEntry {
  readonly entry: Entry;
  readonly destinationIndex: number;
  /** Someone has altered the pack. It may still hold the member, but counts as no copy. */
  readonly isAltered: boolean;
}

export class PackedCopies {
  readonly folder: RelativePath;
  readonly #rows: PackRows;
  readonly #config: Pick<StoreConfig, 'settings' | 'profiles'>;
  readonly #destinations: readonly Source[];
  readonly #packs = new SpillMap<PlacedEntry>();
  readonly #listPacks = cachedUntilFailure(() => this.#list());

  constructor(
    folder: RelativePath,
    rows: PackRows,
    config: Pick<StoreConfig, 'settings' | 'profiles'>,
    destinations: readonly Source[],
  ) {
    this.folder = folder;
    this.#rows = rows;
    this.#config = config;
    this.#destinations = destinations;
  }

  async membersIn(directory: RelativePath): Promise<Iterable<PlacedEntry>> {
    await this.#listPacks();
    return this.#membersIn(directory);
  }

  /** Yields the subdirectories that hold packed copies at any depth, among those that `isWanted` chooses. */
  *subdirectoriesOf(directory: RelativePath, isWanted: (path: RelativePath) => boolean): Generator<RelativePath> {
    for (const path of this.#rows.subdirectoriesOf(directory))
      if (isWanted(path) && this.#rows.hasMembersBelow(path)) yield path;
  }

  close(): void {
    this.#packs.close();
  }

  *#membersIn(directory: RelativePath): Generator<PlacedEntry> {
    for (const { path, sizeBytes, mtimeUs, pack } of this.#rows.membersIn(directory)) {
      const placed = this.#packs.get(pack);
      if (placed === undefined) continue;
      const { version, fileId, etag } = placed.entry;
      yield {
        entry: { path, kind: 'file', sizeBytes, mtimeUs, version, fileId, etag },
        destinationIndex: placed.destinationIndex,
        isAltered: placed.isAltered,
      };
    }
  }

  async #list(): Promise<void> {
    const { settings, profiles } = this.#config;
    for (const [destinationIndex, destination] of this.#destinations.entries()) {
      const comparesTime = keepsPackTimes(settings, profiles.destinations[destinationIndex]);
      for await (const entry of listPackFolder(destination, this.folder, NEVER_ABORTED)) {
        if (entry.lacksAttributes)
          throw new FerryError('io', `cannot look up the pack ${entry.path}`, { retryable: true });
        this.#packs.set(entry.path, {
          entry,
          destinationIndex,
          isAltered: !isUnalteredPack(entry.path, entry, comparesTime),
        });
      }
    }
  }
}

/** Yields nothing if the folder is missing. */
export async function* listPackFolder(
  destination: Source,
  folder: RelativePath,
  signal: AbortSignal,
): AsyncGenerator<Entry> {
  let hasListed = false;
  try {
    for await (const { entries } of destination.list(folder, undefined, signal)) {
      hasListed ||= entries.length > 0;
      yield* entries;
    }
  } catch (error) {
    if (hasListed || !hasKind(error, 'not-found')) throw error;
    // Under a lost mount, every folder seems to be missing.
    await destination.check(signal);
  }
}
