/** Reuses buffers, because allocating one for each file costs more than copying a small file. */
export class BufferPool {
  readonly #allocate: () => Buffer;
  readonly #free: Buffer[] = [];

  constructor(allocate: () => Buffer) {
    this.#allocate = allocate;
  }

  acquire(): Buffer {
    return this.#free.pop() ?? this.#allocate();
  }

  release(buffer: Buffer): void {
    this.#free.push(buffer);
  }
}
