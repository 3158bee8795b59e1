// Writes one file on a local disk or a mount.

import { closeSync, constants, writeSync } from 'node:fs';
import { codeOf } from '../../../model/ferry-error.ts';
import type { ExtendedMetadata, TargetMetadata } from '../../../model/metadata.ts';
import { statOpenFile } from '../../../system/directory-calls.ts';
import { hasHole, nextExtent } from '../../../system/holes.ts';
import { BLOCK_BYTES } from '../../block-buffers.ts';
import type { BufferPool } from '../../../util/buffer-pool.ts';
import type { Chunk, WriteResult } from '../../contract/destination.ts';
import type { WholeFile } from '../../contract/source.ts';
import type { Operation } from '../../net/errors.ts';
import type { FileStatus, Writer } from '../file-system.ts';
import { setMetadata } from '../set-metadata.ts';
import { identityOf, metadataOf, mtimeUsOf, STAT_BLOCK_BYTES, statusOf } from './attributes.ts';
import { fsync, POOLED_CALLS, type FileCalls } from './file-calls.ts';
import { holderOfFile, OF_NEW_FILE, trySetTime, type AclKind } from './metadata.ts';
import { operationError } from './system-errors.ts';

/** File systems keep holes in units of this size. */
const ZERO_PAGE = Buffer.alloc(4096);

/** What the writers of one folder share. */
export interface WriterContext {
  readonly calls: FileCalls;
  readonly buffers: BufferPool;
  readonly isLocalDisk: boolean;
  /** Called with the device of each finished file. */
  noteDevice(device: bigint): void;
}

/** A file that has been opened for writing. */
export interface NewFile {
  readonly fd: number;
  readonly aclKind: AclKind;
  /** The file has its full size already, and is a hole wherever nothing is written. */
  readonly isSparse?: boolean;
}

/** Writes, finishes and closes a new file. It blocks the thread, so it is only for a local disk. */
export async function writeAndClose(
  context: WriterContext,
  file: NewFile,
  { content, mtimeUs }: WholeFile,
  target: TargetMetadata | undefined,
): Promise<WriteResult> {
  const { fd } = file;
  try {
    let writtenBytes = 0;
    while (writtenBytes < content.length) writtenBytes += writeSync(fd, content, writtenBytes);
    await trySetTime(context.calls, fd, mtimeUs);
    const extended = target && (await setNewMetadata(context.calls, file, target));
    const stats = statOpenFile(fd);
    context.noteDevice(stats.dev);
    return {
      sizeBytes: Number(stats.size),
      mtimeUs: mtimeUsOf(stats),
      identity: identityOf(stats),
      metadata: metadataOf(stats, extended),
    };
  } finally {
    closeSync(fd);
  }
}

export class LocalWriter implements Writer {
  readonly #context: WriterContext;
  readonly #file: NewFile;
  readonly #fd: number;
  readonly #operation: Operation;
  /** A second descriptor, with `O_DIRECT`. It resolves with undefined if the file system does not support that. */
  #directFd: Promise<number | undefined> | undefined;

  constructor(context: WriterContext, file: NewFile, operation: Operation) {
    this.#context = context;
    this.#file = file;
    this.#fd = file.fd;
    this.#operation = operation;
  }

  async write(data: Buffer, offsetBytes: number): Promise<void> {
    if (!this.#file.isSparse) return this.#writeAll(data, offsetBytes);
    for (const [start, end] of nonZeroRanges(data, offsetBytes))
      await this.#writeAll(data.subarray(start, end), offsetBytes + start);
  }

  async #writeAll(data: Buffer, offsetBytes: number): Promise<void> {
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

  async finish(mtimeUs: number, target: TargetMetadata | undefined): Promise<FileStatus> {
    const { calls, isLocalDisk } = this.#context;
    try {
      // On a mount, only an fsync of the descriptor that wrote is sure to reach the server and to report its errors.
      // It comes first, because data that arrives after the time was set would change the time again.
      if (!isLocalDisk) await fsync(this.#fd);
      await trySetTime(calls, this.#fd, mtimeUs);
      const extended = target && (await setNewMetadata(calls, this.#file, target));
      const stats = await calls.fstat(this.#fd);
      this.#context.noteDevice(stats.dev);
      // A network mount may compress a file, or report its blocks late.
      const isSmaller = stats.blocks * STAT_BLOCK_BYTES < stats.size;
      // XFS sets space aside past the end of a file, so only `hasHole` is sure to notice a small hole.
      const hasHoles = this.#file.isSparse
        ? isSmaller || (await hasHole(calls.libc, this.#fd, Number(stats.size)))
        : isLocalDisk && isSmaller;
      return { ...statusOf(stats, extended), hasHoles };
    } catch (error) {
      throw operationError(error, this.#operation);
    }
  }

  /** It asks for the size again, so that verification also notices a file that has grown. */
  async *readBack(_sizeBytes: number, signal: AbortSignal): AsyncGenerator<Chunk> {
    const { calls, buffers } = this.#context;
    const buffer = buffers.acquire();
    let readFd: number | undefined;
    try {
      const sizeBytes = Number((await calls.fstat(this.#fd)).size);
      readFd = await this.#openForDirectRead();
      let offsetBytes = 0;
      while (offsetBytes < sizeBytes) {
        signal.throwIfAborted();
        const extent = this.#file.isSparse ? await nextExtent(calls.libc, this.#fd, offsetBytes, sizeBytes) : undefined;
        if (extent !== undefined && extent.startBytes > offsetBytes) {
          yield extent.startBytes - offsetBytes;
          offsetBytes = extent.startBytes;
          continue;
        }
        // Direct I/O reads whole pages.
        const extentPages = Math.ceil(((extent?.endBytes ?? Infinity) - offsetBytes) / ZERO_PAGE.length);
        const into = buffer.subarray(0, Math.min(buffer.length, extentPages * ZERO_PAGE.length));
        const readBytes = await calls.read(readFd ?? this.#fd, into, 0, offsetBytes);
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

async function setNewMetadata(
  calls: FileCalls,
  { fd, aclKind }: NewFile,
  target: TargetMetadata,
): Promise<ExtendedMetadata> {
  const before = metadataOf(await calls.fstat(fd), OF_NEW_FILE[aclKind]);
  return setMetadata(holderOfFile(calls, fd, 'file', aclKind), before, target);
}

/** Yields the ranges of `data` that are left without the file's pages that hold only zeros. */
function* nonZeroRanges(data: Buffer, offsetBytes: number): Generator<[start: number, end: number]> {
  let start = 0;
  let pageStart = 0;
  while (pageStart < data.length) {
    const pageEnd = Math.min(
      data.length,
      pageStart + ZERO_PAGE.length - ((offsetBytes + pageStart) % ZERO_PAGE.length),
    );
    if (data.compare(ZERO_PAGE, 0, pageEnd - pageStart, pageStart, pageEnd) === 0) {
      if (start < pageStart) yield [start, pageStart];
      start = pageEnd;
    }
    pageStart = pageEnd;
  }
  if (start < data.length) yield [start, data.length];
}
