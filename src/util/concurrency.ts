import { setMaxListeners } from 'node:events';

/**
 * Runs `work` on each item, in `concurrency` loops that take items from one iterator. `loopIndex` tells the loops
 * apart. After an error no further item starts. The error is thrown only when all loops have ended, so the caller can
 * clean up safely.
 */
export async function forEachConcurrently<Item>(
  items: Iterable<Item>,
  concurrency: number,
  work: (item: Item, loopIndex: number) => Promise<void>,
): Promise<void> {
  const iterator = items[Symbol.iterator]();
  const errors: unknown[] = [];
  const runLoop = async (loopIndex: number): Promise<void> => {
    try {
      let next = iterator.next();
      while (!next.done && errors.length === 0) {
        await work(next.value, loopIndex);
        next = iterator.next();
      }
    } catch (error) {
      errors.push(error);
    }
  };
  await Promise.all(Array.from({ length: concurrency }, (_, loopIndex) => runLoop(loopIndex)));
  if (errors.length > 0) throw errors[0];
}

/** Waits for `work`, but rejects as soon as the signal fires. The work itself continues. */
export function unlessAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    if (signal.aborted) onAbort();
    else signal.addEventListener('abort', onAbort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort));
  });
}

/** Returns a controller whose signal may have any number of listeners without a warning from Node. */
export function sharedAbortController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

/** The delay before a retry during an outage. It stays short, so that a job continues soon after the outage ends. */
export function outageRetryDelayMs(consecutiveFailures: number): number {
  return Math.min(5000, 500 * 2 ** consecutiveFailures);
}

/** A signal for work that must run to its end, such as committing what has been copied, or that nothing ever stops. */
export const NEVER_ABORTED: AbortSignal = sharedAbortController().signal;
