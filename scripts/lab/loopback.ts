import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type ListenOptions, type Server } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../src/model/ferry-error.ts';

export const LOOPBACK = '127.0.0.1';

/** Linux gives ports from 32768 on to outgoing connections, so one of those could be taken before a slow server binds it. */
const PORT_RANGE = [20_000, 32_768] as const;

/** Returns free ports on loopback. No other call, in any process, gets one of them until this process has ended. */
export function freePorts(count: number): Promise<number[]> {
  return Promise.all(Array.from({ length: count }, freePort));
}

async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(...PORT_RANGE);
    // An abstract socket serves as a lock that ends with its process.
    const lock = await listenIfFree({ path: `\0ferry-lab-port-${port}` });
    const trial = lock && (await listenIfFree({ port, host: LOOPBACK }));
    if (trial === undefined) continue;
    await once(trial.close(), 'close');
    return port;
  }
}

async function listenIfFree(address: ListenOptions): Promise<Server | undefined> {
  const server = createServer().listen(address);
  try {
    await once(server, 'listening');
    return server.unref();
  } catch (error) {
    if (codeOf(error) !== 'EADDRINUSE') throw error;
    return undefined;
  }
}

/**
 * Polls `check` until its result is neither false nor undefined, and returns that result. The timeout only keeps a
 * failure from hanging the caller.
 */
export async function until<Result>(
  what: string,
  check: () => Promise<Result | false | undefined> | Result | false | undefined,
  { everyMs = 20, timeoutMs = 120_000 } = {},
): Promise<Result> {
  const startMs = performance.now();
  while (performance.now() - startMs < timeoutMs) {
    const result = await check();
    if (result !== false && result !== undefined) return result;
    await sleep(everyMs);
  }
  throw new Error(`gave up waiting for ${what}`);
}
