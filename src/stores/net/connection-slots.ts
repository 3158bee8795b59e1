import { createHash } from 'node:crypto';
import { createServer, type Server } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../model/ferry-error.ts';

/** A connection that nobody has used for this long makes way for another thread's. */
export const IDLE_MS = 250;
export const SLOT_POLL_MS = 25;

/**
 * Takes one of a server's `count` slots, which all of this machine's threads and processes share. Resolves with a way
 * to give it back, or undefined if none is free. A slot is a name among Linux's abstract sockets, so the kernel frees it
 * however its holder ends.
 */
export async function takeSlot(domain: string, count: number): Promise<(() => void) | undefined> {
  for (let slot = 0; slot < count; slot += 1) {
    const holder = await hold(domain, slot);
    if (holder !== undefined) return () => void holder.close();
  }
  return undefined;
}

export async function isAnySlotTaken(domain: string, count: number): Promise<boolean> {
  for (let slot = 0; slot < count; slot += 1) if ((await hold(domain, slot))?.close() === undefined) return true;
  return false;
}

function hold(domain: string, slot: number): Promise<Server | undefined> {
  const path = `\0ferry-${createHash('sha256').update(domain).digest('hex').slice(0, 32)}-${slot}`;
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server.once('error', (error) => (codeOf(error) === 'EADDRINUSE' ? resolve(undefined) : reject(error)));
    server.listen(path, () => resolve(server));
  });
}

/** Waits until no other thread of this machine holds the name. Returns how to let go. */
export async function lockName(name: string, signal: AbortSignal): Promise<() => void> {
  for (; ; await sleep(SLOT_POLL_MS, undefined, { signal })) {
    const unlock = await takeSlot(`name ${name}`, 1);
    if (unlock !== undefined) return unlock;
  }
}
