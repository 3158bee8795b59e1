import { versionOf, type FileHistory } from './checker.ts';
import type { SeededRandom } from './seeded-random.ts';
import type { TrialStore } from './trial-store.ts';

const KIB = 1024;
const MIB = 1024 ** 2;
const NAMES = ['plain', 'a b', 'a,b', '%41', 'a#b', 'a+b', '"q"', '=x', '-y', '中文', '\u00e9', 'e\u0301'].map((name) =>
  Buffer.from(name).toString('latin1'),
);

/** A random tree of files in a source, with every version that each file has had. */
export class SourceTree {
  readonly histories = new Map<string, FileHistory>();
  readonly emptyDirectories: string[] = [];
  sizeBytes = 0;
  readonly #random: SeededRandom;
  readonly #store: TrialStore;
  /** The content of each file that has not been changed or deleted, by its path. */
  readonly #unchangedContents = new Map<string, Buffer>();

  constructor(random: SeededRandom, store: TrialStore) {
    this.#random = random;
    this.#store = store;
  }

  async generate(): Promise<void> {
    const random = this.#random;
    const directories = [''];
    for (let count = random.below(8); count > 0; count -= 1)
      directories.push(`${random.pick(directories)}${random.pick(NAMES)}.d${count}/`);
    this.emptyDirectories.push(`${random.pick(directories)}empty/`);
    await this.#store.put(this.emptyDirectories[0]!, Buffer.alloc(0));
    const sizes = [
      ...Array.from({ length: 20 + random.below(60) }, () => random.below(random.pick([1, 100, 8 * KIB, 100 * KIB]))),
      ...Array.from({ length: 1 + random.below(2) }, () => MIB + random.below(14 * MIB)),
    ];
    for (const [index, size] of sizes.entries()) {
      const path = `${random.pick(directories)}${random.pick(NAMES)}.${index}`;
      const content = random.bytes(size);
      await this.#store.put(path, content);
      this.#unchangedContents.set(path, content);
      this.histories.set(path, { versions: [versionOf(content)], isDeleted: false });
      this.sizeBytes += size;
    }
  }

  /**
   * Changes, shrinks or deletes up to three files. One is picked from the last two files, so it is often a large file
   * that is being copied at that moment.
   */
  async mutate(mutation: 'change' | 'shrink' | 'vanish'): Promise<void> {
    const random = this.#random;
    const paths = [...this.#unchangedContents.keys()];
    for (const path of new Set([random.pick(paths), random.pick(paths), random.pick(paths.slice(-2))])) {
      const before = this.#unchangedContents.get(path)!;
      const history = this.histories.get(path)!;
      this.#unchangedContents.delete(path);
      if (mutation === 'vanish') {
        history.isDeleted = true;
        await this.#store.remove(path);
      } else {
        const content = mutation === 'change' ? random.bytes(before.length) : before.subarray(0, before.length >> 1);
        history.versions.push(versionOf(content));
        await this.#store.change(path, content);
      }
    }
  }
}
