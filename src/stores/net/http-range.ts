import type { RangeReader } from '../contract.ts';
import { TransientError, storeError, type Operation } from './errors.ts';
import type { Reply } from './http-reply.ts';

/** A reply's body, and where in the file it stands. */
export interface Body {
  readonly reply: Reply;
  positionBytes: number;
}

export function rangeHeader(offsetBytes: number, lengthBytes: number): string {
  return `bytes=${offsetBytes}-${offsetBytes + lengthBytes - 1}`;
}

/** The size of the whole file, as a reply of any part of it gives it. */
export function totalBytesOf(reply: Reply): number | undefined {
  if (reply.status === 200) return reply.lengthBytes;
  const total = /\/(\d+)$/.exec(reply.headers['content-range'] ?? '')?.[1];
  return total === undefined ? undefined : Number(total);
}

/** A server may ignore `Range`, and then sends all from the start. */
export function bodyOf(reply: Reply): Body {
  const start = reply.status === 206 ? /^bytes (\d+)-/.exec(reply.headers['content-range'] ?? '')?.[1] : 0;
  return { reply, positionBytes: Number(start ?? Infinity) };
}

/** Reads a range from a body that begins at or before it, which is asked for with the first read. */
export class HttpRange implements RangeReader {
  readonly #open: () => Promise<Body> | Body;
  readonly #release: (body: Body) => void;
  readonly #operation: Operation;
  readonly #signal: AbortSignal;
  #positionBytes: number;
  #body: Body | undefined;

  constructor(
    offsetBytes: number,
    open: () => Promise<Body> | Body,
    operation: Operation,
    signal: AbortSignal,
    release = ({ reply }: Body): void => reply.close(),
  ) {
    this.#positionBytes = offsetBytes;
    this.#open = open;
    this.#release = release;
    this.#operation = operation;
    this.#signal = signal;
  }

  async read(into: Buffer): Promise<void> {
    this.#signal.throwIfAborted();
    const body = (this.#body ??= await this.#open());
    if (body.positionBytes > this.#positionBytes)
      throw storeError('io', 'the server sent another range than was asked for', this.#operation);
    const endBytes = this.#positionBytes + into.length;
    while (body.positionBytes < endBytes) {
      const isBefore = body.positionBytes < this.#positionBytes;
      const chunk = await body.reply.next((isBefore ? this.#positionBytes : endBytes) - body.positionBytes);
      if (chunk === undefined)
        throw new TransientError('broken', `the content ended after ${body.positionBytes} bytes`, this.#operation);
      if (!isBefore) chunk.copy(into, body.positionBytes - this.#positionBytes);
      body.positionBytes += chunk.length;
    }
    this.#positionBytes = endBytes;
  }

  close(): void {
    if (this.#body !== undefined) this.#release(this.#body);
  }
}
