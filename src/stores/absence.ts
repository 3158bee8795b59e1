// One failed `open` does not show that a file is gone: a mount may be lost, or a server may mangle the name. Only a
// complete listing of its directory does, on the same volume as before.

import type { Entry } from '../model/entry.ts';
import { FerryError, hasKind, isStoreWide } from '../model/ferry-error.ts';
import { parentOf, ROOT, withAncestors, type RelativePath } from '../model/relative-path.ts';
import type { Source } from './contract.ts';

export type Lister = Pick<Source, 'check' | 'list' | 'isListed'>;

interface Listing {
  /** Counts the listings of its directory, from 1. */
  readonly number: number;
  /** The candidates that it shows. Undefined if the directory could not be listed, and is not gone either. */
  readonly shown: Promise<ReadonlyMap<RelativePath, Entry> | undefined>;
}

/** Proves that entries which could not be opened are gone. Entries of one directory share listings. */
export class AbsenceProver {
  readonly #source: Lister;
  readonly #entries: readonly Pick<Entry, 'path'>[];
  readonly #listings = new Map<RelativePath, Listing>();
  #candidates: ReadonlySet<RelativePath> | undefined;

  /** It can be asked about `entries` alone, and remembers no other name of a listing. */
  constructor(source: Lister, entries: readonly Pick<Entry, 'path'>[]) {
    this.#source = source;
    this.#entries = entries;
  }

  /** False also if the source cannot say. */
  async isGone(entry: Entry, signal: AbortSignal): Promise<boolean> {
    if (entry.path === ROOT) return false;
    const isGone = await (this.#source.isListed === undefined
      ? this.#isUnlisted(entry.path, signal)
      : this.#source.isListed(entry, signal).then((isListed) => !isListed, unproven));
    if (isGone) await this.#source.check(signal);
    return isGone === true;
  }

  async #isUnlisted(path: RelativePath, signal: AbortSignal): Promise<boolean> {
    if (path === ROOT) return false;
    const directory = parentOf(path);
    const earlier = this.#listings.get(directory);
    if (earlier !== undefined) {
      const shown = await earlier.shown;
      if (shown?.has(path) === false) return true;
      // Listing a large directory again for each name that the file system shows and cannot open would take hours.
      if (earlier.number > 1 && shown?.get(path)?.lacksAttributes) return false;
    }
    // One that began after this call is fresh enough.
    let listing = this.#listings.get(directory);
    if (listing === undefined || listing === earlier) {
      listing = { number: (earlier?.number ?? 0) + 1, shown: this.#list(directory, signal) };
      this.#listings.set(directory, listing);
    }
    return (await listing.shown)?.has(path) === false;
  }

  async #list(directory: RelativePath, signal: AbortSignal): Listing['shown'] {
    const candidates = (this.#candidates ??= new Set(withAncestors(this.#entries.map(({ path }) => path))));
    const shown = new Map<RelativePath, Entry>();
    try {
      for await (const { entries } of this.#source.list(directory, undefined, signal))
        for (const entry of entries) if (candidates.has(entry.path)) shown.set(entry.path, entry);
      return shown;
    } catch (error) {
      if (!hasKind(error, 'not-found')) return unproven(error);
      return (await this.#isUnlisted(directory, signal)) ? new Map() : undefined;
    }
  }
}

/** What a file fails with that cannot be opened, and is not proven gone. */
export function absenceNotProvenError(error: FerryError): FerryError {
  const { operation, path } = error;
  const detail = `${error.detail}, yet no listing of the source shows that it is gone`;
  return new FerryError('not-found', detail, { operation, path, side: 'source', retryable: true, cause: error });
}

function unproven(error: unknown): undefined {
  if (!(error instanceof FerryError) || isStoreWide(error)) throw error;
  return undefined;
}
