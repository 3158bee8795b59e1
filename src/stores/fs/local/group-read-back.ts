// Reads a group of small files back from a local disk, past the page cache.

import { closeSync, constants, readSync } from 'node:fs';
import { codeOf } from '../../../model/ferry-error.ts';
import { nameOf, parentOf, type RelativePath } from '../../../model/relative-path.ts';
import { AsyncReads, MAX_READS, type FileRead } from '../../../system/async-reads.ts';
import { openAt } from '../../../system/directory-calls.ts';
import type { BufferPool } from '../../../util/buffer-pool.ts';
import { CRC32C } from '../../../util/crc.ts';
import type { ExpectedContent } from '../../contract/destination.ts';
import type { LocalFolder } from './folder.ts';

const PAGE_BYTES = 4096;
const READ_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

export interface ExpectedFile extends ExpectedContent {
  readonly path: RelativePath;
}

interface OpenFile extends FileRead {
  readonly index: number;
}

/** Returns, for each file, whether it holds exactly the expected content. `buffers` are aligned to pages, and hold any one file. */
export async function readBackGroup(
  folder: LocalFolder,
  files: readonly ExpectedFile[],
  buffers: BufferPool,
): Promise<boolean[]> {
  const isIntact = files.map(() => false);
  const buffer = buffers.acquire();
  const batch: OpenFile[] = [];
  let usedBytes = 0;
  const checkBatch = (): void => {
    const results = AsyncReads.ofThisThread()?.readAll(batch, buffer) ?? batch.map((read) => readAlone(read, buffer));
    for (const [at, { index, startBytes }] of batch.entries()) {
      const { sizeBytes, crc32c } = files[index] as ExpectedFile;
      isIntact[index] =
        results[at] === sizeBytes && CRC32C.of(buffer.subarray(startBytes, startBytes + sizeBytes)) === crc32c;
    }
    for (const { fd } of batch.splice(0)) closeSync(fd);
    usedBytes = 0;
  };
  try {
    for (const [index, { path, sizeBytes }] of files.entries()) {
      // Direct I/O reads whole pages. The read reaches past the expected end, so that it notices a file that has grown.
      const lengthBytes = (Math.floor(sizeBytes / PAGE_BYTES) + 1) * PAGE_BYTES;
      if (batch.length === MAX_READS || usedBytes + lengthBytes > buffer.length) checkBatch();
      const fd = await folder.directories
        .use(parentOf(path), (parent) => openPastCache(parent.fd, nameOf(path)))
        .catch(() => undefined);
      if (fd === undefined) continue;
      batch.push({ index, fd, startBytes: usedBytes, lengthBytes });
      usedBytes += lengthBytes;
    }
    checkBatch();
    return isIntact;
  } finally {
    for (const { fd } of batch) closeSync(fd);
    buffers.release(buffer);
  }
}

function openPastCache(directoryFd: number, name: string): number {
  try {
    return openAt(directoryFd, name, READ_FLAGS | constants.O_DIRECT);
  } catch (error) {
    if (codeOf(error) !== 'EINVAL') throw error;
    return openAt(directoryFd, name, READ_FLAGS);
  }
}

function readAlone({ fd, startBytes, lengthBytes }: FileRead, into: Buffer): number | undefined {
  try {
    return readSync(fd, into, startBytes, lengthBytes, 0);
  } catch {
    return undefined;
  }
}
