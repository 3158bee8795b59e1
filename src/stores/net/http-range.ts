import type { RangeReader } from '../contract/source.ts';
import { TransientError, storeError, type Operation } from './errors.ts';
import type { Reply } from './http-reply.ts';
import { returnChunk } from './receive-buffers.ts';

/** A reply's body, with the offset in the file of its next byte. */
export interface PositionedBody {
  readonly reply: Reply;
  positionBytes: number;
}

export function rangeHeader(offsetBytes: number, lengthBytes: number): string {
  return `bytes=${offsetBytes}-${offsetBytes + lengthBytes - 1}`;
}

/** Returns the size of the whole file, from a reply that holds all or part of it. */
export function totalBytesOf(reply: Reply): number | undefined {
  if (reply.status === 200) return reply.lengthBytes;
  const total = /\/(\d+)$/.exec(reply.headers['content-range'] ?? '')?.[1];
  return total === undefined ? undefined : Number(total);
}

/** Finds the offset at which a reply's body starts. A server that ignores `Range` sends the file from its start. */
export function bodyOf(reply: Reply): PositionedBody {
  const start = reply.status === 206 ? /^bytes (\d+)-/.exec(reply.headers['content-range'] ?? '')?.[1] : 0;
  return { reply, positionBytes: Number(start ?? Infinity) };
}

/** Reads a range from a body that starts at or before it. The first read calls `open` to get the body. */
export class HttpRange implements RangeReader {
  readonly #open: () => Promise<PositionedBody> | PositionedBody;
  readonly #release: (body: PositionedBody) => void;
  readonly #operation: Operation;
  readonly #signal: AbortSignal;
  #positionBytes: number;
  #body: PositionedBody | undefined;

  constructor(
    offsetBytes: number,
    open: () => Promise<PositionedBody> | PositionedBody,
    operation: Operation,
    signal: AbortSignal,
    release = ({ reply }: PositionedBody): void => reply.close(),
  ) {
    this.#positionBytes = offsetBytes;
    this.#open = open;
    this.#release = release;
    this.#operation = operation;
    this.#signal = signal;
  }

  async read(into: Buffer): Promise<void> {
    this.#signal.throwIfAborted();
    this.#body ??= await this.#open();
    const body = this.#body;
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
      returnChunk(chunk);
    }
    this.#positionBytes = endBytes;
  }

  close(): void {
    if (this.#body !== undefined) this.#release(this.#body);
  }
}
