// Reads one version of a local file, and notices if the file changes meanwhile.

import { closeSync, constants, readSync } from 'node:fs';
import type { Signature } from '../../../model/entry.ts';
import { NO_EXTENDED_METADATA, type Metadata } from '../../../model/metadata.ts';
import { openAt, statOpenFile, type FileStats } from '../../../system/directory-calls.ts';
import { hasHole, nextExtent } from '../../../system/holes.ts';
import { callSync, cPath, failedWith } from '../../../system/libc.ts';
import type { RangeReader, SourceFile, WholeFile } from '../../contract/source.ts';
import { changedError, storeError, type Operation } from '../../net/errors.ts';
import { allocatedBytesOf, metadataOf, signatureOf } from './attributes.ts';
import { BLOCKING_CALLS, type FileCalls } from './file-calls.ts';
import { operationError } from './system-errors.ts';

const AT_EMPTY_PATH = 0x1000;
const AT_STATX_FORCE_SYNC = 0x2000;
const STATX_BASIC_STATS = 0x7ff;
const STATX_BYTES = 256;

function isUnchanged(before: FileStats, after: FileStats): boolean {
  return after.size === before.size && after.mtimeNs === before.mtimeNs && after.ctimeNs === before.ctimeNs;
}

/**
 * Reads a small file in one step. It blocks the thread, so it is only for a local disk. Returns undefined if the file
 * is too large, has holes, an ACL or other attributes, changes or cannot be read. The caller then opens it in the ordinary way.
 */
export function readWhole(directoryFd: number, name: string, flags: number, into: Buffer): WholeFile | undefined {
  try {
    const fd = openAt(directoryFd, name, flags);
    try {
      const stats = statOpenFile(fd);
      const sizeBytes = Number(stats.size);
      const isRead = stats.isFile() && sizeBytes <= into.length && readSync(fd, into, 0, sizeBytes, 0) === sizeBytes;
      const isPlain = isRead && allocatedBytesOf(stats) === undefined && !hasAttributes(fd);
      if (!isPlain || !isUnchanged(stats, statOpenFile(fd))) return undefined;
      const metadata = metadataOf(stats, NO_EXTENDED_METADATA);
      const signature = signatureOf(stats);
      return { content: into.subarray(0, sizeBytes), sizeBytes, mtimeUs: signature.mtimeUs, metadata, signature };
    } finally {
      closeSync(fd);
    }
  } catch {
    return undefined;
  }
}

function hasAttributes(fd: number): boolean {
  const namesBytes = callSync('flistxattr', fd, null, 0);
  return namesBytes !== 0 && !failedWith(namesBytes, 'ENOTSUP');
}

export class LocalFile implements SourceFile {
  allocatedBytes: number | undefined;
  hasHoles = false;
  nextExtent: SourceFile['nextExtent'];
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  readonly metadata: Metadata;
  readonly signature: Signature;
  readonly #calls: FileCalls;
  readonly #operation: Operation;
  readonly #fd: number;
  readonly #stats: FileStats;

  constructor(calls: FileCalls, operation: Operation, fd: number, stats: FileStats, metadata: Metadata) {
    this.metadata = metadata;
    this.sizeBytes = Number(stats.size);
    this.signature = signatureOf(stats);
    this.mtimeUs = this.signature.mtimeUs;
    this.#calls = calls;
    this.#operation = operation;
    this.#fd = fd;
    this.#stats = stats;
  }

  /** Call it once, for a file that takes less space than its size. That alone may also mean that it is compressed. */
  async findHoles(allocatedBytes: number): Promise<void> {
    const { libc } = this.#calls;
    this.hasHoles = await hasHole(libc, this.#fd, this.sizeBytes);
    // Before version 4.2, NFS shows no holes. Its zeros are read, and become holes in the copy.
    if (this.hasHoles || this.#calls !== BLOCKING_CALLS) this.allocatedBytes = allocatedBytes;
    if (!this.hasHoles) return;
    this.nextExtent = (offsetBytes) =>
      nextExtent(libc, this.#fd, offsetBytes, this.sizeBytes).catch((error: unknown) => {
        throw operationError(error, this.#operation);
      });
  }

  /** It includes the change time, because a writer can set the modification time back. */
  get version(): string {
    const { ino, size, mtimeNs, ctimeNs } = this.#stats;
    return `${ino}:${size}:${mtimeNs}:${ctimeNs}`;
  }

  range(offsetBytes: number, _lengthBytes: number, signal: AbortSignal): RangeReader {
    let positionBytes = offsetBytes;
    return {
      read: async (into) => {
        signal.throwIfAborted();
        try {
          let filledBytes = 0;
          while (filledBytes < into.length) {
            const bytes = await this.#calls.read(this.#fd, into, filledBytes, positionBytes);
            if (bytes === 0) throw storeError('changed', 'it shrank while it was being copied', this.#operation);
            filledBytes += bytes;
            positionBytes += bytes;
          }
        } catch (error) {
          throw operationError(error, this.#operation);
        }
      },
      close: () => {},
    };
  }

  async requireUnchanged(): Promise<void> {
    try {
      if (!isUnchanged(this.#stats, await this.#freshStats())) {
        throw changedError(this.#operation);
      }
    } catch (error) {
      throw operationError(error, this.#operation);
    }
  }

  async close(): Promise<void> {
    try {
      await this.#calls.close(this.#fd);
    } catch {
      // Nothing was written, so nothing can be lost.
    }
  }

  /** A mount answers `fstat` from its cache, which may be a minute old, unless it is made to ask its server. */
  async #freshStats(): Promise<FileStats> {
    const calls = this.#calls;
    if (calls !== BLOCKING_CALLS) {
      const flags = AT_EMPTY_PATH | AT_STATX_FORCE_SYNC;
      const result = await calls.libc(
        'statx',
        this.#fd,
        cPath(''),
        flags,
        STATX_BASIC_STATS,
        Buffer.alloc(STATX_BYTES),
      );
      // Linux before 4.11 lacks `statx`. On NFS, opening the file again also refreshes the cache.
      if (result < 0) await calls.close(await calls.open(`/proc/self/fd/${this.#fd}`, constants.O_RDONLY));
    }
    return calls.fstat(this.#fd);
  }
}
