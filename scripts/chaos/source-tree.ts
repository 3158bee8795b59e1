import { directoriesAbove, versionOf, type Version } from './file-tree.ts';
import type { SeededRandom } from './seeded-random.ts';
import type { TrialStore } from './trial-store.ts';

const KIB = 1024;
const MIB = 1024 ** 2;
const NAMES = ['plain', 'a b', 'a,b', '%41', 'a#b', 'a+b', '"q"', '=x', '-y', '中文', '\u00e9', 'e\u0301'].map((name) =>
  Buffer.from(name).toString('latin1'),
);

/** A directory is not deleted if fewer files than this would be left. */
const MIN_FILES = 8;
const MIN_STAGED_FILES = 8;

export interface FileHistory {
  /** Every version that the source has had under this path, oldest first. */
  readonly versions: Version[];
  isDeleted: boolean;
}

/** A random tree of files in a source, with the history of each path. */
export class SourceTree {
  readonly histories = new Map<string, FileHistory>();
  sizeBytes = 0;
  readonly #random: SeededRandom;
  readonly #store: TrialStore;
  /** The present content of each file, by its path. */
  readonly #contents = new Map<string, Buffer>();
  /** Directories that may have no file, and so show in no path of `#contents`. */
  #emptyDirectories: string[] = [];
  #nameCount = 0;

  constructor(random: SeededRandom, store: TrialStore) {
    this.#random = random;
    this.#store = store;
  }

  async generate(): Promise<void> {
    const random = this.#random;
    const directories = [''];
    for (let count = random.below(8); count > 0; count -= 1)
      directories.push(`${this.#newPathIn(random.pick(directories))}/`);
    this.#emptyDirectories.push(`${random.pick(directories)}empty/`);
    await this.#store.put(this.#emptyDirectories[0]!, Buffer.alloc(0));
    for (let count = 10 + random.below(50); count > 0; count -= 1)
      await this.#put(this.#newPathIn(random.pick(directories)), this.#smallSize());
    for (let count = 0; count < 2; count += 1) await this.#addFlatDirectory();
    for (let count = 1 + random.below(2); count > 0; count -= 1)
      await this.#put(this.#newPathIn(random.pick(directories)), MIB + random.below(14 * MIB));
  }

