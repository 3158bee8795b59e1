// Writes one file on a local disk or a mount.

import { closeSync, constants, fstatSync, writeSync } from 'node:fs';
import type { TargetAccess } from '../../../model/access.ts';
import { codeOf } from '../../../model/ferry-error.ts';
import { BLOCK_BYTES } from '../../../util/block-buffers.ts';
import type { BufferPool } from '../../../util/buffer-pool.ts';
import type { WholeFile, WriteResult } from '../../contract.ts';
import type { Operation } from '../../net/errors.ts';
import type { FileStatus, Writer } from '../file-system.ts';
import { accessOf, identityOf, mtimeUsOf, statusOf } from './attributes.ts';
import { AS_BIGINT, fsync, POOLED_CALLS, type FileCalls } from './file-calls.ts';
import { setAccessOf, trySetTime } from './metadata.ts';
import { operationError } from './system-errors.ts';

const STAT_BLOCK_BYTES = 512n;

/** What the writers of one folder share. */
export interface WriterContext {
  readonly calls: FileCalls;
  readonly buffers: BufferPool;
  readonly isLocalDisk: boolean;
  /** Called with the device of each finished file. */
  noteDevice(device: bigint): void;
}

/** Writes, finishes and closes a new file. It blocks the thread, so it is only for a local disk. */
export async function writeAndClose(
  context: WriterContext,
  fd: number,
  { content, mtimeUs }: WholeFile,
  access: TargetAccess | undefined,
): Promise<WriteResult> {
  try {
    let writtenBytes = 0;
    while (writtenBytes < content.length) writtenBytes += writeSync(fd, content, writtenBytes);
    await trySetTime(context.calls, fd, mtimeUs);
    if (access !== undefined) await setAccessOf(context.calls, fd, access);
    const stats = fstatSync(fd, AS_BIGINT);
    context.noteDevice(stats.dev);
    return {
      sizeBytes: Number(stats.size),
      mtimeUs: mtimeUsOf(stats),
      identity: identityOf(stats),
      access: accessOf(stats),
    };
  } finally {
    closeSync(fd);
  }
}

export class LocalWriter implements Writer {
  readonly #context: WriterContext;
  readonly #fd: number;
  readonly #operation: Operation;
  /** A second descriptor, with `O_DIRECT`. It resolves with undefined if the file system does not support that. */
  #directFd: Promise<number | undefined> | undefined;

  constructor(context: WriterContext, fd: number, operation: Operation) {
    this.#context = context;
    this.#fd = fd;
    this.#operation = operation;
  }

  async write(data: Buffer, offsetBytes: number): Promise<void> {
    const { calls, isLocalDisk } = this.#context;
    const isBlock = isLocalDisk && data.length === BLOCK_BYTES && offsetBytes % BLOCK_BYTES === 0;
    try {
      let writtenBytes = isBlock ? await this.#writeDirect(data, offsetBytes) : 0;
      while (writtenBytes < data.length) {
        writtenBytes += await calls.write(this.#fd, data, writtenBytes, offsetBytes + writtenBytes);
      }
    } catch (error) {
      throw operationError(error, this.#operation);
    }
  }

  async sync(): Promise<void> {
    try {
      await fsync(this.#fd);
    } catch (error) {
      throw operationError(error, this.#operation);
    }
  }

  async finish(mtimeUs: number, access: TargetAccess | undefined): Promise<FileStatus> {
    const { calls, isLocalDisk } = this.#context;
    try {
      // On a mount, only an fsync of the descriptor that wrote is sure to reach the server and to report its errors.
      // It comes first, because data that arrives after the time was set would change the time again.
      if (!isLocalDisk) await fsync(this.#fd);
      await trySetTime(calls, this.#fd, mtimeUs);
      if (access !== undefined) await setAccessOf(calls, this.#fd, access);
      const stats = await calls.fstat(this.#fd);
      this.#context.noteDevice(stats.dev);
      // A network mount may compress a file, or report its blocks late.
      return { ...statusOf(stats), hasHoles: isLocalDisk && stats.blocks * STAT_BLOCK_BYTES < stats.size };
    } catch (error) {
      throw operationError(error, this.#operation);
    }
  }

  /** It asks for the size again, so that verification also notices a file that has grown. */
  async *readBack(_sizeBytes: number, signal: AbortSignal): AsyncGenerator<Buffer> {
    const { calls, buffers } = this.#context;
    const buffer = buffers.acquire();
    let readFd: number | undefined;
    try {
      const sizeBytes = Number((await calls.fstat(this.#fd)).size);
      readFd = await this.#openForDirectRead();
      let offsetBytes = 0;
      while (offsetBytes < sizeBytes) {
        signal.throwIfAborted();
        const readBytes = await calls.read(readFd ?? this.#fd, buffer, 0, offsetBytes);
        if (readBytes === 0) return;
        offsetBytes += readBytes;
        yield buffer.subarray(0, readBytes);
      }
    } catch (error) {
      signal.throwIfAborted();
      throw operationError(error, { ...this.#operation, verb: 'read back' });
    } finally {
      buffers.release(buffer);
      if (readFd !== undefined) await calls.close(readFd);
    }
  }

  async close(): Promise<void> {
    try {
      const directFd = this.#directFd && (await this.#directFd);
      if (directFd !== undefined) await this.#context.calls.close(directFd);
      await this.#context.calls.close(this.#fd);
    } catch (error) {
      throw operationError(error, this.#operation);
    }
  }

  /**
   * Writes past the page cache, and returns how many bytes it wrote. Caching a large file costs more than writing it,
   * and evicts everything else. Only whole blocks come this way, so no cached page holds both kinds of write.
   */
  async #writeDirect(block: Buffer, offsetBytes: number): Promise<number> {
    this.#directFd ??= this.#openForDirectWrite();
    const fd = await this.#directFd;
    try {
      return fd === undefined ? 0 : await POOLED_CALLS.write(fd, block, 0, offsetBytes);
    } catch (error) {
      // The disk needs another alignment.
      if (codeOf(error) === 'EINVAL') return 0;
      throw error;
    }
  }

  async #openForDirectWrite(): Promise<number | undefined> {
    try {
      return await POOLED_CALLS.open(`/proc/self/fd/${this.#fd}`, constants.O_WRONLY | constants.O_DIRECT);
    } catch {
      return undefined;
    }
  }

  /**
   * An ordinary read would be answered from the page cache, and would prove nothing about the disk. Returns undefined
   * if the file's mode lets nobody open it, so that only the descriptor that wrote it can read it.
   */
  async #openForDirectRead(): Promise<number | undefined> {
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
