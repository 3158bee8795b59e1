// Decides which entries of a task go into a pack. A file whose name is in use at the destination does not: it is a loose file,
// with a copy of its own, so that the overwrite policy applies as usual and no name has two copies.

import type { Entry } from '../../model/entry.ts';
import { hasKind } from '../../model/ferry-error.ts';
import { DEFAULT_PACK_BELOW_BYTES } from '../../model/pack.ts';
import { isSafePath, parentOf, type RelativePath } from '../../model/relative-path.ts';
import type { ShardContext } from '../context.ts';

/** Where a directory has more names than this, each entry is looked up instead. */
const MAX_LISTED_NAMES = 5000;

export class LooseFiles {
  readonly #context: ShardContext;
  readonly #candidates: ReadonlySet<RelativePath>;
  /** The paths in each directory. They are undefined if the directory is large, or cannot be listed. */
  readonly #listings = new Map<RelativePath, Promise<ReadonlySet<RelativePath> | undefined>>();
  #prefetched: Promise<unknown> | undefined;

  constructor(context: ShardContext) {
    const { settings, recorder, entries } = context;
    const { packBelow = DEFAULT_PACK_BELOW_BYTES } = settings;
    const isCandidate = ({ path, kind, sizeBytes, linkKey, mark, details }: Entry): boolean =>
      kind === 'file' &&
      sizeBytes < packBelow &&
      isSafePath(path) &&
      (linkKey === undefined || !recorder.keepsHardLinks) &&
      mark !== 'trash' &&
      details?.origin === undefined;
    this.#context = context;
    this.#candidates = new Set(entries.filter(isCandidate).map(({ path }) => path));
  }

  /** Whether the entry is one for a pack, and the destination had nothing of its name when the shard first looked. */
  async mayPack(path: RelativePath): Promise<boolean> {
    if (!this.#candidates.has(path)) return false;
    const directory = parentOf(path);
    let listing = this.#listings.get(directory);
    if (listing === undefined) {
      listing = this.#list(directory);
      this.#listings.set(directory, listing);
    }
    const paths = await listing;
    if (paths !== undefined) return !paths.has(path);
    return (await this.#context.destination.stat(path, this.#context.signal)) === undefined;
  }

  /** An error is left to the lookup of each entry. */
  async #list(directory: RelativePath): Promise<Set<RelativePath> | undefined> {
    const { destinationReaders, signal } = this.#context;
    const paths = new Set<RelativePath>();
    for (const reader of await destinationReaders()) {
      try {
        this.#prefetched ??= reader.prefetch?.([...new Set(Array.from(this.#candidates, parentOf))], signal);
        await this.#prefetched;
        for await (const { entries } of reader.list(directory, undefined, signal)) {
          for (const { path } of entries) paths.add(path);
          if (paths.size > MAX_LISTED_NAMES) return undefined;
        }
      } catch (error) {
        if (!hasKind(error, 'not-found')) return undefined;
      }
    }
    return paths;
  }
}
