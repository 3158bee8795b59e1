// The old parts of the logs that have a line for each file. They are evidence, so they are compressed and never deleted.

import { createReadStream, createWriteStream } from 'node:fs';
import { readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { syncDirectory } from '../../system/sync-directory.ts';

const PART_SUFFIX = /^\.\d{8}T\d{6}Z-\d+$/;

/** Names sort by age. */
export function partPath(logPath: string, lastSequence: number, nowMs: number): string {
  const time = new Date(nowMs).toISOString().replace(/[-:]|\.\d+/g, '');
  return `${logPath}.${time}-${String(lastSequence).padStart(9, '0')}`;
}

/** Also finishes what a crash has cut short. */
export async function compressParts(logPath: string): Promise<void> {
  const [directory, log] = [dirname(logPath), basename(logPath)];
  for (const name of await readdir(directory)) {
    if (!name.startsWith(log) || !PART_SUFFIX.test(name.slice(log.length))) continue;
    const [part, unfinished] = [join(directory, name), join(directory, `.${name}.tmp`)];
    await pipeline(createReadStream(part), createGzip({ level: 1 }), createWriteStream(unfinished, { flush: true }));
    await rename(unfinished, `${part}.gz`);
    await syncDirectory(directory);
    await rm(part);
  }
}