  /**
   * Changes, shrinks or deletes up to three files. One is picked from the newest two files, so it is often a large file
   * that is being copied at that moment.
   */
  async mutate(mutation: 'change' | 'shrink' | 'vanish'): Promise<void> {
    const random = this.#random;
    const paths = [...this.#contents.keys()];
    for (const path of new Set([random.pick(paths), random.pick(paths), random.pick(paths.slice(-2))])) {
      const before = this.#contents.get(path)!;
      if (mutation === 'vanish') {
        if (this.#contents.size > MIN_FILES) await this.#remove(path);
      } else {
        const content = mutation === 'change' ? random.bytes(before.length) : before.subarray(0, before.length >> 1);
        this.#note(path, content);
        await this.#store.change(path, content);
      }
    }
  }

  /** Adds some small files, and one that takes a while to copy. */
  async add(): Promise<void> {
    if (this.#random.below(2) === 0) await this.#addFlatDirectory();
    const directory = `${this.#newPathIn(this.#pickDirectory() ?? '')}/`;
    for (let count = 0; count < 5; count += 1) await this.#put(this.#newPathIn(directory), this.#smallSize());
    await this.#put(this.#newPathIn(directory), MIB + this.#random.below(5 * MIB));
  }

  /** Moves a file or a directory to a new name, in any directory. */
  async rename(kind: 'file' | 'directory'): Promise<void> {
    const path = kind === 'file' ? this.#pickFile() : this.#pickDirectory();
    if (path === undefined) return;
    const parent = this.#random.pick(['', ...this.#directories.filter((each) => !each.startsWith(path))]);
    await this.#move(path, this.#newPathIn(parent) + (kind === 'file' ? '' : '/'));
  }

  /** Two files or two directories exchange their names. */
  async swap(kind: 'file' | 'directory'): Promise<void> {
    const [first, second] = [0, 1].map(() => (kind === 'file' ? this.#pickFile() : this.#pickDirectory()));
    if (first === undefined || second === undefined || first.startsWith(second) || second.startsWith(first)) return;
    const spare = this.#newPathIn('') + (kind === 'file' ? '' : '/');
    await this.#move(first, spare);
    await this.#move(second, first);
    await this.#move(spare, second);
  }

  /** With `isReplaced`, a file takes the directory's name. */
  async dropDirectory(isReplaced: boolean): Promise<void> {
    const path = this.#pickDirectory();
    if (path === undefined || this.#contents.size - this.#filesAt(path).length < MIN_FILES) return;
    await this.#remove(path);
    if (isReplaced) await this.#put(path.slice(0, -1), this.#smallSize());
  }

  async replaceFileWithDirectory(): Promise<void> {
    const path = this.#pickFile();
    await this.#remove(path);
    await this.#put(this.#newPathIn(`${path}/`), this.#smallSize());
  }

  /** Adds a directory at the top with enough small files, and nothing else, for ferry to use a staging directory. */
  async #addFlatDirectory(): Promise<void> {
    const directory = `${this.#newPathIn('')}/`;
    for (let count = MIN_STAGED_FILES + this.#random.below(5); count > 0; count -= 1)
      await this.#put(this.#newPathIn(directory), this.#smallSize());
  }

  get #directories(): string[] {
    return [...new Set([...this.#contents.keys(), ...this.#emptyDirectories].flatMap(directoriesAbove))];
  }

  #pickFile(): string {
    return this.#random.pick([...this.#contents.keys()]);
  }

  #pickDirectory(): string | undefined {
    return this.#directories.length === 0 ? undefined : this.#random.pick(this.#directories);
  }

  #newPathIn(directory: string): string {
    this.#nameCount += 1;
    return `${directory}${this.#random.pick(NAMES)}.${this.#nameCount}`;
  }

  #smallSize(): number {
    return this.#random.below(this.#random.pick([1, 100, 8 * KIB, 100 * KIB]));
  }

  /** Returns the file itself, or all files below a directory. */
  #filesAt(path: string): string[] {
    return path.endsWith('/') ? [...this.#contents.keys()].filter((each) => each.startsWith(path)) : [path];
  }

  async #put(path: string, sizeBytes: number): Promise<void> {
    const content = this.#random.bytes(sizeBytes);
    this.#note(path, content);
    this.sizeBytes += sizeBytes;
    await this.#store.put(path, content);
  }

  async #move(from: string, to: string): Promise<void> {
    const renamed = (path: string): string => (path.startsWith(from) ? to + path.slice(from.length) : path);
    for (const path of this.#filesAt(from)) {
      this.#note(renamed(path), this.#contents.get(path));
      this.#note(path, undefined);
    }
    if (from.endsWith('/')) this.#emptyDirectories = this.#emptyDirectories.map(renamed);
    await this.#store.rename(from, to);
  }

  async #remove(path: string): Promise<void> {
    for (const file of this.#filesAt(path)) this.#note(file, undefined);
    if (path.endsWith('/')) this.#emptyDirectories = this.#emptyDirectories.filter((each) => !each.startsWith(path));
    await this.#store.remove(path);
  }

  /** Records the content that a path is about to have, or with undefined that it is about to be gone. */
  #note(path: string, content: Buffer | undefined): void {
    const versions = this.histories.get(path)?.versions ?? [];
    this.histories.set(path, { versions, isDeleted: content === undefined });
    if (content === undefined) {
      this.#contents.delete(path);
    } else {
      this.#contents.set(path, content);
      versions.push(versionOf(content));
    }
  }
}
