import { unlessAborted } from '../util/concurrency.ts';

/**
 * Limits the bytes, or the files, of one copying thread, with grants that it requests from the worker. While no limit
 * applies, it sends no message and never waits.
 */
export class ThreadRateLimiter {
  readonly #requestGrant: () => Promise<number>;
  readonly #onWait: ((sinceMs: number) => void) | undefined;
  #perSecond = Infinity;
  #credit = 0;
  #refill: Promise<void> | undefined;

  constructor(requestGrant: () => Promise<number>, onWait?: (sinceMs: number) => void) {
    this.#requestGrant = requestGrant;
    this.#onWait = onWait;
  }

  get isLimited(): boolean {
    return this.#perSecond !== Infinity;
  }

  setRate(perSecond: number): void {
    if (perSecond < this.#perSecond) this.#credit = 0;
    this.#perSecond = perSecond;
  }

  /** Waits until at least one byte or file is allowed, and returns how many of the wanted ones are. */
  async take(wanted: number, signal: AbortSignal): Promise<number> {
    while (this.isLimited) {
      if (this.#credit > 0) {
        const amount = Math.min(wanted, this.#credit);
        this.#credit -= amount;
        return amount;
      }
      this.#refill ??= this.#requestGrant().then((amount) => {
        this.#credit += amount;
        this.#refill = undefined;
      });
      const sinceMs = performance.now();
      await unlessAborted(this.#refill, signal);
      this.#onWait?.(sinceMs);
    }
    return wanted;
  }
}
