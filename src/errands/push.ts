import { randomBytes } from 'node:crypto';
import { createReadStream, statSync } from 'node:fs';
import { parentOf, pathFrom } from '../model/relative-path.ts';
import { openDestination, type Ends } from '../stores/stores.ts';

export interface PushedFile {
  readonly localPath: string;
  /** Below the destination's prefix. */
  readonly path: string;
}

/** Puts files of this machine at a run's destination, each durably and whole before the next. */
export async function pushFiles(ends: Ends, files: readonly PushedFile[], stillAtWork: () => void): Promise<void> {
  const destination = openDestination(ends);
  const { signal } = new AbortController();
  await destination.check(signal);
  for (const file of files) {
    const name = { path: pathFrom(file.path), tag: `report-${randomBytes(6).toString('hex')}` };
    const temporary = await destination.create(name, statSync(file.localPath).size, signal);
    try {
      let offsetBytes = 0;
      for await (const chunk of createReadStream(file.localPath) as AsyncIterable<Buffer>) {
        await temporary.write(chunk, offsetBytes);
        offsetBytes += chunk.length;
        stillAtWork();
      }
      await temporary.finish(Date.now() * 1000);
      await temporary.close();
      await destination.syncContent([name], signal);
      await destination.publish(name, signal);
    } catch (error) {
      await destination.discard(name, signal);
      throw error;
    }
    await destination.syncNames([parentOf(name.path)], signal);
  }
}
