import { setMaxListeners } from 'node:events';

/**
 * Runs `work` on each item, `lanes` at a time. After an error no further item starts, and the error is thrown only
 * once all lanes have stopped, so the caller may clean up knowing that nothing still runs.
 */
export async function forEachConcurrently<Item>(
  items: Iterable<Item>,
  concurrency: number,
  work: (item: Item, lane: number) => Promise<void>,
): Promise<void> {
  const iterator = items[Symbol.iterator]();
  const errors: unknown[] = [];
  const runLane = async (lane: number): Promise<void> => {
    try {
      for (let next = iterator.next(); !next.done && errors.length === 0; next = iterator.next()) {
        await work(next.value, lane);
      }
    } catch (error) {
      errors.push(error);
    }
  };
  await Promise.all(Array.from({ length: concurrency }, (_, lane) => runLane(lane)));
  if (errors.length > 0) throw errors[0];
}

/** Stops waiting, though not the work itself, when the signal fires. */
export function unlessAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    if (signal.aborted) onAbort();
    else signal.addEventListener('abort', onAbort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort));
  });
}

/** A controller whose signal many lanes may listen to at once. */
export function sharedAbortController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

/** The pause before trying a troubled store again. It stays short, so that a job resumes soon after the cause is gone. */
export function outageRetryDelayMs(failuresInARow: number): number {
  return Math.min(5000, 500 * 2 ** failuresInARow);
}
