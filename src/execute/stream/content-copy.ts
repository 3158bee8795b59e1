// Moves one file's bytes, in parts if the layout says so, and computes its checksums on the way.

import type { Checkpoint, Part } from '../../model/task.ts';
import { MIB } from '../../model/units.ts';
import type { FileWriter } from '../../stores/contract/destination.ts';
import type { SourceFile } from '../../stores/contract/source.ts';
import type { BufferPool } from '../../util/buffer-pool.ts';
import { forEachConcurrently, sharedAbortController } from '../../util/concurrency.ts';
import type { CRC64 } from '../../util/crc64.ts';
import { CRC32C } from '../../util/crc.ts';
import { CHUNK_BYTES, type ShardContext, type WorkItem } from '../context.ts';
import { Checkpointer } from './checkpointer.ts';
import { startMd5, type Digest } from './digest.ts';
import { needsCrc64, needsMd5, type PartLayout } from './part-layout.ts';
import type { Md5 } from './resumable-md5.ts';

/** Files of this size use the larger buffers. A task holds few such files, so that adds little memory. */
const USE_BLOCKS_FROM_BYTES = 32 * MIB;
/** Between local disks a thread copies one file at a time, so smaller files can have direct I/O too. */
const USE_BLOCKS_LOCALLY_FROM_BYTES = 4 * MIB;

/** It starts from the item's checkpoint, if there is one. */
export class ContentCopy {
  readonly #context: ShardContext;
  readonly #item: WorkItem;
  readonly #file: SourceFile;
  readonly #writer: FileWriter;
  readonly #layout: PartLayout;
  /** The start of the file that is complete, with its checksums. */
  #completed: Pick<Checkpoint, 'offsetBytes' | 'crc32c' | 'crc64'>;
  /** The parts after `#completed` that have been started, in order. */
  readonly #parts: Part[];
  #md5: Md5 | undefined;
  #md5StateAfterLastPart: string | undefined;
  #crc64: typeof CRC64 | undefined;
  #checkpointer: Checkpointer | undefined;

  constructor(context: ShardContext, item: WorkItem, file: SourceFile, writer: FileWriter, layout: PartLayout) {
    this.#context = context;
    this.#item = item;
    this.#file = file;
    this.#writer = writer;
    this.#layout = layout;
    this.#md5StateAfterLastPart = item.checkpoint?.md5State;
    this.#completed = item.checkpoint ?? { offsetBytes: 0, crc32c: 0 };
    this.#parts = item.checkpoint?.parts?.map((part) => ({ ...part })) ?? [];
  }

