import { setTimeout as sleep } from 'node:timers/promises';
import {
  copiesIn,
  fileTreeOf,
  isLooseCopy,
  isPack,
  isTemporary,
  packOf,
  versionOf,
  type FileTree,
} from './file-tree.ts';
import type { Testbed } from './testbed.ts';
import type { CopySnapshot } from './verdict-checker.ts';

/** A file server shows times in whole seconds, so an earlier change could leave a new pack with the time that it had. */
const TIME_STEP_MS = 1000;

/** Remembers every copy that it has seen at the destination. It also damages copies, and remembers which. */
export class CopyHistory {
  readonly #testbed: Testbed;
  readonly #seen = new Map<string, string>();
  readonly #destroyed = new Set<string>();

  constructor(testbed: Testbed) {
    this.#testbed = testbed;
  }

  async look(): Promise<CopySnapshot> {
    const destination = (await this.#read()).tree;
    return { seen: this.#seen, destroyed: this.#destroyed, histories: this.#testbed.tree.histories, destination };
  }

  /** Deletes or halves up to three loose copies. With `mustBeKept`, ferry may not replace what is left without trashing it. */
  async damageCopies(damage: 'delete' | 'cut', mustBeKept: boolean): Promise<void> {
    const { random } = this.#testbed;
    const copies = [...(await this.#read()).contents].filter(([path]) => isLooseCopy(path));
    for (const [path, content] of new Set(copies.length === 0 ? [] : [0, 1, 2].map(() => random.pick(copies)))) {
      // A running job may have replaced the copy since it was read.
      for (const { hash } of [versionOf(content), ...(mustBeKept ? [] : this.#versionsAt(path))])
        this.#destroyed.add(hash);
      const rest = await this.#damage(damage, path, content);
      if (rest !== undefined && mustBeKept) this.#seen.set(versionOf(rest).hash, path);
    }
  }

  /** Damages up to two packs. Whatever tar can still read of them must not be lost. */
  async damagePacks(damage: 'delete' | 'cut' | 'flip'): Promise<void> {
    const { random, destination } = this.#testbed;
    const packs = [...(await this.#read()).contents].filter(([path]) => isPack(path));
    if (damage === 'flip') await sleep(TIME_STEP_MS);
    for (const [path, content] of new Set(packs.length === 0 ? [] : [0, 1].map(() => random.pick(packs)))) {
      const offset = random.below(content.length || 1);
      const rest = Buffer.from(content.subarray(0, { delete: 0, cut: offset, flip: content.length }[damage]));
      if (damage === 'flip') rest[offset]! ^= 1;
      const readable = packOf(rest).members;
      for (const [name, { hash }] of packOf(content).members)
        if (readable.get(name)?.hash !== hash) this.#destroyed.add(hash);
      await (damage === 'delete' ? destination.store.remove(path) : destination.store.change(path, rest));
    }
  }

  /** A staging directory loses its files, and stays. */
  async damageTemporaries(damage: 'delete' | 'cut'): Promise<void> {
    for (const [path, content] of await this.#testbed.destination.store.read())
      if (isTemporary(path) && !path.endsWith('/')) await this.#damage(damage, path, content);
  }

  /** Returns what is left of the file. */
  async #damage(damage: 'delete' | 'cut', path: string, content: Buffer): Promise<Buffer | undefined> {
    const { store } = this.#testbed.destination;
    const rest = damage === 'cut' && content.length > 0 ? content.subarray(0, content.length >> 1) : undefined;
    await (rest === undefined ? store.remove(path) : store.change(path, rest));
    return rest;
  }

  async #read(): Promise<{ contents: Map<string, Buffer>; tree: FileTree }> {
    const contents = await this.#testbed.destination.store.read();
    const tree = fileTreeOf(contents);
    for (const [path, { hash }] of copiesIn(tree))
      if (this.#versionsAt(path).some((version) => version.hash === hash)) this.#seen.set(hash, path);
    return { contents, tree };
  }

  #versionsAt(path: string): readonly { hash: string }[] {
    return this.#testbed.tree.histories.get(path)?.versions ?? [];
  }
}
