import { connect, type Socket } from 'node:net';
import type { Address } from '../../../model/location.ts';
import { KIB } from '../../../model/units.ts';
import { CONNECT_TIMEOUT_MS, networkCause, NO_RESPONSE, RESPONSE_TIMEOUT_MS } from '../../net/errors.ts';

const INBOX_BYTES = 512 * KIB;

/** The connection failed, which says nothing about the data behind it. */
export class WireError extends Error {}

/**
 * A TCP connection that is read in exact amounts. It reads into one buffer, and only while someone waits, so time
 * spent in ferry's own throttle is never taken for the server's silence.
 */
export class Wire {
  readonly #socket: Socket;
  readonly #inbox = Buffer.allocUnsafeSlow(INBOX_BYTES);
  readonly #connectTimer: NodeJS.Timeout;
  readonly #silenceTimer: NodeJS.Timeout;
  #start = 0;
  #end = 0;
  #joined = Buffer.alloc(0);
  #waiter: { resolve(): void; reject(error: Error): void } | undefined;
  #failure: Error | undefined;

  constructor({ host, port }: Address) {
    const onread = { buffer: this.#inbox, callback: (bytes: number) => this.#onData(bytes) };
    this.#socket = connect({ host, port, noDelay: true, onread });
    this.#connectTimer = setTimeout(() => this.close(new WireError('the connection timed out')), CONNECT_TIMEOUT_MS);
    this.#silenceTimer = setTimeout(() => {
      if (this.#waiter !== undefined) this.close(new WireError(NO_RESPONSE));
    }, RESPONSE_TIMEOUT_MS).unref();
    this.#socket.on('connect', () => clearTimeout(this.#connectTimer));
    this.#socket.on('error', (error) => this.close(new WireError(networkCause(error))));
    this.#socket.on('close', () => this.close(new WireError('the connection was closed')));
  }

  write(parts: readonly Uint8Array[]): void {
    this.#socket.write(Buffer.concat(parts));
  }

  /** The next `length` bytes, which are valid until the next call. */
  async exact(length: number): Promise<Buffer> {
    if (this.#start === this.#end && length > 0) await this.#more();
    if (this.#end - this.#start >= length) return this.#inbox.subarray(this.#start, (this.#start += length));

    if (this.#joined.length < length) this.#joined = Buffer.allocUnsafeSlow(length);
    for (let filled = 0; filled < length;) {
      if (this.#start === this.#end) await this.#more();
      const copied = this.#inbox.copy(
        this.#joined,
        filled,
        this.#start,
        Math.min(this.#end, this.#start + length - filled),
      );
      this.#start += copied;
      filled += copied;
    }
    return this.#joined.subarray(0, length);
  }

  /** Whoever waits, now or later, gets `reason`. */
  close(reason: Error = new WireError('the connection was closed')): void {
    this.#failure ??= reason;
    clearTimeout(this.#connectTimer);
    clearTimeout(this.#silenceTimer);
    this.#socket.destroy();
    this.#waiter?.reject(this.#failure);
    this.#waiter = undefined;
  }

  #more(): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#failure !== undefined) throw this.#failure;
      this.#waiter = { resolve, reject };
      this.#silenceTimer.refresh();
      this.#socket.resume();
    });
  }

  #onData(bytes: number): boolean {
    this.#start = 0;
    this.#end = bytes;
    this.#waiter?.resolve();
    this.#waiter = undefined;
    // Pauses the socket, which would otherwise overwrite what has not been taken yet.
    return false;
  }
}
