import { createCipheriv, createHash, type Cipher } from 'node:crypto';

/** A random generator that gives the same sequence for the same seed. */
export class SeededRandom {
  readonly #stream: Cipher;

  constructor(seed: string) {
    this.#stream = createCipheriv('aes-256-ctr', createHash('sha256').update(seed).digest(), Buffer.alloc(16));
  }

  bytes(count: number): Buffer {
    return this.#stream.update(Buffer.alloc(count));
  }

  /** Returns an integer that is at least 0 and less than `bound`. */
  below(bound: number): number {
    return this.bytes(6).readUIntBE(0, 6) % bound;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length)]!;
  }
}
