import { FerryError } from '../../model/ferry-error.ts';
import { nameOf, parentOf, textOf, type Prefix, type RelativePath } from '../../model/relative-path.ts';

const REMEMBERED_NAMES = 200_000;
const TWIN = 'the destination ignores letter case or Unicode form, and holds this name in another spelling';

/** The same for any two names that some destination takes for one. */
export function foldedName(path: RelativePath): string {
  return textOf(path).normalize('NFD').toUpperCase().toLowerCase();
}

/** For a probe: other spellings of a name that holds lower-case letters and an `é`. */
export function otherSpellings(name: string): string[] {
  return [name.toUpperCase(), name.normalize('NFD')].filter((spelling) => spelling !== name);
}

/**
 * Guards a destination that takes `a` and `A`, or two Unicode forms of `é`, for one name. Without it, two files of the
 * source would both be counted as transferred, and one of them be lost.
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

  /** For a path that the destination says exists: throws unless it does so with exactly this spelling. */
  async refuseTwin(path: RelativePath): Promise<void> {
    const [directory, name] = [parentOf(path), nameOf(path)];
    const remembered = this.#listings.get(directory);
    if (await hasName(remembered, name)) return;
    // Another lane may have listed it again meanwhile.
    if (this.#listings.get(directory) !== remembered && (await hasName(this.#listings.get(directory), name))) return;
    if ((await this.#list(directory)).has(name)) return;
    throw new FerryError('conflict', TWIN, { operation: 'write', path: this.#prefix.resolve(path) });
  }

  /** Spares a later listing. */
  noteMade(path: RelativePath): void {
    this.#listings.get(parentOf(path))?.then(
      (names) => names.add(nameOf(path)),
      () => {},
    );
  }

  #list(directory: RelativePath): Promise<Set<string>> {
    if (this.#nameCount > REMEMBERED_NAMES) {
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
