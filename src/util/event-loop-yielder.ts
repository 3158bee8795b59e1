import { setImmediate as nextTurn } from 'node:timers/promises';

const YIELD_INTERVAL_MS = 5;

/**
 * Lets the event loop run at intervals. A thread that makes only blocking calls would otherwise never handle a message
 * or a timer.
 */
export class EventLoopYielder {
  #lastYieldMs = 0;

  get isDue(): boolean {
    return performance.now() - this.#lastYieldMs > YIELD_INTERVAL_MS;
  }

  /** Resolves with the value of `performance.now()` after the yield. */
  async yieldNow(): Promise<number> {
    await nextTurn();
    this.#lastYieldMs = performance.now();
    return this.#lastYieldMs;
  }
}
