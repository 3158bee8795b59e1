import { CRC32C } from '../checksums/crc.ts';
import type { Checkpoint, Part } from '../model/task.ts';
import { MIB } from '../model/units.ts';
import { inLanes, sharedAbortController } from '../runtime/concurrency.ts';
import type { SourceFile, Temporary } from '../stores/store.ts';
import { Checkpointer } from './checkpointer.ts';
import { CHUNK_BYTES, type FileItem, type TransferContext } from './context.ts';
import { startMd5, type Digest, type Md5 } from './digest.ts';

const DEFAULT_THRESHOLD_BYTES = 128 * MIB;
const DEFAULT_PART_BYTES = 64 * MIB;
const MAX_PART_LANES = 16;
/** A task holds few files of this size, so their larger buffers add little to its memory. */
const IN_BLOCKS_FROM_BYTES = 32 * MIB;

/** Moves one file's bytes, from its checkpoint if it has one. */
export class ContentCopy {
  readonly #context: TransferContext;
  readonly #item: FileItem;
  readonly #file: SourceFile;
  readonly #temporary: Temporary;
  /** Parts that have begun, in order, after the `#whole` bytes that are done. */
  readonly #parts: Part[];
  #whole: { offsetBytes: number; crc32c: number };
  #md5: Md5 | undefined;
  #checkpointer: Checkpointer | undefined;

  constructor(context: TransferContext, item: FileItem, file: SourceFile, temporary: Temporary) {
    this.#context = context;
    this.#item = item;
    this.#file = file;
    this.#temporary = temporary;
    this.#whole = item.checkpoint ?? { offsetBytes: 0, crc32c: 0 };
    this.#parts = item.checkpoint?.parts?.map((part) => ({ ...part })) ?? [];
  }

  async run(): Promise<Digest> {
    const { sizeBytes } = this.#file;
    if (this.#context.recordsMd5) this.#md5 = await startMd5(sizeBytes, this.#item.checkpoint?.md5State);
    if (sizeBytes > CHUNK_BYTES) {
      await this.#copyWithCheckpoints();
      return { crc32c: this.#progress().crc32c, md5: this.#md5?.hex() };
    }
    const part = { offsetBytes: 0, lengthBytes: sizeBytes, doneBytes: 0, crc32c: 0 };
    await this.#copyPart(part, this.#context.signal);
    return { crc32c: part.crc32c, md5: this.#md5?.hex() };
  }

  async #copyWithCheckpoints(): Promise<void> {
    const { settings, source, signal } = this.#context;
    const { sizeBytes } = this.#file;
    // An MD5 cannot be put together from parts.
    const isWhole =
      this.#md5 !== undefined || sizeBytes <= (settings.multipartUploadThreshold ?? DEFAULT_THRESHOLD_BYTES);
    const lanes = isWhole
      ? 1
      : Math.min(MAX_PART_LANES, settings.uploadThreadNumPerLargeFile ?? source.abilities.partLanes);
    const partBytes = lanes === 1 ? sizeBytes : (settings.multipartUploadPartSize ?? DEFAULT_PART_BYTES);

    const checkpointer = new Checkpointer(this.#context, this.#item, this.#temporary, () => this.#progress());
    this.#checkpointer = checkpointer;
    const failed = sharedAbortController();
    const onYield = (): void => failed.abort(signal.reason);
    signal.throwIfAborted();
    signal.addEventListener('abort', onYield);
    try {
      await inLanes(this.#cutParts(partBytes), lanes, (part) =>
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
    const { allowance, breather } = this.#context;
    const pool = this.#file.sizeBytes >= IN_BLOCKS_FROM_BYTES ? this.#context.blocks : this.#context.buffers;
    const startBytes = part.offsetBytes + part.doneBytes;
    const reader = this.#file.range(startBytes, part.lengthBytes - part.doneBytes, signal);
    const endBytes = part.offsetBytes + part.lengthBytes;
    const buffers: Buffer[] = [];
    let writing: Promise<void> | undefined;
    try {
      for (let position = startBytes, turn = 0; position < endBytes; turn = 1 - turn) {
        const buffer = (buffers[turn] ??= pool.take());
        // After a limit or a resume, this finds the edge of a block again.
        const wanted = Math.min(buffer.length - (position % buffer.length), endBytes - position);
        const chunk = buffer.subarray(0, allowance.isLimited ? await allowance.take(wanted, signal) : wanted);
        const known = await reader.read(chunk);
        if (writing !== undefined) await writing;
        writing = this.#write(part, chunk, known);
        position += chunk.length;
        if (position === endBytes) break;
        // Its error is thrown by the next wait for it.
        writing.catch(() => {});
        if (breather.isDue) await breather.breathe();
      }
      await writing;
    } catch (error) {
      await writing?.catch(() => {});
      throw error;
    } finally {
      for (const buffer of buffers) pool.give(buffer);
      reader.close();
    }
  }

  async #write(part: Part, chunk: Buffer, knownCrc32c: number | void): Promise<void> {
    const written = this.#temporary.write(chunk, part.offsetBytes + part.doneBytes);
    const crc32c =
      knownCrc32c === undefined ? CRC32C.of(chunk, part.crc32c) : CRC32C.join(part.crc32c, knownCrc32c, chunk.length);
    await written;
    // No wait may come between these three, or a checkpoint could catch them apart.
    part.crc32c = crc32c;
    this.#md5?.update(chunk);
    part.doneBytes += chunk.length;
    this.#checkpointer?.wrote(chunk.length);
  }

  #progress(): Checkpoint {
    for (let part = this.#parts[0]; part !== undefined && part.doneBytes === part.lengthBytes; part = this.#parts[0]) {
      const crc32c = CRC32C.join(this.#whole.crc32c, part.crc32c, part.doneBytes);
      this.#whole = { offsetBytes: part.offsetBytes + part.doneBytes, crc32c };
      this.#parts.shift();
    }
    const { offsetBytes, crc32c } = this.#whole;
    const parts = this.#parts.map((part) => ({ ...part }));
    return { offsetBytes, crc32c, parts, sourceVersion: this.#file.version, md5State: this.#md5?.save() };
  }
}
