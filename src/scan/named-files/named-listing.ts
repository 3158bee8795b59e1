// Narrows the listings of a source to the paths that the job names, and adds an entry for each one that does not exist.

import type { Entry } from '../../model/entry.ts';
import type { JobSettings } from '../../model/job.ts';
import { childOf, type RelativePath } from '../../model/relative-path.ts';
import { OWN_FOLDER } from '../../model/reserved-names.ts';
import { MAX_COUNTED_UNNAMED } from '../../model/verdict.ts';
import type { ListingPage, Source } from '../../stores/contract/source.ts';
import { withoutTrailingBlanks } from '../../stores/list-lines.ts';
import { withMethods } from '../../stores/middleware/intercept.ts';
import type { ListedSource } from '../../stores/open.ts';
import { isOwnFolder } from '../../stores/own-folder.ts';
import { inChunks } from '../../util/chunks.ts';
import { SpillMap } from '../../util/spill-map.ts';
import { lookUpAll } from '../changed-paths.ts';
import type { PathIndex } from './path-index.ts';
import { NAMED_AS } from './path-list.ts';

const PATHS_PER_PAGE = 500;
/** A server lists about this many names in the time that it takes to look one up. */
const LISTED_PER_LOOK_UP = 100;

/**
 * With `showsUnnamed`, the listings also have other entries of the same directories, up to `MAX_COUNTED_UNNAMED`. The
 * planner counts those as left out, so that the verdict can say whether the list names the whole source.
 */
export function narrowedToNamed(
  listed: ListedSource,
  index: PathIndex,
  settings: JobSettings,
  showsUnnamed: boolean,
): Source {
  const { source } = listed;
  const lister = new NamedLister(listed, index, settings, showsUnnamed);
  const prefetch = source.prefetch?.bind(source);
  return withMethods(source, {
    list: (directory, cursor, signal) =>
      index.covers(directory) ? source.list(directory, cursor, signal) : lister.list(directory, signal),
    prefetch:
      prefetch &&
      ((directories, signal) =>
        prefetch(
          directories.filter((each) => index.covers(each)),
          signal,
        )),
  });
}

class NamedLister {
  readonly #listed: ListedSource;
  readonly #index: PathIndex;
  readonly #settings: JobSettings;
  #unnamedToShow: number;

  constructor(listed: ListedSource, index: PathIndex, settings: JobSettings, showsUnnamed: boolean) {
    this.#listed = listed;
    this.#index = index;
    this.#settings = settings;
    this.#unnamedToShow = showsUnnamed ? MAX_COUNTED_UNNAMED : 0;
  }

  async *list(directory: RelativePath, signal: AbortSignal): AsyncGenerator<ListingPage> {
    const found = new SpillMap<Entry['kind']>();
    try {
      for await (const listed of this.#existing(directory, found, signal)) {
        const entries = listed.filter((entry) => !this.#isFolderInPlaceOfFile(entry));
        // In a bucket, an object may have the name of a directory.
        for (const entry of entries)
          if (this.#index.mentions(entry.path) && found.get(entry.path) !== 'directory')
            found.set(entry.path, entry.kind);
        yield { entries, cursor: undefined };
      }
      for (const paths of inChunks(this.#missingIn(directory, found), PATHS_PER_PAGE))
        yield { entries: paths.map(absentEntry), cursor: undefined };
    } finally {
      found.close();
    }
  }

  /**
   * Lists the directory for as long as that is worth it, and then looks up the paths that it has not `found`. A link in the
   * place of a directory is shown too, or the copies below it would be taken for stale.
   */
  async *#existing(
    directory: RelativePath,
    found: SpillMap<Entry['kind']>,
    signal: AbortSignal,
  ): AsyncGenerator<Entry[]> {
    const { source, manifests } = this.#listed;
    const isLocal = this.#settings.source.type === 'local';
    let worthListing = isLocal ? 0 : LISTED_PER_LOOK_UP * (this.#index.countIn(directory) - 1);
    const shouldList = (): boolean => source.lookUp === undefined || worthListing > 0 || this.#unnamedToShow > 0;
    let isListedWhole = shouldList();
    for await (const { entries } of isListedWhole ? source.list(directory, undefined, signal) : []) {
      const shown = entries.filter((entry) => this.#index.mentions(entry.path) || this.#showsOneMore());
      worthListing -= entries.length;
      yield shown;
      // A page that is not full is most likely the last.
      isListedWhole = shouldList() || entries.length < PATHS_PER_PAGE;
      if (!isListedWhole) break;
    }
    if (isListedWhole) return;

    // A listing would have come upon the directory's manifest by itself.
    if (manifests !== undefined && (await isOwnFolder(source, childOf(directory, OWN_FOLDER), signal)))
      await manifests.load(directory, signal);
    for (const page of inChunks(this.#index.pathsIn(directory), PATHS_PER_PAGE)) {
      const paths = page.map(({ path }) => path).filter((path) => !found.has(path));
      yield await lookUpAll(source, paths, signal);
    }
  }

  #showsOneMore(): boolean {
    if (this.#unnamedToShow === 0) return false;
    this.#unnamedToShow -= 1;
    return true;
  }

  /** The folder that `srcFile` names may hold the job's destination. */
  #isFolderInPlaceOfFile(entry: Entry): boolean {
    return this.#settings.filters.srcFile !== undefined && entry.kind === 'directory' && this.#index.admits(entry);
  }

  /** Without `found`, the directory itself is missing. */
  *#missingIn(directory: RelativePath, found?: SpillMap<Entry['kind']>): Generator<RelativePath> {
    for (const { path, namedAs } of this.#index.pathsIn(directory)) {
      const kind = found?.get(path);
      const trimmed = withoutTrailingBlanks(path) as RelativePath;
      if (kind === undefined && (namedAs & NAMED_AS.required || (namedAs & NAMED_AS.padded && !found?.has(trimmed))))
        yield path;
      if (namedAs & NAMED_AS.ancestor && kind !== 'directory') yield* this.#missingIn(path);
    }
  }
}

function absentEntry(path: RelativePath): Entry {
  return { path, kind: 'file', sizeBytes: 0, mtimeUs: 0, lacksAttributes: true, isRequired: true };
}
