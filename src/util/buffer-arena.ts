import type { BufferPool } from './buffer-pool.ts';

/** Keeps copies of many small buffers in a few large ones from a pool. A buffer for each would cost more than the copy. */
export class BufferArena {
  readonly #pool: BufferPool;
  /** Each buffer that is in use, with the number of copies in it. */
  readonly #slabs = new Map<ArrayBufferLike, { buffer: Buffer; copyCount: number }>();
  #current: { buffer: Buffer; copyCount: number } | undefined;
  #usedBytes = 0;

  /** Each of the pool's buffers must have memory of its own. */
  constructor(pool: BufferPool) {
    this.#pool = pool;
  }

  copy(content: Buffer): Buffer {
    if (this.#current === undefined || this.#usedBytes + content.length > this.#current.buffer.length) {
      const buffer = this.#pool.acquire();
      if (content.length > buffer.length) {
        this.#pool.release(buffer);
        return Buffer.from(content);
      }
      this.#current = { buffer, copyCount: 0 };
      this.#slabs.set(buffer.buffer, this.#current);
      this.#usedBytes = 0;
    }
    const copy = this.#current.buffer.subarray(this.#usedBytes, this.#usedBytes + content.length);
    copy.set(content);
    this.#usedBytes += content.length;
    this.#current.copyCount += 1;
    return copy;
  }

  /** Call it once for each copy. The copy must not be used afterwards. */
  release(copy: Buffer): void {
    const slab = this.#slabs.get(copy.buffer);
    if (slab === undefined) return;
    slab.copyCount -= 1;
    if (slab.copyCount > 0) return;
    this.#slabs.delete(copy.buffer);
    this.#pool.release(slab.buffer);
    if (slab === this.#current) this.#current = undefined;
  }
}
