// Writes a file that is whole in memory to either kind of destination, and makes it durable under its name.

import { FerryError } from '../../model/ferry-error.ts';
import type { TargetMetadata } from '../../model/metadata.ts';
import { parentOf } from '../../model/relative-path.ts';
import { KIB } from '../../model/units.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import type { Destination, FileWriter, TemporaryName, UploadOptions, WriteResult } from '../contract/destination.ts';

/** The engine gives a writer no more than this at once either. */
const WRITE_BYTES = 512 * KIB;

export interface FileToPut {
  /** Only a file system uses more of it than its path. */
  readonly name: TemporaryName;
  readonly content: Buffer;
  readonly mtimeUs: number;
  /** A file that has metadata is private until it gets that. */
  readonly metadata: TargetMetadata | undefined;
  /** The file is read back, unless the store verifies its checksum. */
  readonly readsBack: boolean;
  /** It throws if the file is not as it should be. On a file system, the file then does not get its name. */
  verify?(written: WriteResult): void;
}

/** On a file system, it replaces no file. It is too brief to be worth aborting, and the caller applies any rate limit. */
export async function putFile(destination: Destination, file: FileToPut): Promise<WriteResult> {
  const { name, content, mtimeUs, metadata } = file;
  if (destination.kind === 'object') {
    const options: UploadOptions = {
      original: { sizeBytes: content.length, mtimeUs },
      metadata,
      partBytes: content.length,
      recordsMd5: false,
      rateLimiter: { isLimited: false, take: async (wantedBytes) => wantedBytes },
      saveState: async () => {},
    };
    return writeAndVerify(await destination.beginUpload(name.path, options, NEVER_ABORTED), file);
  }
  try {
    const writer = await destination.create(name, content.length, NEVER_ABORTED, { isPrivate: metadata !== undefined });
    const written = await writeAndVerify(writer, file);
    // If the mount has gone, the file was written to the disk beneath it.
    await destination.check(NEVER_ABORTED);
    await destination.syncFiles([name], NEVER_ABORTED);
    await destination.publish(name, NEVER_ABORTED, true);
    await destination.syncDirectories([parentOf(name.path)], NEVER_ABORTED);
    return written;
  } catch (error) {
    await destination.discard(name, NEVER_ABORTED).catch(() => {});
    throw error;
  }
}

async function writeAndVerify(writer: FileWriter, file: FileToPut): Promise<WriteResult> {
  const { content, mtimeUs, metadata, readsBack } = file;
  let written: WriteResult;
  try {
    for (let offset = 0; offset < content.length; offset += WRITE_BYTES)
      await writer.write(content.subarray(offset, offset + WRITE_BYTES), offset);
    written = await writer.finish(mtimeUs, metadata);
    const needsReadBack = (readsBack && written.verifiedChecksum === undefined) || written.hasHoles;
    if (written.sizeBytes !== content.length || (needsReadBack && !(await readsBackAs(content, writer))))
      throw new FerryError('corrupt', 'verification failed: the destination holds other bytes than were written', {
        retryable: true,
      });
    file.verify?.(written);
  } catch (error) {
    await writer.close().catch(() => {});
    throw error;
  }
  // A network mount may report a failed write only when the file is closed.
  await writer.close();
  return written;
}

async function readsBackAs(content: Buffer, writer: FileWriter): Promise<boolean> {
  let offset = 0;
  for await (const chunk of writer.readBack(NEVER_ABORTED)) {
    if (typeof chunk === 'number' || !chunk.equals(content.subarray(offset, offset + chunk.length))) return false;
    offset += chunk.length;
  }
  return offset === content.length;
}
