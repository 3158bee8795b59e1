import { setImmediate as nextTurn } from 'node:timers/promises';

const BREATH_MS = 5;

/** Blocking calls never give the event loop a turn, so a thread that makes only those would hear no message or timer. */
export class EventLoopYielder {
  #lastMs = 0;

  get isDue(): boolean {
    return performance.now() - this.#lastMs > BREATH_MS;
  }

  /** Resolves with the time at its end. */
  async yieldNow(): Promise<number> {
    await nextTurn();
    return (this.#lastMs = performance.now());
  }
}
