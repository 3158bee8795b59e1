import { setTimeout as sleep } from 'node:timers/promises';
import { TransientError } from '../net/errors.ts';

/** A server that is gone should be noticed soon. One that says it is busy is worth waiting for. */
const TRIES = { broken: 3, busy: 12 };
const FIRST_PAUSE_MS = 100;
const MAX_PAUSE_MS = 5000;
const MAX_SHARED_PAUSE_MS = 1000;

/** Tries again after `Passing` errors. All of a thread's requests to one store pause together, and go on scattered. */
export class Backoff {
  /** How many requests have been sent again. The server may have carried out the first all the same. */
  repeats = 0;
  #pausedUntilMs = 0;

  async run<Result>(attempt: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
    for (let tries = 1, ownPauseMs = 0; ; tries += 1) {
      signal.throwIfAborted();
      const pauseMs = Math.max(ownPauseMs, this.#pausedUntilMs - performance.now());
      if (pauseMs > 0) await sleep(pauseMs * (1 + Math.random()), undefined, { signal });
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof TransientError) || tries >= TRIES[error.nature]) throw error;
        this.repeats += 1;
        ownPauseMs = Math.min(MAX_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (tries - 1));
        this.#pausedUntilMs = Math.max(
          this.#pausedUntilMs,
          performance.now() + Math.min(MAX_SHARED_PAUSE_MS, ownPauseMs),
        );
      }
    }
  }
}
