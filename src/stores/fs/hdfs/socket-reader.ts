import { connect, type Socket } from 'node:net';
import type { Address } from '../../../model/location.ts';
import { KIB } from '../../../model/units.ts';
import { CONNECT_TIMEOUT_MS, networkCause, NO_RESPONSE, RESPONSE_TIMEOUT_MS } from '../../net/errors.ts';

const READ_BUFFER_BYTES = 512 * KIB;

/** The connection failed. That says nothing about the data on the server. */
export class ConnectionError extends Error {}

/**
 * A TCP connection that is read in exact amounts, through one reused buffer. It reads only while a caller waits, so
 * time spent in ferry's rate limiter never counts towards the server's timeout.
 */
export class SocketReader {
  readonly #socket: Socket;
  readonly #readBuffer = Buffer.allocUnsafeSlow(READ_BUFFER_BYTES);
  readonly #connectTimer: NodeJS.Timeout;
  readonly #responseTimer: NodeJS.Timeout;
  /** The unread bytes in the read buffer lie from `#start` to `#end`. */
  #start = 0;
  #end = 0;
  /** Holds a result that spans several reads from the socket. */
  #joinBuffer = Buffer.alloc(0);
  #waiter: { resolve(): void; reject(error: Error): void } | undefined;
  #failure: Error | undefined;

  constructor({ host, port }: Address) {
    const onread = { buffer: this.#readBuffer, callback: (bytes: number) => this.#onData(bytes) };
    this.#socket = connect({ host, port, noDelay: true, onread });
    this.#connectTimer = setTimeout(
      () => this.close(new ConnectionError('the connection timed out')),
      CONNECT_TIMEOUT_MS,
    );
    this.#responseTimer = setTimeout(() => {
      if (this.#waiter !== undefined) this.close(new ConnectionError(NO_RESPONSE));
    }, RESPONSE_TIMEOUT_MS).unref();
    this.#socket.on('connect', () => clearTimeout(this.#connectTimer));
    this.#socket.on('error', (error) => this.close(new ConnectionError(networkCause(error))));
    this.#socket.on('close', () => this.close(new ConnectionError('the connection was closed')));
  }

  write(parts: readonly Uint8Array[]): void {
    this.#socket.write(Buffer.concat(parts));
  }

  /** Returns the next `length` bytes, which stay valid until the next call. */
  async readExactly(length: number): Promise<Buffer> {
    if (this.#start === this.#end && length > 0) await this.#waitForData();
    if (this.#end - this.#start >= length) {
      this.#start += length;
      return this.#readBuffer.subarray(this.#start - length, this.#start);
    }

    if (this.#joinBuffer.length < length) this.#joinBuffer = Buffer.allocUnsafeSlow(length);
    for (let filled = 0; filled < length;) {
      if (this.#start === this.#end) await this.#waitForData();
      const copied = this.#readBuffer.copy(
        this.#joinBuffer,
        filled,
        this.#start,
        Math.min(this.#end, this.#start + length - filled),
      );
      this.#start += copied;
      filled += copied;
    }
    return this.#joinBuffer.subarray(0, length);
  }

  /** A pending read, and each later one, fails with `reason`. */
  close(reason: Error = new ConnectionError('the connection was closed')): void {
    this.#failure ??= reason;
    clearTimeout(this.#connectTimer);
    clearTimeout(this.#responseTimer);
    this.#socket.destroy();
    this.#waiter?.reject(this.#failure);
    this.#waiter = undefined;
  }

  #waitForData(): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#failure !== undefined) throw this.#failure;
      this.#waiter = { resolve, reject };
      this.#responseTimer.refresh();
      this.#socket.resume();
    });
  }

  #onData(bytes: number): boolean {
    this.#start = 0;
    this.#end = bytes;
    this.#waiter?.resolve();
    this.#waiter = undefined;
    // Returning false pauses the socket, which would otherwise overwrite the unread bytes.
    return false;
  }
}
