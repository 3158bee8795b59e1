// The rotated parts of the logs that have a line for each file. They are evidence of what was copied, so they are
// compressed and never deleted.

import { createReadStream, createWriteStream } from 'node:fs';
import { readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { syncDirectory } from '../../system/sync-directory.ts';

const PART_SUFFIX = /^\.\d{8}T\d{6}Z-\d+$/;

/** Returns the path for a rotated part. The names sort from the oldest to the newest. */
export function partPath(logPath: string, lastSequence: number, nowMs: number): string {
  const time = new Date(nowMs).toISOString().replace(/[-:]|\.\d+/g, '');
  return `${logPath}.${time}-${String(lastSequence).padStart(9, '0')}`;
}

/** Compresses all rotated parts of a log, including any whose compression a crash has interrupted. */
export async function compressParts(logPath: string): Promise<void> {
  const directory = dirname(logPath);
  const logName = basename(logPath);
  for (const name of await readdir(directory)) {
    if (!name.startsWith(logName) || !PART_SUFFIX.test(name.slice(logName.length))) continue;
    const part = join(directory, name);
    const temporary = join(directory, `.${name}.tmp`);
    await pipeline(createReadStream(part), createGzip({ level: 1 }), createWriteStream(temporary, { flush: true }));
    await rename(temporary, `${part}.gz`);
    await syncDirectory(directory);
    await rm(part);
  }
}
