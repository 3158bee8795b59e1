// Proves that a file is gone from the source. One failed `open` is no proof: a mount may be lost, or a server may
// garble the name. The only proof is a complete listing of the file's directory, on the same volume as before.

import type { Entry, PathAndKind } from '../model/entry.ts';
import { FerryError, hasKind, isStoreWide } from '../model/ferry-error.ts';
import type { JobSettings } from '../model/job.ts';
import { parentOf, Prefix, ROOT, withAncestors, type RelativePath } from '../model/relative-path.ts';
import type { Source } from './contract/source.ts';

export type Lister = Pick<Source, 'check' | 'list' | 'isListed'>;

interface Listing {
  /** How often the directory has been listed, including this time. */
  readonly count: number;
  /** The candidates that the listing shows. It is undefined if the directory could not be listed, and is not gone. */
  readonly shown: Promise<ReadonlyMap<RelativePath, Entry> | undefined>;
}

/** Entries of one directory share its listings. */
export class AbsenceProver {
  readonly #source: Lister;
  readonly #entries: readonly Pick<Entry, 'path'>[];
  readonly #listings = new Map<RelativePath, Listing>();
  readonly #allowsOtherKind: boolean;
  #candidates: ReadonlySet<RelativePath> | undefined;

  /**
   * It can be asked only about `entries`. To keep memory flat, it remembers no other name of a listing. With
   * `allowsOtherKind`, a file is gone also if a directory has its name, and the reverse.
   */
  constructor(source: Lister, entries: readonly Pick<Entry, 'path'>[], { allowsOtherKind = false } = {}) {
    this.#allowsOtherKind = allowsOtherKind;
    this.#source = source;
    this.#entries = entries;
  }

  /** Returns false also if the source cannot say. */
  async isGone(entry: Entry, signal: AbortSignal): Promise<boolean> {
    if (entry.path === ROOT) return false;
    const isGone = await (this.#source.isListed === undefined
      ? this.#isUnlisted(entry, signal)
      : this.#source.isListed(entry, signal).then((isListed) => !isListed, rethrowIfOutage));
    if (isGone) await this.#source.check(signal);
    return isGone === true;
  }

  async #isUnlisted({ path, kind }: PathAndKind, signal: AbortSignal): Promise<boolean> {
    if (path === ROOT) return false;
    const lacksIt = (shown: Awaited<Listing['shown']>): boolean => {
      const listed = shown?.get(path);
      if (listed === undefined) return shown !== undefined;
      return (
        this.#allowsOtherKind && !listed.lacksAttributes && (listed.kind === 'directory') !== (kind === 'directory')
      );
    };
    const directory = parentOf(path);
    const earlier = this.#listings.get(directory);
    if (earlier !== undefined) {
      const shown = await earlier.shown;
      if (lacksIt(shown)) return true;
      // Listing a large directory again for each name that the file system shows and cannot open would take hours.
      if (earlier.count > 1 && shown?.get(path)?.lacksAttributes) return false;
    }
    // A listing that another entry started after this call is fresh enough to share.
    let listing = this.#listings.get(directory);
    if (listing === undefined || listing === earlier) {
      listing = { count: (earlier?.count ?? 0) + 1, shown: this.#list(directory, signal) };
      this.#listings.set(directory, listing);
    }
    return lacksIt(await listing.shown);
  }

  async #list(directory: RelativePath, signal: AbortSignal): Listing['shown'] {
    this.#candidates ??= new Set(withAncestors(this.#entries.map(({ path }) => path)));
    const shown = new Map<RelativePath, Entry>();
    try {
      for await (const { entries } of this.#source.list(directory, undefined, signal)) {
        for (const entry of entries) if (this.#candidates.has(entry.path)) shown.set(entry.path, entry);
      }
      return shown;
    } catch (error) {
      const mayBeGone = hasKind(error, 'not-found') || (this.#allowsOtherKind && hasKind(error, 'conflict'));
      if (!mayBeGone) return rethrowIfOutage(error);
      return (await this.#isUnlisted({ path: directory, kind: 'directory' }, signal)) ? new Map() : undefined;
    }
  }
}

/** The error for a file whose `stat` found nothing. The engine then looks for proof that it is gone. */
export function missingAtSourceError(): FerryError {
  return new FerryError('not-found', 'the source has no such file', { side: 'source' });
}

/** The error for an entry with `isRequired`. */
export function namedButAbsentError(settings: JobSettings, { path }: Entry): FerryError {
  const key = settings.filters.filesFrom === undefined ? 'srcFile' : 'filesFrom';
  const context = { operation: 'copy', path: new Prefix(settings.source.prefix).resolve(path) };
  return new FerryError('absent', `${key} names it, but the source has no such file`, context);
}

/** The error for a file that cannot be opened, and that is not proven to be gone. */
export function absenceNotProvenError(error: FerryError): FerryError {
  const { operation, path } = error;
  const detail = `${error.detail}, yet no listing of the source shows that it is gone`;
  return new FerryError('not-found', detail, { operation, path, side: 'source', retryable: true, cause: error });
}

/** An error of one listing only means that there is no proof. An outage or a bug must stop the work. */
function rethrowIfOutage(error: unknown): undefined {
  if (!(error instanceof FerryError) || isStoreWide(error)) throw error;
  return undefined;
}
