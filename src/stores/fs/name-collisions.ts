import { FerryError } from '../../model/ferry-error.ts';
import { nameOf, parentOf, pathFrom, textOf, type Prefix, type RelativePath } from '../../model/relative-path.ts';

const MAX_CACHED_NAMES = 200_000;
const COLLISION = 'the destination ignores letter case or Unicode form, and holds this name in another spelling';

/** Returns the same path for any two spellings that some destination takes for one. */
export function foldedName(path: RelativePath): RelativePath {
  return pathFrom(textOf(path).normalize('NFD').toUpperCase().toLowerCase());
}

/** Returns the name in upper case and in decomposed Unicode form, where those differ from it. */
export function otherSpellings(name: string): string[] {
  return [name.toUpperCase(), name.normalize('NFD')].filter((spelling) => spelling !== name);
}

/**
 * Guards a destination that takes `a` and `A`, or two Unicode forms of `é`, for one name. Without the guard, two files
 * of the source would both be counted as transferred, and one of them would be lost.
 */
export class NameCollisionGuard {
  readonly #prefix: Prefix;
  readonly #listNames: (directory: RelativePath) => Promise<Iterable<string>>;
  readonly #listings = new Map<RelativePath, Promise<Set<string>>>();
  #nameCount = 0;

  constructor(prefix: Prefix, listNames: (directory: RelativePath) => Promise<Iterable<string>>) {
    this.#prefix = prefix;
    this.#listNames = listNames;
  }

  /** For a path that the destination says exists. Throws unless a listing shows it with exactly this spelling. */
  async requireExactSpelling(path: RelativePath): Promise<void> {
    const directory = parentOf(path);
    const name = nameOf(path);
    const cached = this.#listings.get(directory);
    if (await hasName(cached, name)) return;
    // Another task may have listed the directory again meanwhile.
    const latest = this.#listings.get(directory);
    if (latest !== cached && (await hasName(latest, name))) return;
    if ((await this.#list(directory)).has(name)) return;
    throw new FerryError('conflict', COLLISION, { operation: 'write', path: this.#prefix.resolve(path) });
  }

  /** Adds a new name to the cached listing, so that the directory need not be listed again for it. */
  noteCreated(path: RelativePath): void {
    this.#listings.get(parentOf(path))?.then(
      (names) => names.add(nameOf(path)),
      () => {},
    );
  }

  #list(directory: RelativePath): Promise<Set<string>> {
    if (this.#nameCount > MAX_CACHED_NAMES) {
      this.#listings.clear();
      this.#nameCount = 0;
    }
    const listing = this.#listNames(directory).then((listed) => {
      const names = new Set(listed);
      this.#nameCount += names.size;
      return names;
    });
    this.#listings.set(directory, listing);
    return listing;
  }
}

async function hasName(listing: Promise<Set<string>> | undefined, name: string): Promise<boolean> {
  return (await listing?.catch(() => undefined))?.has(name) === true;
}
