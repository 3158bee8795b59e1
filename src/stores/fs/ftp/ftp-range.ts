import { PassThrough } from 'node:stream';
import { unlessAborted } from '../../../util/concurrency.ts';
import type { RangeReader } from '../../contract.ts';
import { TransientError, type Operation } from '../../net/errors.ts';
import type { Lease } from '../server/connections.ts';
import type { FtpConnection } from './ftp-connection.ts';

export type BeginDownload = (into: PassThrough) => Promise<{ lease: Lease<FtpConnection>; ended: Promise<unknown> }>;

/** FTP sends from a place to the end of the file. A range that stops sooner costs its connection. */
export class FtpRange implements RangeReader {
  readonly #begin: BeginDownload;
  readonly #operation: Operation;
  readonly #signal: AbortSignal;
  readonly #content = new PassThrough().on('error', () => {});
  readonly #chunks: AsyncIterator<Buffer, undefined> = this.#content[Symbol.asyncIterator]();
  #transfer: Awaited<ReturnType<BeginDownload>> | undefined;
  #unread: Buffer = Buffer.alloc(0);
  /** To the end of the file. */
  #leftBytes: number;
  #hasEnded = false;

  constructor(begin: BeginDownload, leftBytes: number, operation: Operation, signal: AbortSignal) {
    this.#begin = begin;
    this.#leftBytes = leftBytes;
    this.#operation = operation;
    this.#signal = signal;
  }

  async read(into: Buffer): Promise<void> {
    this.#signal.throwIfAborted();
    if (this.#transfer === undefined) {
      this.#transfer = await this.#begin(this.#content);
      this.#transfer.ended.catch(() => this.#content.destroy());
    }
    for (let filled = 0; filled < into.length;) {
      if (this.#unread.length === 0) this.#unread = (await this.#next()) ?? (await this.#cutShort());
      const copied = this.#unread.copy(into, filled);
      this.#unread = this.#unread.subarray(copied);
      filled += copied;
    }
    this.#leftBytes -= into.length;
    if (this.#leftBytes > 0) return;
    // A server that takes REST and ignores it would have sent the wrong bytes, and has more to send.
    if (this.#unread.length > 0 || (await this.#next()) !== undefined)
      throw new TransientError('broken', 'the server sent more than the file held', this.#operation);
    // Every byte has come, so a closing reply that is lost costs only the connection.
    await unlessAborted(
      this.#transfer.ended.catch(() => {}),
      this.#signal,
    );
    this.#hasEnded = true;
    this.#transfer.lease.release();
  }

  close(): void {
    if (!this.#hasEnded) this.#transfer?.lease.connection.close();
    this.#transfer?.lease.release();
  }

  async #next(): Promise<Buffer | undefined> {
    return (
      await unlessAborted(
        this.#chunks.next().catch(() => undefined),
        this.#signal,
      )
    )?.value;
  }

  async #cutShort(): Promise<never> {
    await unlessAborted(this.#transfer?.ended ?? Promise.resolve(), this.#signal);
    throw new TransientError('broken', 'the server sent less than the file held', this.#operation);
  }
}
