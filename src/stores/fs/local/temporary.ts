import { closeSync, constants, fstatSync, writeSync, type BigIntStats } from 'node:fs';
import type { TargetAccess } from '../../../model/access.ts';
import { codeOf } from '../../../model/ferry-error.ts';
import { BLOCK_BYTES } from '../../../util/block-buffers.ts';
import type { BufferPool } from '../../../util/buffer-pool.ts';
import type { WriteResult, FileWriter, WholeFile } from '../../contract.ts';
import { accessOf, mtimeUsOf } from './attributes.ts';
import { BIG, fsync, POOLED_CALLS, type FileCalls } from './file-calls.ts';
import { setAccessOf, trySetTime } from './metadata.ts';
import { fromSystemError } from './system-errors.ts';

export function identityOf({ ino, size, mtimeNs }: BigIntStats): string {
  return `${ino}:${size}:${mtimeNs}`;
}

export interface TemporaryContext {
  readonly calls: FileCalls;
  readonly buffers: BufferPool;
  readonly isLocalDisk: boolean;
  /** Hears which device each finished file lies on. */
  noteDevice(device: bigint): void;
}

function storedAs(context: TemporaryContext, stats: BigIntStats): WriteResult {
  context.noteDevice(stats.dev);
  const [sizeBytes, mtimeUs] = [Number(stats.size), mtimeUsOf(stats)];
  return { sizeBytes, mtimeUs, identity: identityOf(stats), access: accessOf(stats) };
}

/** Writes, finishes and closes a new temporary. It blocks, so it is for a local disk. */
export async function fillWhole(
  context: TemporaryContext,
  fd: number,
  { content, mtimeUs }: WholeFile,
  access: TargetAccess | undefined,
): Promise<WriteResult> {
  try {
    for (let written = 0; written < content.length;) written += writeSync(fd, content, written);
    await trySetTime(context.calls, fd, mtimeUs);
    if (access !== undefined) await setAccessOf(context.calls, fd, access);
    return storedAs(context, fstatSync(fd, BIG));
  } finally {
    closeSync(fd);
  }
}

export class LocalTemporary implements FileWriter {
  readonly #context: TemporaryContext;
  readonly #fd: number;
  /** Errors name the file that the operator knows. */
  readonly #target: () => Buffer;
  /** Undefined inside where the file system cannot write past the cache. */
  #directFd: Promise<number | undefined> | undefined;

  constructor(context: TemporaryContext, fd: number, target: () => Buffer) {
    this.#context = context;
    this.#fd = fd;
    this.#target = target;
  }

  async write(data: Buffer, offsetBytes: number): Promise<void> {
    const isBlock = this.#context.isLocalDisk && data.length === BLOCK_BYTES && offsetBytes % BLOCK_BYTES === 0;
    try {
      for (let written = isBlock ? await this.#writePastCache(data, offsetBytes) : 0; written < data.length;) {
        written += await this.#context.calls.write(this.#fd, data, written, offsetBytes + written);
      }
    } catch (error) {
      throw fromSystemError(error, 'write', this.#target());
    }
  }

  async sync(): Promise<void> {
    try {
      await fsync(this.#fd);
    } catch (error) {
      throw fromSystemError(error, 'write', this.#target());
    }
  }

  async finish(mtimeUs: number, access?: TargetAccess): Promise<WriteResult> {
    const { calls, isLocalDisk } = this.#context;
    try {
      // On a mount, only a sync on the descriptor that wrote is sure to reach the server, and to hear of its errors.
      // It comes first, since data that arrives after the time was set would move the time again.
      if (!isLocalDisk) await fsync(this.#fd);
      await trySetTime(calls, this.#fd, mtimeUs);
      if (access !== undefined) await setAccessOf(calls, this.#fd, access);
      return storedAs(this.#context, await calls.fstat(this.#fd));
    } catch (error) {
      throw fromSystemError(error, 'write', this.#target());
    }
  }

  async *readBack(signal: AbortSignal): AsyncGenerator<Buffer> {
    const { calls, buffers } = this.#context;
    const buffer = buffers.take();
    let fd: number | undefined;
    try {
      const sizeBytes = Number((await calls.fstat(this.#fd)).size);
      fd = await this.#openPastCache();
      for (let position = 0; position < sizeBytes;) {
        signal.throwIfAborted();
        const bytes = await calls.read(fd ?? this.#fd, buffer, 0, position);
        if (bytes === 0) return;
        position += bytes;
        yield buffer.subarray(0, bytes);
      }
    } catch (error) {
      signal.throwIfAborted();
      throw fromSystemError(error, 'read back', this.#target());
    } finally {
      buffers.give(buffer);
      if (fd !== undefined) await calls.close(fd);
    }
  }

  async close(): Promise<void> {
    try {
      const directFd = this.#directFd && (await this.#directFd);
      if (directFd !== undefined) await this.#context.calls.close(directFd);
      await this.#context.calls.close(this.#fd);
    } catch (error) {
      throw fromSystemError(error, 'write', this.#target());
    }
  }

  /**
   * Returns how many bytes it wrote. Caching a large file costs more than writing it, and pushes out all else. Only
   * whole blocks come this way, so no piece of the cache spans both these writes and ordinary ones.
   */
  async #writePastCache(block: Buffer, offsetBytes: number): Promise<number> {
    const reopen = async (): Promise<number> =>
      POOLED_CALLS.open(`/proc/self/fd/${this.#fd}`, constants.O_WRONLY | constants.O_DIRECT);
    const fd = await (this.#directFd ??= reopen().catch(() => undefined));
    try {
      return fd === undefined ? 0 : await POOLED_CALLS.write(fd, block, 0, offsetBytes);
    } catch (error) {
      // The disk needs another alignment.
      if (codeOf(error) === 'EINVAL') return 0;
      throw error;
    }
  }

  /**
   * An ordinary read would be answered from the memory that was just written, and prove nothing about the disk.
   * Undefined if the file's mode lets nobody open it, so that only the descriptor that wrote it can read it.
   */
  async #openPastCache(): Promise<number | undefined> {
    const path = `/proc/self/fd/${this.#fd}`;
    try {
      return await this.#context.calls.open(path, constants.O_RDONLY | constants.O_DIRECT);
    } catch (error) {
      if (codeOf(error) === 'EACCES') return undefined;
      if (codeOf(error) !== 'EINVAL') throw error;
      return this.#context.calls.open(path, constants.O_RDONLY);
    }
  }
}
