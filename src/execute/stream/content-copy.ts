import type { Checkpoint, Part } from '../../model/task.ts';
import { MIB } from '../../model/units.ts';
import type { SourceFile, FileWriter } from '../../stores/contract.ts';
import { forEachConcurrently, sharedAbortController } from '../../util/concurrency.ts';
import type { CRC64 } from '../../util/crc64.ts';
import { CRC32C } from '../../util/crc.ts';
import { CHUNK_BYTES, type FileItem, type TransferContext } from '../context.ts';
import { Checkpointer } from './checkpointer.ts';
import { startMd5, type Digest, type Md5 } from './digest.ts';
import { layoutOf, needsMd5, type Layout } from './part-layout.ts';

/** A task holds few files of this size, so their larger buffers add little to its memory. */
const IN_BLOCKS_FROM_BYTES = 32 * MIB;

/** Moves one file's bytes, from its checkpoint if it has one. */
export class ContentCopy {
  readonly #context: TransferContext;
  readonly #item: FileItem;
  readonly #file: SourceFile;
  readonly #temporary: FileWriter;
  /** Parts that have begun, in order, after the `#whole` bytes that are done. */
  readonly #parts: Part[];
  /** An upload keeps only whole parts, and is throttled as it sends them. */
  readonly #isUpload: boolean;
  #whole: Pick<Checkpoint, 'offsetBytes' | 'crc32c' | 'crc64'>;
  #md5: Md5 | undefined;
  #md5AfterLastPart: string | undefined;
  #crc64: typeof CRC64 | undefined;
  #checkpointer: Checkpointer | undefined;

  constructor(context: TransferContext, item: FileItem, file: SourceFile, temporary: FileWriter) {
    this.#context = context;
    this.#item = item;
    this.#file = file;
    this.#temporary = temporary;
    this.#isUpload = context.destination.capabilities.upload !== undefined;
    this.#md5AfterLastPart = item.checkpoint?.md5State;
    this.#whole = item.checkpoint ?? { offsetBytes: 0, crc32c: 0 };
    this.#parts = item.checkpoint?.parts?.map((part) => ({ ...part })) ?? [];
  }

