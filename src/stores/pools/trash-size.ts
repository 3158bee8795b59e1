import { lstatSync, opendirSync, type Dir, type OpenDirOptions } from 'node:fs';
import { TRASH_FOLDER } from '../../model/reserved-names.ts';

/** A full pool is tried again every few seconds, so no more than this many entries are looked at. */
const MAX_ENTRIES = 20_000;
const AS_BYTES = { encoding: 'buffer' } as unknown as OpenDirOptions;

export interface TrashSize {
  readonly files: number;
  readonly bytes: number;
  /** The trash holds more than was counted. */
  readonly isPartial: boolean;
}

/** Adds up the trash of a local folder. It is only for a message, so it leaves out what it cannot read. */
export function measureTrash(folder: string): TrashSize {
  const pending = [Buffer.from(folder + TRASH_FOLDER)];
  let files = 0;
  let bytes = 0;
  let entryCount = 0;
  while (pending.length > 0 && entryCount < MAX_ENTRIES) {
    const directory = pending.pop() as Buffer;
    let stream: Dir | undefined;
    try {
      stream = opendirSync(directory, AS_BYTES);
      let entry = stream.readSync();
      while (entry !== null && entryCount < MAX_ENTRIES) {
        const path = Buffer.concat([directory, Buffer.from('/'), Buffer.from(entry.name)]);
        const stats = lstatSync(path);
        if (stats.isDirectory()) {
          pending.push(path);
        } else {
          files += 1;
          bytes += stats.size;
        }
        entryCount += 1;
        entry = stream.readSync();
      }
    } catch {
      // There is no trash, or someone is emptying it.
    } finally {
      stream?.closeSync();
    }
  }
  return { files, bytes, isPartial: entryCount >= MAX_ENTRIES };
}
