// Reads sockets into large buffers that are used again. By itself, Node allocates a buffer for each 64 KiB that it
// reads, and at the speed of a fast network that costs more CPU time than the bytes do.

import type { OnReadOpts, Socket } from 'node:net';
import { KIB } from '../../model/units.ts';
import { BufferPool } from '../../util/buffer-pool.ts';

const BUFFER_BYTES = 256 * KIB;
/** A shorter read is copied out of its buffer, so that a few bytes do not hold a whole one. */
const MIN_LENT_BYTES = 64 * KIB;

interface Loan {
  readonly buffer: Buffer;
  unreturnedBytes: number;
}

const buffers = new BufferPool(() => Buffer.allocUnsafeSlow(BUFFER_BYTES));
const loans = new WeakMap<ArrayBufferLike, Loan>();

/** Returns the `onread` option for one socket, which is then read like any other stream. */
export function readIntoReusedBuffers(socketOf: () => Socket): OnReadOpts {
  return {
    buffer: () => buffers.acquire(),
    callback: (bytes, buffer) => socketOf().push(chunkOf(buffer as Buffer, bytes)),
  };
}

/**
 * Declares that nothing refers to these bytes from a socket any more. A buffer is used again once all of its bytes have
 * been returned. Any other is left to the garbage collector, so it is always safe not to call this.
 */
export function returnChunk(chunk: Buffer): void {
  const loan = loans.get(chunk.buffer);
  if (loan === undefined) return;
  loan.unreturnedBytes -= chunk.length;
  if (loan.unreturnedBytes === 0) buffers.release(loan.buffer);
}

function chunkOf(buffer: Buffer, bytes: number): Buffer {
  const received = buffer.subarray(0, bytes);
  if (bytes >= MIN_LENT_BYTES) {
    loans.set(buffer.buffer, { buffer, unreturnedBytes: bytes });
    return received;
  }
  const copy = Buffer.from(received);
  buffers.release(buffer);
  return copy;
}
