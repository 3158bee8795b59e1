import { afterAll, beforeAll, onTestFinished } from 'vitest';

/**
 * Starts a server before the first test of a file, and stops it after the last. The result's `server` is set once the
 * tests begin.
 */
export function serverForFile(start) {
  const holder = {};
  beforeAll(async () => void (holder.server = await start()));
  afterAll(() => holder.server?.stop());
  return holder;
}

/** Resolves with the server once it has started, and stops it when the current test ends. */
export async function stopAfterTest(starting) {
  const server = await starting;
  onTestFinished(() => (server.stop ?? server.close).call(server));
  return server;
}
