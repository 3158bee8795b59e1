// Lists a directory on both sides, and joins the two listings by name.

import type { ChangeSet } from '../model/change-feed.ts';
import { asOtherKind, fromPathKey, pathKeyOf, type Entry, type PathAndKind } from '../model/entry.ts';
import { hasKind } from '../model/ferry-error.ts';
import { isBucket } from '../model/location.ts';
import type { RelativePath } from '../model/relative-path.ts';
import type { StoreProfiles } from '../model/store-profile.ts';
import type { ListingPage, Source } from '../stores/contract/source.ts';
import { inChunks } from '../util/chunks.ts';
import { metadataSignatureOf } from '../util/metadata-signature.ts';
import { SpillMap } from '../util/spill-map.ts';
import type { CatalogueView } from './catalogue-view.ts';
import {
  prefetchOfAll,
  type Leftover,
  type ListedCopy,
  type ListedDirectory,
  type ScanPage,
  type TreeLister,
} from './listing.ts';
import type { PackedCopies } from './packed-copies.ts';

const LEFTOVERS_PER_PAGE = 500;

export interface Sides {
  readonly source: Source;
  /** The destination folders, opened for reading. */
  readonly destinations: readonly Source[];
  readonly profiles: StoreProfiles;
  /** Present if the stores list only the paths of this change set. */
  readonly changes?: ChangeSet;
  /** Present if the job writes packs. */
  readonly packed?: PackedCopies;
}

/** A pass that only looks for stale files lists a directory at the destination only if the catalogue suggests one. */
export function comparingLister(sides: Sides, view: CatalogueView): TreeLister {
  const { source, destinations } = sides;
  return {
    capabilities: { ...source.capabilities, concurrency: concurrencyOf(sides, view) },
    list: source.list.bind(source),
    isListed: source.isListed?.bind(source),
    prefetch: prefetchOfAll(view.listsDestination ? [source, ...destinations] : [source]),
    async check(signal) {
      for (const store of [source, ...destinations]) await store.check(signal);
    },
    async *listBothSides(directory, signal) {
      const comparison = new DirectoryComparison(sides, view, directory, signal);
      try {
        yield* directory.isDropped ? comparison.pagesOfDropped() : comparison.pages();
      } finally {
        comparison.close();
      }
    },
  };
}

/** A local disk gains nothing from several listings at once, but a distant destination beside it does. */
function concurrencyOf({ source, destinations }: Sides, { listsDestination }: CatalogueView): number {
  const { concurrency } = source.capabilities;
  if (concurrency > 1 || !listsDestination) return concurrency;
  return Math.max(concurrency, ...destinations.map(({ capabilities }) => capabilities.concurrency));
}

class DirectoryComparison {
  readonly #sides: Sides;
  readonly #view: CatalogueView;
  readonly #path: RelativePath;
  readonly #signal: AbortSignal;
  /** Both maps are by `pathKeyOf`. */
  readonly #originals = new SpillMap<Entry>();
  readonly #copies = new SpillMap<readonly ListedCopy[]>();
  /** The members of packs that someone has altered. They are no copies, and are not gone either. */
  readonly #doubted = new SpillMap<true>();
  #copyCount = 0;

  constructor(sides: Sides, view: CatalogueView, { path }: ListedDirectory, signal: AbortSignal) {
    this.#sides = sides;
    this.#view = view;
    this.#path = path;
    this.#signal = signal;
  }

