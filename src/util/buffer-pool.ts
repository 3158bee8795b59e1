/** Buffers that are used again, since making one for each file costs more than copying a small one. */
export class BufferPool {
  readonly #make: () => Buffer;
  readonly #free: Buffer[] = [];

  constructor(make: () => Buffer) {
    this.#make = make;
  }

  take(): Buffer {
    return this.#free.pop() ?? this.#make();
  }

  give(buffer: Buffer): void {
    this.#free.push(buffer);
  }
}
