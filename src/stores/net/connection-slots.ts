// Limits and locks that all threads and processes of one machine share.

import { createHash } from 'node:crypto';
import { createServer, type Server } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../model/ferry-error.ts';

/** A connection that is idle for this long is closed, so that another thread can have its slot. */
export const IDLE_MS = 250;
export const SLOT_POLL_MS = 25;

/**
 * Takes one of a server's `count` connection slots. Resolves with a function that releases it, or with undefined if
 * none is free. A slot is an abstract Unix socket, so the kernel frees it even if its holder crashes.
 */
export async function takeSlot(domain: string, count: number): Promise<(() => void) | undefined> {
  for (let slot = 0; slot < count; slot += 1) {
    const socket = await bindSlot(domain, slot);
    if (socket !== undefined)
      return () => {
        socket.close();
      };
  }
  return undefined;
}

export async function isAnySlotTaken(domain: string, count: number): Promise<boolean> {
  for (let slot = 0; slot < count; slot += 1) {
    const socket = await bindSlot(domain, slot);
    if (socket === undefined) return true;
    socket.close();
  }
  return false;
}

/** Resolves with undefined if the slot is taken. */
function bindSlot(domain: string, slot: number): Promise<Server | undefined> {
  const path = `\0ferry-${createHash('sha256').update(domain).digest('hex').slice(0, 32)}-${slot}`;
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server.once('error', (error) => (codeOf(error) === 'EADDRINUSE' ? resolve(undefined) : reject(error)));
    server.listen(path, () => resolve(server));
  });
}

/** Waits until no other thread of this machine holds the lock on the name. Returns a function that releases it. */
export async function lockName(name: string, signal: AbortSignal): Promise<() => void> {
  for (;;) {
    const unlock = await takeSlot(`name ${name}`, 1);
    if (unlock !== undefined) return unlock;
    await sleep(SLOT_POLL_MS, undefined, { signal });
  }
}
