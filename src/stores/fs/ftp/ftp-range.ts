import { PassThrough } from 'node:stream';
import { unlessAborted } from '../../../util/concurrency.ts';
import type { RangeReader } from '../../contract/source.ts';
import { TransientError, type Operation } from '../../net/errors.ts';
import type { ByteRange } from '../server/by-path.ts';
import type { Lease } from '../server/connections.ts';
import type { FtpConnection } from './ftp-connection.ts';

interface Download {
  readonly lease: Lease<FtpConnection>;
  readonly ended: Promise<unknown>;
  /** A server that cannot start in the middle of a file sends this many bytes before the range. */
  readonly unwantedBytes: number;
}

export type StartDownload = (into: PassThrough) => Promise<Download>;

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
  #transfer: Download | undefined;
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
      await this.#skip(this.#transfer.unwantedBytes);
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

  async #skip(bytes: number): Promise<void> {
    for (let leftBytes = bytes; leftBytes > 0;) {
      const chunk = (await this.#nextChunk()) ?? (await this.#throwTruncated());
      this.#unread = chunk.subarray(leftBytes);
      leftBytes -= chunk.length;
    }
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

/** Lets each range continue the download of the range before it, for a server that can only start at a file's beginning. */
export class ContinuedDownload {
  readonly #start: (range: ByteRange) => RangeReader;
  #reader: RangeReader | undefined;
  #positionBytes = 0;

  constructor(start: (range: ByteRange) => RangeReader) {
    this.#start = start;
  }

  read(range: ByteRange): RangeReader {
    if (range.offsetBytes !== this.#positionBytes) this.close();
    this.#reader ??= this.#start(range);
    const reader = this.#reader;
    this.#positionBytes = range.offsetBytes;
    return {
      read: async (into) => {
        await reader.read(into);
        this.#positionBytes += into.length;
      },
      close: () => {},
    };
  }

  close(): void {
    this.#reader?.close();
    this.#reader = undefined;
  }
}
