import type { Entry } from '../model/entry.ts';
import { hasKind } from '../model/ferry-error.ts';
import type { RelativePath } from '../model/relative-path.ts';
import { PUSHED_REPORTS } from '../model/reserved-names.ts';
import type { ListingPage, Source } from '../stores/contract.ts';

/** Past this many in one directory, the source is asked about each further name. */
const REMEMBERED_NAMES = 100_000;

export type Listing = Pick<Source, 'capabilities' | 'check' | 'list' | 'isListed'>;

/** Lists each directory of the source, and then what only the destination has there, marked `extra`. A flat source has no directories to compare. */
export function auditListing(source: Source, copies: readonly Source[]): Listing {
  if (source.capabilities.isFlat) return source;
  async function* list(directory: RelativePath, _cursor: unknown, signal: AbortSignal): AsyncGenerator<ListingPage> {
    const seen = new Set<RelativePath>();
    const note = ({ path }: Entry): void => void (seen.size < REMEMBERED_NAMES && seen.add(path));
    const has = async (store: Source, entry: Entry): Promise<boolean> => {
      const found = await store
        .stat(entry.path, signal, entry)
        .catch((error: unknown) => (hasKind(error, 'conflict') ? undefined : Promise.reject(error)));
      return found !== undefined && (entry.kind !== 'directory' || found.kind === 'directory');
    };
    const self: Entry = { path: directory, kind: 'directory', sizeBytes: 0, mtimeUs: 0 };
    const holders: Source[] = [];
    for (const copy of copies) if (await has(copy, self)) holders.push(copy);

    // With no holder, listing it gives the error that belongs to it.
    if (holders.length === 0 || (await has(source, self))) {
      // A cursor could not say how far the destination's half has come.
      for await (const { entries } of source.list(directory, undefined, signal)) {
        entries.forEach(note);
        yield { entries, cursor: undefined };
      }
    }
    for (const [at, holder] of holders.entries()) {
      for await (const page of holder.list(directory, undefined, signal)) {
        const entries: Entry[] = [];
        for (const entry of page.entries) {
          if (seen.has(entry.path) || entry.path === PUSHED_REPORTS) continue;
          const others = seen.size < REMEMBERED_NAMES ? [] : [source, ...holders.slice(0, at)];
          if ((await Promise.all(others.map((other) => other.stat(entry.path, signal)))).some(Boolean)) continue;
          note(entry);
          entries.push({ ...entry, sizeBytes: 0, mark: 'extra' });
        }
        yield { entries, cursor: undefined };
      }
    }
  }

  return {
    capabilities: source.capabilities,
    list,
    async check(signal) {
      for (const store of [source, ...copies]) await store.check(signal);
    },
  };
}
