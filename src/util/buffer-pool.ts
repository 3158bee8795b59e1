/** Reuses buffers, because allocating one for each file costs more than copying a small file. */
export class BufferPool {
  readonly #allocate: () => Buffer;
  readonly #free: Buffer[] = [];

  constructor(allocate: () => Buffer) {
    this.#allocate = allocate;
  }

  take(): Buffer {
    return this.#free.pop() ?? this.#allocate();
  }

  give(buffer: Buffer): void {
    this.#free.push(buffer);
  }
}
