import { PassThrough } from 'node:stream';
import { unlessAborted } from '../../../util/concurrency.ts';
import type { RangeReader } from '../../contract.ts';
import { TransientError, type Operation } from '../../net/errors.ts';
import type { Lease } from '../server/connections.ts';
import type { FtpConnection } from './ftp-connection.ts';

export type StartDownload = (into: PassThrough) => Promise<{ lease: Lease<FtpConnection>; ended: Promise<unknown> }>;

/**
 * Reads a range of a file. FTP sends from an offset to the end of the file, so a range that stops earlier must close
 * its connection.
 */
export class FtpRange implements RangeReader {
  readonly #startDownload: StartDownload;
  readonly #operation: Operation;
  readonly #signal: AbortSignal;
  readonly #content = new PassThrough().on('error', () => {});
  readonly #chunks: AsyncIterator<Buffer, undefined> = this.#content[Symbol.asyncIterator]();
  #transfer: Awaited<ReturnType<StartDownload>> | undefined;
  #unread: Buffer = Buffer.alloc(0);
  /** The number of bytes from the current position to the end of the file. */
  #remainingBytes: number;
  #hasEnded = false;

  constructor(startDownload: StartDownload, remainingBytes: number, operation: Operation, signal: AbortSignal) {
    this.#startDownload = startDownload;
    this.#remainingBytes = remainingBytes;
    this.#operation = operation;
    this.#signal = signal;
  }

  async read(into: Buffer): Promise<void> {
    this.#signal.throwIfAborted();
    if (this.#transfer === undefined) {
      this.#transfer = await this.#startDownload(this.#content);
      this.#transfer.ended.catch(() => this.#content.destroy());
    }
    for (let filled = 0; filled < into.length;) {
      if (this.#unread.length === 0) this.#unread = (await this.#nextChunk()) ?? (await this.#throwTruncated());
      const copied = this.#unread.copy(into, filled);
      this.#unread = this.#unread.subarray(copied);
      filled += copied;
    }
    this.#remainingBytes -= into.length;
    if (this.#remainingBytes > 0) return;
    // A server that accepts `REST` but ignores it has sent the wrong bytes. It shows by having more to send.
    if (this.#unread.length > 0 || (await this.#nextChunk()) !== undefined)
      throw new TransientError('broken', 'the server sent more than the file held', this.#operation);
    // Every byte has arrived, so a lost final reply costs only the connection.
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

  async #nextChunk(): Promise<Buffer | undefined> {
    const next = this.#chunks.next().catch(() => undefined);
    const result = await unlessAborted(next, this.#signal);
    return result?.value;
  }

  /** Throws the transfer's own error if it has one, since that explains why the content ended early. */
  async #throwTruncated(): Promise<never> {
    await unlessAborted(this.#transfer?.ended ?? Promise.resolve(), this.#signal);
    throw new TransientError('broken', 'the server sent less than the file held', this.#operation);
  }
}
