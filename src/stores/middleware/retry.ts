import { setTimeout as sleep } from 'node:timers/promises';
import { TransientError } from '../net/errors.ts';

/** A server that is gone should be noticed soon. A server that says it is busy is worth waiting for. */
const MAX_ATTEMPTS = { broken: 3, busy: 12 };
const FIRST_DELAY_MS = 100;
const MAX_DELAY_MS = 5000;
const MAX_SHARED_DELAY_MS = 1000;

/**
 * Retries a request after a `TransientError`, with exponential backoff. One instance serves all of a thread's requests
 * to one store: after an error they all pause, and random jitter keeps them from continuing at the same instant.
 *
 * It wraps single requests and not a store's methods, because a listing or a transfer can repeat only the request that
 * opens it.
 */
export class Backoff {
  /** How many requests have been sent again. The server may have carried out the first attempt all the same. */
  retryCount = 0;
  #pausedUntilMs = 0;

  async run<Result>(attempt: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
    let failedAttempts = 0;
    let ownDelayMs = 0;
    while (true) {
      signal.throwIfAborted();
      const delayMs = Math.max(ownDelayMs, this.#pausedUntilMs - performance.now());
      if (delayMs > 0) await sleep(delayMs * (1 + Math.random()), undefined, { signal });
      try {
        return await attempt();
      } catch (error) {
        failedAttempts += 1;
        if (!(error instanceof TransientError) || failedAttempts >= MAX_ATTEMPTS[error.nature]) throw error;
        this.retryCount += 1;
        ownDelayMs = Math.min(MAX_DELAY_MS, FIRST_DELAY_MS * 2 ** (failedAttempts - 1));
        const sharedDelayMs = Math.min(MAX_SHARED_DELAY_MS, ownDelayMs);
        this.#pausedUntilMs = Math.max(this.#pausedUntilMs, performance.now() + sharedDelayMs);
      }
    }
  }
}
