import { fileTreeOf, versionOf } from './file-tree.ts';
import type { Testbed } from './testbed.ts';
import type { CopySnapshot } from './verdict-checker.ts';

const TEMPORARY = /(^|\/)\.ferry-[^/]*\.tmp$/;

/** Remembers every copy that it has seen at the destination. It also damages copies, and remembers which. */
export class CopyHistory {
  readonly #testbed: Testbed;
  readonly #seen = new Map<string, string>();
  readonly #destroyed = new Set<string>();

  constructor(testbed: Testbed) {
    this.#testbed = testbed;
  }

  async look(): Promise<CopySnapshot> {
    const destination = fileTreeOf(await this.#read());
    return { seen: this.#seen, destroyed: this.#destroyed, histories: this.#testbed.tree.histories, destination };
  }

  /** Deletes or halves up to three copies. With `mustBeKept`, ferry may not replace what is left without trashing it. */
  async damageCopies(damage: 'delete' | 'cut', mustBeKept: boolean): Promise<void> {
    const { random } = this.#testbed;
    const copies = [...(await this.#read())].filter(([path]) => isCopy(path));
    for (const [path, content] of new Set(copies.length === 0 ? [] : [0, 1, 2].map(() => random.pick(copies)))) {
      // A running job may have replaced the copy since it was read.
      for (const { hash } of [versionOf(content), ...(mustBeKept ? [] : this.#versionsAt(path))])
        this.#destroyed.add(hash);
      const rest = await this.#damage(damage, path, content);
      if (rest !== undefined && mustBeKept) this.#seen.set(versionOf(rest).hash, path);
    }
  }

  async damageTemporaries(damage: 'delete' | 'cut'): Promise<void> {
    for (const [path, content] of await this.#read())
      if (TEMPORARY.test(path)) await this.#damage(damage, path, content);
  }

  /** Returns what is left of the file. */
  async #damage(damage: 'delete' | 'cut', path: string, content: Buffer): Promise<Buffer | undefined> {
    const { store } = this.#testbed.destination;
    const rest = damage === 'cut' && content.length > 0 ? content.subarray(0, content.length >> 1) : undefined;
    await (rest === undefined ? store.remove(path) : store.change(path, rest));
    return rest;
  }

  async #read(): Promise<Map<string, Buffer>> {
    const contents = await this.#testbed.destination.store.read();
    for (const [path, content] of contents) {
      const { hash } = versionOf(content);
      if (this.#versionsAt(path).some((version) => version.hash === hash)) this.#seen.set(hash, path);
    }
    return contents;
  }

  #versionsAt(path: string): readonly { hash: string }[] {
    return this.#testbed.tree.histories.get(path)?.versions ?? [];
  }
}

function isCopy(path: string): boolean {
  return !path.endsWith('/') && !path.startsWith('.ferry/') && !TEMPORARY.test(path);
}
