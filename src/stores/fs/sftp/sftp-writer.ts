import { posix } from 'node:path';
import type { TargetMetadata } from '../../../model/metadata.ts';
import { MIB } from '../../../model/units.ts';
import type { Operation } from '../../net/errors.ts';
import { textPathOf } from '../../net/names.ts';
import type { FileStatus, Writer } from '../file-system.ts';
import { readBackByPath, type FileRequests } from '../server/by-path.ts';
import { attributesOfHandle, setAttributes, statusOf } from './attributes.ts';
import { closeHandle, type OpenHandle } from './open-handle.ts';
import { detectFullDisk } from './session.ts';

/** After this many bytes, a file for a distant server is written on several connections. */
const EXTRA_HANDLES_AFTER_BYTES = 16 * MIB;

export interface SftpWriterOptions {
  /** How many more times the file may be opened, on other connections. */
  readonly maxExtraHandles: number;
  openAgain(): Promise<OpenHandle>;
  readonly read: FileRequests['read'];
}

/** Writes a file with many requests in flight. One at a time would move only 32 KiB for each round trip. */
export class SftpWriter implements Writer {
  /** The first handle stays open to the end. The others are on other connections. */
  readonly #handles: [OpenHandle, ...OpenHandle[]];
  readonly #operation: Operation;
  readonly #options: SftpWriterOptions;
  /** The write requests, oldest first. None of them rejects: an error goes to `#failure`. */
  readonly #inFlight: Promise<void>[] = [];
  #requestCount = 0;
  #hasOpenedExtraHandles = false;
  #isClosing = false;
  #failure: { error: unknown } | undefined;
  #closed: Promise<void> | undefined;

  constructor(handle: OpenHandle, operation: Operation, options: SftpWriterOptions) {
    this.#handles = [handle];
    this.#operation = operation;
    this.#options = options;
  }

  /** A session copies the data at once, so this need not wait for the replies. */
  async write(data: Buffer, offsetBytes: number): Promise<void> {
    const first = this.#handles[0].connection;
    const { chunkBytes } = first;
    const isLarge = this.#requestCount * chunkBytes >= EXTRA_HANDLES_AFTER_BYTES;
    // Only OpenSSH, which has the fsync extension, is known to take writes to one file from several connections.
    if (isLarge && first.hasHighLatency && first.has('fsync')) this.#openExtraHandles();
    for (let start = 0; start < data.length; start += chunkBytes) {
      while (this.#inFlight.length * chunkBytes >= first.inFlightBytes * this.#handles.length) {
        const oldest = this.#inFlight[0];
        await oldest;
        if (this.#inFlight[0] === oldest) this.#inFlight.shift();
      }
      if (this.#failure !== undefined) await this.#drain();
      const { connection, handle } = this.#handles[this.#requestCount % this.#handles.length] as OpenHandle;
      this.#requestCount += 1;
      const written = connection.write(
        handle,
        data.subarray(start, start + chunkBytes),
        offsetBytes + start,
        this.#operation,
      );
      this.#inFlight.push(
        written.catch((error: unknown) => {
          this.#failure ??= { error };
        }),
      );
    }
  }

  async sync(): Promise<void> {
    await this.#drain();
    if (!this.#handles[0].connection.has('fsync')) return;
    await Promise.all(this.#handles.map(({ connection, handle }) => connection.sync(handle, this.#operation)));
  }

  async finish(mtimeUs: number, metadata: TargetMetadata | undefined): Promise<FileStatus> {
    // Data that another handle flushed later would change the time again.
    await (this.#handles.length > 1 ? this.sync() : this.#drain());
    await this.#closeExtraHandles();
    const target = attributesOfHandle(this.#handles[0], this.#operation);
    await setAttributes(target, mtimeUs, metadata);
    const [stats] = await Promise.all([target.stat(), this.sync()]);
    return statusOf(stats);
  }

  async *readBack(sizeBytes: number, signal: AbortSignal): AsyncGenerator<Buffer> {
    await this.close();
    yield* readBackByPath(this.#options.read, sizeBytes, signal);
  }

  close(): Promise<void> {
    this.#closed ??= this.#closeExtraHandles().finally(() => closeHandle(this.#handles[0], this.#operation));
    return this.#closed;
  }

  /** Nothing waits for these handles, and the file is written without those that cannot be opened. */
  #openExtraHandles(): void {
    if (this.#hasOpenedExtraHandles) return;
    this.#hasOpenedExtraHandles = true;
    for (let count = 0; count < this.#options.maxExtraHandles; count += 1) this.#openExtraHandle().catch(() => {});
  }

  async #openExtraHandle(): Promise<void> {
    const handle = await this.#options.openAgain();
    if (this.#isClosing) await closeHandle(handle, this.#operation);
    else this.#handles.push(handle);
  }

  async #closeExtraHandles(): Promise<void> {
    this.#isClosing = true;
    await Promise.all(this.#handles.splice(1).map((handle) => closeHandle(handle, this.#operation)));
  }

  /** Waits for all write requests, and throws if one has failed. */
  async #drain(): Promise<void> {
    await Promise.all(this.#inFlight);
    if (this.#failure === undefined) return;
    const directory = posix.dirname(textPathOf(this.#operation));
    throw await detectFullDisk(this.#failure.error, this.#handles[0].connection, directory, this.#operation);
  }
}
