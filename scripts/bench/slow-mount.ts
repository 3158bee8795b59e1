import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execute } from '../lab/programs.ts';
import { Server } from '../lab/server.ts';

const SHIM = fileURLToPath(new URL('slow-replies.c', import.meta.url));

export interface SlowMount {
  readonly path: string;
  /** The folder behind the mount, which has the same files without the delay. */
  readonly backingPath: string;
  stop(): Promise<void>;
}

/** Starts a FUSE mount that serves any number of calls at once, and delays each call by `delayMs`. */
export async function startSlowMount(parent: string, delayMs: number): Promise<SlowMount> {
  const server = await Server.prepare(parent);
  const path = join(server.directory, 'mount');
  const backingPath = join(server.directory, 'backing');
  const library = join(server.directory, 'slow.so');
  for (const folder of [path, backingPath]) mkdirSync(folder);
  writeFileSync(join(backingPath, 'up'), '');
  await execute('cc', ['-shared', '-fPIC', `-DDELAY_US=${delayMs * 1000}`, '-o', library, SHIM]);
  server.isUp = async () => existsSync(join(path, 'up'));
  // Without `big_writes`, FUSE 2 makes a call of each 4 KiB that is written. With it, a call takes 128 KiB.
  await server.launch('bindfs', ['-f', '--multithreaded', '-o', 'big_writes', backingPath, path], {
    LD_PRELOAD: library,
  });
  return { path, backingPath, stop: () => execute('umount', [path]).then(() => server.stop()) };
}