  async *pages(): AsyncGenerator<ScanPage> {
    const { listsDestination } = this.#view;
    if (listsDestination) await this.#listDestination();
    const copiesAt = listsDestination ? (key: string) => this.#copies.get(key) : undefined;
    for await (const { entries } of this.#listSource()) {
      for (const entry of entries) this.#originals.set(pathKeyOf(entry), entry);
      yield { entries, cursor: undefined, copiesAt };
    }
    if (!listsDestination && !this.#hasUnlistedRecord()) return;
    if (!listsDestination) await this.#listDestination();
    yield* this.#leftoverPages();
    yield* this.#gonePages();
  }

  async *pagesOfDropped(): AsyncGenerator<ScanPage> {
    let isThere = true;
    try {
      isThere = await this.#listDestination();
      yield* this.#leftoverPages();
      yield* this.#gonePages();
    } catch (error) {
      // A directory that belongs to someone else must not fail the job.
      if (!hasKind(error, 'denied')) throw error;
      this.#copyCount = 0;
    }
    if (isThere) yield { entries: [], cursor: undefined, dropped: { isEmpty: this.#copyCount === 0 } };
  }

  close(): void {
    this.#originals.close();
    this.#copies.close();
    this.#doubted.close();
  }

  #listSource(): AsyncIterable<ListingPage> {
    const { source } = this.#sides;
    return source.listNames?.(this.#signal) ?? source.list(this.#path, undefined, this.#signal);
  }

  #hasUnlistedRecord(): boolean {
    for (const key of this.#keysOfCopies()) if (!this.#originals.has(key)) return true;
    return false;
  }

  /** The `pathKeyOf` each entry that the pass looks at, and of which the job has a copy. */
  #keysOfCopies(): Iterable<string> {
    const paths = this.#sides.changes?.pathsIn(this.#path);
    if (paths === undefined) return this.#view.copiesIn(this.#path);
    const entries = [...paths].flatMap((path): PathAndKind[] => [
      { path, kind: 'file' },
      { path, kind: 'directory' },
    ]);
    const records = this.#view.recordsOf(entries);
    return entries.filter((_, index) => records[index]?.copy !== undefined).map(pathKeyOf);
  }

  /** Returns false if no destination folder has the directory. */
  async #listDestination(): Promise<boolean> {
    let isThere = false;
    for (const index of this.#sides.destinations.keys()) {
      // A flat source lists all its files at once, so the destination's whole tree is needed beside them.
      const pending = [this.#path];
      while (pending.length > 0) {
        const subdirectories = this.#sides.source.capabilities.isFlat ? pending : undefined;
        isThere = (await this.#listFolder(index, pending.pop() as RelativePath, subdirectories)) || isThere;
      }
    }
    const { packed } = this.#sides;
    return (packed !== undefined && (await this.#listPacked(packed, this.#path))) || isThere;
  }

  /**
   * Adds the packed copies whose names no loose file has. A directory counts as there while packs hold files below it, even if
   * someone has removed it because it looked empty. Returns whether it has added anything.
   */
  async #listPacked(packed: PackedCopies, directory: RelativePath): Promise<boolean> {
    const countBefore = this.#copyCount;
    const { isFlat } = this.#sides.source.capabilities;
    const wanted = this.#sides.changes?.pathsIn(directory);
    const isMissing = (entry: PathAndKind): boolean =>
      wanted?.has(entry.path) !== false && !this.#copies.has(pathKeyOf(entry));
    const factories = this.#sides.destinations.map((_, index) => this.#copyFactory(index));
    const add = (entry: Entry, index: number): void => this.#addCopy(factories[index]!(entry));
    for (const { entry, destinationIndex, isAltered } of await packed.membersIn(directory)) {
      if (isAltered) this.#doubted.set(entry.path, true);
      else if (isMissing(entry)) add(entry, destinationIndex);
    }
    for (const path of packed.subdirectoriesOf(directory, (each) => isMissing({ path: each, kind: 'directory' }))) {
      if (isFlat) await this.#listPacked(packed, path);
      else add({ path, kind: 'directory', sizeBytes: 0, mtimeUs: 0 }, 0);
    }
    return this.#copyCount > countBefore;
  }

  /** With `subdirectories`, the directories that it finds are added there, and are no copies. */
  async #listFolder(index: number, path: RelativePath, subdirectories: RelativePath[] | undefined): Promise<boolean> {
    const folder = this.#sides.destinations[index] as Source;
    const toCopy = this.#copyFactory(index);
    let hasListed = false;
    try {
      for await (const { entries } of folder.list(path, undefined, this.#signal)) {
        hasListed ||= entries.length > 0;
        for (const entry of entries) {
          if (entry.path === this.#sides.packed?.folder) continue;
          if (subdirectories !== undefined && entry.kind === 'directory') subdirectories.push(entry.path);
          else this.#addCopy(toCopy(entry));
        }
      }
      return true;
    } catch (error) {
      if (hasListed || !hasKind(error, 'not-found', 'conflict')) throw error;
      // Under a lost mount, every directory seems to be missing.
      await folder.check(this.#signal);
      return false;
    }
  }

  #copyFactory(destinationIndex: number): (entry: Entry) => ListedCopy {
    const { destination } = this.#view.settings;
    const { capabilities } = this.#sides.destinations[destinationIndex] as Source;
    const { timePrecisionUs = 1, keepsTimes } = this.#sides.profiles.destinations[destinationIndex] ?? {};
    const precisionUs = Math.max(timePrecisionUs, capabilities.timePrecisionUs);
    const hasTimes = !isBucket(destination) && keepsTimes !== false;
    return ({ path, kind, sizeBytes, mtimeUs, version, fileId, etag, metadata, lacksAttributes }) => {
      const lacksTime = lacksAttributes || (kind === 'directory' && capabilities.lacksDirectoryTimes);
      return {
        path,
        kind,
        sizeBytes,
        mtimeUs: hasTimes && !lacksTime ? mtimeUs : undefined,
        id: fileId ?? etag,
        changedUs: destination.type === 'local' ? version : undefined,
        destinationIndex,
        listedUs: mtimeUs,
        precisionUs,
        metadata: metadata && !lacksAttributes ? metadataSignatureOf(metadata) : undefined,
      };
    };
  }

  #addCopy(copy: ListedCopy): void {
    const key = pathKeyOf(copy);
    const others = this.#copies.get(key);
    // A directory that changes while it is listed may show a name twice.
    if (others?.at(-1)?.destinationIndex === copy.destinationIndex) return;
    this.#copies.set(key, others === undefined ? [copy] : [...others, copy]);
    this.#copyCount += 1;
  }

  *#gonePages(): Generator<ScanPage> {
    if (!this.#view.writesManifest || this.#sides.source.capabilities.isFlat) return;
    for (const gone of inChunks(this.#goneOnBothSides(), LEFTOVERS_PER_PAGE))
      yield { entries: [], cursor: undefined, gone };
  }

  *#goneOnBothSides(): Generator<PathAndKind> {
    for (const key of this.#keysOfCopies())
      if (!this.#originals.has(key) && !this.#copies.has(key) && !this.#doubted.has(key)) yield fromPathKey(key);
  }

  *#leftoverPages(): Generator<ScanPage> {
    for (const leftovers of inChunks(this.#leftovers(), LEFTOVERS_PER_PAGE))
      yield { entries: [], cursor: undefined, leftovers };
  }

  *#leftovers(): Generator<Leftover> {
    for (const key of this.#copies.keys()) {
      if (this.#originals.has(key)) continue;
      const copies = this.#copies.get(key) as readonly ListedCopy[];
      yield { copies, otherKind: this.#originals.get(pathKeyOf(asOtherKind(copies[0] as ListedCopy))) };
    }
  }
}