  async run(): Promise<Digest> {
    const { sizeBytes } = this.#file;
    if (needsMd5(this.#context, this.#file)) this.#md5 = await startMd5(sizeBytes, this.#item.checkpoint?.md5State);
    if (this.#file.crc64 !== undefined) this.#crc64 = (await import('../../util/crc64.ts')).CRC64;
    const layout = sizeBytes > CHUNK_BYTES || this.#isUpload ? layoutOf(this.#context, this.#file) : undefined;
    let part: Part | Checkpoint = { offsetBytes: 0, lengthBytes: sizeBytes, doneBytes: 0, crc32c: 0 };
    if (layout === undefined || (this.#isUpload && layout.partBytes >= sizeBytes)) {
      await this.#copyPart(part, this.#context.signal);
    } else {
      await this.#copyWithCheckpoints(layout);
      part = this.#progress();
    }
    return { crc32c: part.crc32c, crc64: part.crc64, md5: this.#md5?.hex() };
  }

  async #copyWithCheckpoints({ partBytes, concurrency }: Layout): Promise<void> {
    const { signal } = this.#context;
    const checkpointer = new Checkpointer(this.#context, this.#item, this.#temporary, () => this.#progress());
    this.#checkpointer = checkpointer;
    const failed = sharedAbortController();
    const onYield = (): void => failed.abort(signal.reason);
    signal.throwIfAborted();
    signal.addEventListener('abort', onYield);
    try {
      await forEachConcurrently(this.#cutParts(partBytes), concurrency, (part) =>
        this.#copyPart(part, failed.signal).catch((error: unknown) => {
          failed.abort(error);
          throw failed.signal.reason;
        }),
      );
    } catch (error) {
      await checkpointer.saveWhatIsLeft();
      throw error;
    } finally {
      signal.removeEventListener('abort', onYield);
    }
    await checkpointer.settle();
  }

  *#cutParts(partBytes: number): Generator<Part> {
    const { sizeBytes } = this.#file;
    const last = this.#parts.at(-1);
    const uncutBytes = last === undefined ? this.#whole.offsetBytes : last.offsetBytes + last.lengthBytes;
    yield* this.#parts.filter((part) => part.doneBytes < part.lengthBytes);
    for (let offsetBytes = uncutBytes; offsetBytes < sizeBytes; offsetBytes += partBytes) {
      const part = { offsetBytes, lengthBytes: Math.min(partBytes, sizeBytes - offsetBytes), doneBytes: 0, crc32c: 0 };
      this.#parts.push(part);
      yield part;
    }
  }

  /** Reads each chunk while the one before it is being written. */
  async #copyPart(part: Part, signal: AbortSignal): Promise<void> {
    const { byteLimiter, yielder, leaseGuard, waits } = this.#context;
    const pool =
      this.#file.sizeBytes >= IN_BLOCKS_FROM_BYTES && !this.#isUpload ? this.#context.blocks : this.#context.buffers;
    const startBytes = part.offsetBytes + part.doneBytes;
    const reader = this.#file.range(startBytes, part.lengthBytes - part.doneBytes, signal);
    const endBytes = part.offsetBytes + part.lengthBytes;
    const buffers: Buffer[] = [];
    let writing: Promise<void> | undefined;
    let sinceMs = performance.now();
    try {
      for (let position = startBytes, turn = 0; position < endBytes; turn = 1 - turn) {
        const buffer = (buffers[turn] ??= pool.take());
        // After a limit or a resume, this finds the edge of a block again.
        const wanted = Math.min(buffer.length - (position % buffer.length), endBytes - position);
        const chunk = buffer.subarray(
          0,
          byteLimiter.isLimited && !this.#isUpload ? await byteLimiter.take(wanted, signal) : wanted,
        );
        const known = await reader.read(chunk);
        sinceMs = waits.note('source', sinceMs);
        if (writing !== undefined) await writing;
        if (leaseGuard.hasRunOut) await leaseGuard.renew(signal);
        writing = this.#write(part, chunk, known);
        position += chunk.length;
        if (position === endBytes) break;
        // Its error is thrown by the next wait for it.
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
      for (const buffer of buffers) pool.give(buffer);
      reader.close();
    }
  }

  async #write(part: Part, chunk: Buffer, knownCrc32c: number | void): Promise<void> {
    const offsetBytes = part.offsetBytes + part.doneBytes;
    // A disk is writing while the checksum is taken. An upload sends it ahead.
    const writing = this.#isUpload ? undefined : this.#temporary.write(chunk, offsetBytes);
    const crc32c =
      knownCrc32c === undefined ? CRC32C.of(chunk, part.crc32c) : CRC32C.join(part.crc32c, knownCrc32c, chunk.length);
    await (writing ?? this.#temporary.write(chunk, offsetBytes, crc32c));
    // No wait may come between these, or a checkpoint could catch them apart.
    part.crc32c = crc32c;
    part.crc64 = this.#crc64?.join(part.crc64, this.#crc64.of(chunk), chunk.length);
    this.#md5?.update(chunk);
    part.doneBytes += chunk.length;
    if (this.#isUpload && part.doneBytes === part.lengthBytes) this.#md5AfterLastPart = this.#md5?.save();
    this.#checkpointer?.wrote(chunk.length);
  }

  #progress(): Checkpoint {
    for (let part = this.#parts[0]; part !== undefined && part.doneBytes === part.lengthBytes; part = this.#parts[0]) {
      const crc32c = CRC32C.join(this.#whole.crc32c, part.crc32c, part.doneBytes);
      const crc64 = part.crc64 && this.#crc64?.join(this.#whole.crc64, part.crc64, part.doneBytes);
      this.#whole = { offsetBytes: part.offsetBytes + part.doneBytes, crc32c, crc64 };
      this.#parts.shift();
    }
    const { offsetBytes, crc32c, crc64 } = this.#whole;
    const parts = this.#parts.map((part) =>
      this.#isUpload && part.doneBytes < part.lengthBytes
        ? { ...part, doneBytes: 0, crc32c: 0, crc64: undefined }
        : { ...part },
    );
    const md5State = this.#isUpload ? this.#md5AfterLastPart : this.#md5?.save();
    const { upload } = this.#item.checkpoint ?? {};
    return { offsetBytes, crc32c, crc64, parts, sourceVersion: this.#file.version, md5State, upload };
  }
}
