// Reads many open files at once, with Linux's own asynchronous I/O. The kernel merges the direct reads of neighbouring blocks
// into one request, so a small file costs about a seventh of a read by itself.

import { koffi } from '../util/lazy-libraries.ts';
import { callSync, failedWith, requireSuccess } from './libc.ts';

export const MAX_READS = 256;

/** The C library has no functions for these system calls, and their numbers depend on the processor. */
const SYSTEM_CALLS = {
  x64: { setup: 206, getEvents: 208, submit: 209 },
  arm64: { setup: 0, getEvents: 4, submit: 2 },
}[process.arch as string];

/** The layouts of `struct iocb` and `struct io_event`. An operation of 0 is a read. */
const REQUEST = { bytes: 64, tag: 0, fd: 20, buffer: 24, length: 32 };
const EVENT = { bytes: 32, tag: 0, result: 16 };
const POINTER_BYTES = 8;

export interface FileRead {
  readonly fd: number;
  /** Where in the shared buffer the start of the file is to go. */
  readonly startBytes: number;
  readonly lengthBytes: number;
}

export class AsyncReads {
  static #shared: { reads: AsyncReads | undefined } | undefined;
  readonly #context: bigint;
  readonly #requests = Buffer.allocUnsafeSlow(MAX_READS * REQUEST.bytes).fill(0);
  readonly #pointers = Buffer.allocUnsafeSlow(MAX_READS * POINTER_BYTES);
  readonly #events = Buffer.allocUnsafeSlow(MAX_READS * EVENT.bytes);

  private constructor(context: bigint) {
    this.#context = context;
    const first = addressOf(this.#requests);
    for (let index = 0; index < MAX_READS; index += 1) {
      this.#pointers.writeBigUInt64LE(first + BigInt(index * REQUEST.bytes), index * POINTER_BYTES);
      this.#requests.writeUInt32LE(index, index * REQUEST.bytes + REQUEST.tag);
    }
  }

  /** Returns undefined if the kernel or a sandbox refuses. The kernel's context lasts as long as the process. */
  static ofThisThread(): AsyncReads | undefined {
    AsyncReads.#shared ??= { reads: AsyncReads.#create() };
    return AsyncReads.#shared.reads;
  }

  static #create(): AsyncReads | undefined {
    const context = Buffer.allocUnsafeSlow(POINTER_BYTES).fill(0);
    const result = SYSTEM_CALLS && callSync('syscall', SYSTEM_CALLS.setup, MAX_READS, addressOf(context), 0, 0, 0);
    return result === 0 ? new AsyncReads(context.readBigUInt64LE()) : undefined;
  }

  /**
   * Blocks the thread until all reads have ended. Returns the number of bytes of each, or its negated `errno`. It takes at most
   * `MAX_READS`.
   */
  readAll(reads: readonly FileRead[], into: Buffer): number[] {
    const { submit, getEvents } = SYSTEM_CALLS!;
    const base = addressOf(into);
    for (const [index, { fd, startBytes, lengthBytes }] of reads.entries()) {
      const at = index * REQUEST.bytes;
      this.#requests.writeUInt32LE(fd, at + REQUEST.fd);
      this.#requests.writeBigUInt64LE(base + BigInt(startBytes), at + REQUEST.buffer);
      this.#requests.writeUInt32LE(lengthBytes, at + REQUEST.length);
    }

    const results: number[] = [];
    let runningCount = 0;
    let next = 0;
    while (next < reads.length) {
      const pointers = addressOf(this.#pointers) + BigInt(next * POINTER_BYTES);
      const submitted = callSync('syscall', submit, this.#context, reads.length - next, pointers, 0, 0);
      if (submitted < 0) results[next] = submitted;
      else runningCount += submitted;
      next += Math.max(1, submitted);
    }
    while (runningCount > 0) {
      const count = callSync(
        'syscall',
        getEvents,
        this.#context,
        runningCount,
        runningCount,
        addressOf(this.#events),
        0,
      );
      if (failedWith(count, 'EINTR')) continue;
      runningCount -= requireSuccess(count);
      for (let at = 0; at < count * EVENT.bytes; at += EVENT.bytes)
        results[this.#events.readUInt32LE(at + EVENT.tag)] = this.#events.readInt32LE(at + EVENT.result);
    }
    return results;
  }
}

function addressOf(buffer: Buffer): bigint {
  return koffi().address(buffer);
}
