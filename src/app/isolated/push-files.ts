import { randomBytes } from 'node:crypto';
import { createReadStream, statSync } from 'node:fs';
import { parentOf, pathFrom } from '../../model/relative-path.ts';
import { MIB } from '../../model/units.ts';
import type { TemporaryName } from '../../stores/contract.ts';
import { openDestination, type StoreConfig } from '../../stores/open.ts';

/** A whole number of a read stream's chunks. */
const PART_BYTES = 8 * MIB;

export interface PushedFile {
  readonly localPath: string;
  /** Below the destination's prefix. */
  readonly path: string;
}

/** Puts files of this machine at a run's destination, each durably and whole before the next. */
export async function pushFiles(ends: StoreConfig, files: readonly PushedFile[], heartbeat: () => void): Promise<void> {
  const destination = await openDestination(ends);
  const { signal } = new AbortController();
  await destination.check(signal);
  for (const file of files) {
    let name: TemporaryName = { path: pathFrom(file.path), tag: `report-${randomBytes(6).toString('hex')}` };
    const original = { sizeBytes: statSync(file.localPath).size, mtimeUs: Date.now() * 1000 };
    const temporary = await destination.create(name, original.sizeBytes, signal, {
      original,
      partBytes: PART_BYTES,
      recordsMd5: false,
      rateLimiter: { isLimited: false, take: async (bytes) => bytes },
      saveState: async (upload) => void (name = { ...name, upload }),
    });
    try {
      let offsetBytes = 0;
      for await (const chunk of createReadStream(file.localPath) as AsyncIterable<Buffer>) {
        await temporary.write(chunk, offsetBytes);
        offsetBytes += chunk.length;
        heartbeat();
      }
      await temporary.finish(original.mtimeUs);
      await temporary.close();
      await destination.syncFiles([name], signal);
      await destination.publish(name, signal);
    } catch (error) {
      await destination.discard(name, signal);
      throw error;
    }
    await destination.syncDirectories([parentOf(name.path)], signal);
  }
}
