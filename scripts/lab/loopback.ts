import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export const LOOPBACK = '127.0.0.1';

/** Returns free ports on loopback. Each port stays bound until the last is found, so that they all differ. */
export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, LOOPBACK));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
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