  async run(): Promise<Digest> {
    const { sizeBytes } = this.#file;
    if (needsMd5(this.#context, this.#file)) this.#md5 = await startMd5(sizeBytes, this.#item.checkpoint?.md5State);
    if (needsCrc64(this.#file)) this.#crc64 = (await import('../../util/crc64.ts')).CRC64;

    const canBeResumed = sizeBytes > (this.#layout.sendsWholeParts ? this.#layout.partBytes : CHUNK_BYTES);
    const { crc32c, crc64 } = await (canBeResumed ? this.#copyWithCheckpoints() : this.#copyAsOnePart());
    return { crc32c, crc64, md5: this.#md5?.hex() };
  }

  async #copyAsOnePart(): Promise<Part> {
    const part = { offsetBytes: 0, lengthBytes: this.#file.sizeBytes, doneBytes: 0, crc32c: 0 };
    await this.#copyPart(part, this.#context.signal);
    return part;
  }

  async #copyWithCheckpoints(): Promise<Checkpoint> {
    const { signal } = this.#context;
    const checkpointer = new Checkpointer(this.#context, this.#item, this.#writer, () => this.#progress());
    this.#checkpointer = checkpointer;
    // When one part fails, the others stop too, and all of them report that first error.
    const parts = sharedAbortController();
    const stopParts = (): void => parts.abort(signal.reason);
    signal.throwIfAborted();
    signal.addEventListener('abort', stopParts);
    try {
      await forEachConcurrently(this.#remainingParts(), this.#layout.concurrency, (part) =>
        this.#copyPart(part, parts.signal).catch((error: unknown) => {
          parts.abort(error);
          throw parts.signal.reason;
        }),
      );
    } catch (error) {
      await checkpointer.saveBeforeStopping();
      throw error;
    } finally {
      signal.removeEventListener('abort', stopParts);
    }
    await checkpointer.finish();
    return this.#progress();
  }

  /** The unfinished parts of the checkpoint come first. New parts are cut as they are needed. */
  *#remainingParts(): Generator<Part> {
    const { sizeBytes } = this.#file;
    const { partBytes } = this.#layout;
    const last = this.#parts.at(-1);
    const firstNewOffset = last === undefined ? this.#completed.offsetBytes : last.offsetBytes + last.lengthBytes;
    yield* this.#parts.filter((part) => !isComplete(part));
    for (let offsetBytes = firstNewOffset; offsetBytes < sizeBytes; offsetBytes += partBytes) {
      const part = { offsetBytes, lengthBytes: Math.min(partBytes, sizeBytes - offsetBytes), doneBytes: 0, crc32c: 0 };
      this.#parts.push(part);
      yield part;
    }
  }

  async #copyPart(part: Part, signal: AbortSignal): Promise<void> {
    const endBytes = part.offsetBytes + part.lengthBytes;
    if (!this.#layout.skipsHoles) return this.#copyUpTo(endBytes, part, signal);
    while (!isComplete(part)) {
      const position = part.offsetBytes + part.doneBytes;
      const extent = await this.#file.nextExtent!(position);
      const holeBytes = Math.min(extent.startBytes, endBytes) - position;
      part.crc32c = CRC32C.afterZeros(part.crc32c, holeBytes);
      part.doneBytes += holeBytes;
      await this.#copyUpTo(Math.min(extent.endBytes, endBytes), part, signal);
      if (this.#context.yielder.isDue) await this.#context.yielder.yieldNow();
    }
  }

  /** Each chunk is read while the one before it is being written. */
  async #copyUpTo(endBytes: number, part: Part, signal: AbortSignal): Promise<void> {
    const { byteLimiter, yielder, leaseGuard, waits } = this.#context;
    const { sendsWholeParts } = this.#layout;
    const pool = this.#bufferPool();
    let position = part.offsetBytes + part.doneBytes;
    const reader = this.#file.range(position, endBytes - position, signal);
    let unwritten: Buffer | undefined;
    let writing: Promise<void> | undefined;
    let sinceMs = performance.now();
    try {
      while (position < endBytes) {
        const buffer = pool.acquire();
        unwritten = buffer;
        // A rate limit or a checkpoint can leave the position inside a block. Direct I/O needs it aligned again.
        const wantedBytes = Math.min(buffer.length - (position % buffer.length), endBytes - position);
        const isLimited = byteLimiter.isLimited && !sendsWholeParts;
        const chunk = buffer.subarray(0, isLimited ? await byteLimiter.take(wantedBytes, signal) : wantedBytes);
        const knownCrc32c = await reader.read(chunk);
        sinceMs = waits.note('source', sinceMs);
        if (writing !== undefined) await writing;
        if (leaseGuard.hasExpired) await leaseGuard.renew(signal);
        // A buffer is released as soon as it is written, so that parts which wait for the source hold only one each.
        writing = this.#write(part, chunk, knownCrc32c).finally(() => pool.release(buffer));
        unwritten = undefined;
        position += chunk.length;
        if (position === endBytes) break;
        // This only prevents an unhandled rejection. The next `await writing` throws the error.
        writing.catch(() => {});
        sinceMs = waits.note('destination', sinceMs);
        if (yielder.isDue) sinceMs = await yielder.yieldNow();
      }
      await writing;
      waits.note('destination', sinceMs);
    } catch (error) {
      await writing?.catch(() => {});
      throw error;
    } finally {
      if (unwritten !== undefined) pool.release(unwritten);
      reader.close();
    }
  }

  #bufferPool(): BufferPool {
    const { source, destination, blocks, buffers } = this.#context;
    const isBetweenLocalDisks = destination.capabilities.writesPastCache && source.capabilities.concurrency === 1;
    const leastBytes = isBetweenLocalDisks ? USE_BLOCKS_LOCALLY_FROM_BYTES : USE_BLOCKS_FROM_BYTES;
    return this.#file.sizeBytes >= leastBytes && !this.#layout.sendsWholeParts ? blocks : buffers;
  }

  async #write(part: Part, chunk: Buffer, knownCrc32c: number | void): Promise<void> {
    const { sendsWholeParts } = this.#layout;
    const offsetBytes = part.offsetBytes + part.doneBytes;
    // A disk can write while the checksum is computed. An upload needs the checksum first.
    const writing = sendsWholeParts ? undefined : this.#writer.write(chunk, offsetBytes);
    const crc32c =
      knownCrc32c === undefined ? CRC32C.of(chunk, part.crc32c) : CRC32C.join(part.crc32c, knownCrc32c, chunk.length);
    await (writing ?? this.#writer.write(chunk, offsetBytes, crc32c));
    // No `await` may come between these updates, or a checkpoint could hold checksums that do not match its length.
    part.crc32c = crc32c;
    part.crc64 = this.#crc64?.join(part.crc64, this.#crc64.of(chunk), chunk.length);
    this.#md5?.update(chunk);
    part.doneBytes += chunk.length;
    if (sendsWholeParts && isComplete(part)) this.#md5StateAfterLastPart = this.#md5?.save();
    this.#checkpointer?.onWritten(chunk.length);
  }

  /** The checkpoint for everything that has been written. It becomes true once the writer has synced. */
  #progress(): Checkpoint {
    this.#mergeCompleteParts();
    const { sendsWholeParts } = this.#layout;
    const { offsetBytes, crc32c, crc64 } = this.#completed;
    const parts = this.#parts.map((part) =>
      sendsWholeParts && !isComplete(part) ? { ...part, doneBytes: 0, crc32c: 0, crc64: undefined } : { ...part },
    );
    const md5State = sendsWholeParts ? this.#md5StateAfterLastPart : this.#md5?.save();
    const upload = this.#item.checkpoint?.upload;
    return { offsetBytes, crc32c, crc64, parts, sourceVersion: this.#file.version, md5State, upload };
  }

  #mergeCompleteParts(): void {
    while (this.#parts[0] !== undefined && isComplete(this.#parts[0])) {
      const part = this.#parts.shift() as Part;
      this.#completed = {
        offsetBytes: part.offsetBytes + part.doneBytes,
        crc32c: CRC32C.join(this.#completed.crc32c, part.crc32c, part.doneBytes),
        crc64: part.crc64 && this.#crc64?.join(this.#completed.crc64, part.crc64, part.doneBytes),
      };
    }
  }
}

function isComplete({ doneBytes, lengthBytes }: Part): boolean {
  return doneBytes === lengthBytes;
}
