import { BufferPool } from '../../../util/buffer-pool.ts';
import { unlessAborted } from '../../../util/concurrency.ts';
import type { RangeReader } from '../../contract/source.ts';
import { storeError, type Operation } from '../../net/errors.ts';
import type { ByteRange } from '../server/by-path.ts';
import type { HandleLoan } from './download-handles.ts';
import type { OpenHandle } from './open-handle.ts';

/** Reads a range of a file with many requests in flight. One at a time would move only 32 KiB for each round trip. */
export class SftpRange implements RangeReader {
  readonly #open: () => Promise<HandleLoan>;
  readonly #operation: Operation;
  readonly #signal: AbortSignal;
  readonly #endBytes: number;
  /** The chunks that have been requested and not yet read, in order. */
  readonly #requested: Promise<Buffer>[] = [];
  readonly #chunks = new BufferPool(() => Buffer.allocUnsafe(this.#chunkBytes));
  #chunkBytes = 0;
  #loan: HandleLoan | undefined;
  #currentChunk: Buffer | undefined;
  #unread: Buffer = Buffer.alloc(0);
  #requestedEndBytes: number;
  #positionBytes: number;
  /** It grows with what the caller reads, so that a throttled copy does not run far ahead of its limit. */
  #readAheadBytes = 0;

  constructor(
    open: () => Promise<HandleLoan>,
    { offsetBytes, lengthBytes }: ByteRange,
    operation: Operation,
    signal: AbortSignal,
  ) {
    this.#open = open;
    this.#operation = operation;
    this.#signal = signal;
    this.#positionBytes = offsetBytes;
    this.#requestedEndBytes = offsetBytes;
    this.#endBytes = offsetBytes + lengthBytes;
  }

  async read(into: Buffer): Promise<void> {
    this.#signal.throwIfAborted();
    this.#loan ??= await this.#open();
    const { file } = this.#loan;
    this.#chunkBytes ||= Math.min(file.connection.chunkBytes, this.#endBytes - this.#positionBytes);
    this.#readAheadBytes = Math.min(file.connection.inFlightBytes, this.#readAheadBytes + 2 * into.length);
    let filledBytes = 0;
    while (filledBytes < into.length) {
      this.#requestAhead(file);
      if (this.#unread.length === 0) {
        // Only the last chunk of the range is short, and no buffer is taken from the pool after it.
        if (this.#currentChunk !== undefined) this.#chunks.release(this.#currentChunk);
        this.#currentChunk = await unlessAborted(this.#requested.shift() as Promise<Buffer>, this.#signal);
        this.#unread = this.#currentChunk;
      }
      const copiedBytes = this.#unread.copy(into, filledBytes);
      this.#unread = this.#unread.subarray(copiedBytes);
      this.#positionBytes += copiedBytes;
      filledBytes += copiedBytes;
    }
  }

  close(): void {
    this.#loan?.giveBack();
    this.#loan = undefined;
  }

  #requestAhead(file: OpenHandle): void {
    while (this.#requestedEndBytes < Math.min(this.#endBytes, this.#positionBytes + this.#readAheadBytes)) {
      const lengthBytes = Math.min(this.#chunkBytes, this.#endBytes - this.#requestedEndBytes);
      const chunk = this.#fetch(file, this.#requestedEndBytes, lengthBytes);
      // The error of a chunk is thrown when its turn comes, if it ever does.
      chunk.catch(() => {});
      this.#requested.push(chunk);
      this.#requestedEndBytes += lengthBytes;
    }
  }

  /** A server may answer with fewer bytes than were requested, which does not mean that the file has ended. */
  async #fetch({ connection, handle }: OpenHandle, offsetBytes: number, lengthBytes: number): Promise<Buffer> {
    const chunk = this.#chunks.acquire().subarray(0, lengthBytes);
    let filledBytes = 0;
    while (filledBytes < lengthBytes) {
      const readBytes = await connection.call<number>(this.#operation, (sftp, done) =>
        sftp.read(handle, chunk, filledBytes, lengthBytes - filledBytes, offsetBytes + filledBytes, done),
      );
      if (!readBytes) throw storeError('changed', 'it shrank while it was being copied', this.#operation);
      filledBytes += readBytes;
    }
    return chunk;
  }
}
