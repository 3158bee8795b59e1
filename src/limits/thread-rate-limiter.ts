import { unlessAborted } from '../util/concurrency.ts';

const AT_ONCE_SECONDS = 0.05;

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
  #refillStartMs = 0;
  #pastRefillsMs = 0;

  constructor(requestGrant: () => Promise<number>, onWait?: (sinceMs: number) => void) {
    this.#requestGrant = requestGrant;
    this.#onWait = onWait;
  }

  get isLimited(): boolean {
    return this.#perSecond !== Infinity;
  }

  /** For how long in all a grant has been awaited, including the one that is awaited now. */
  get waitedMs(): number {
    return this.#pastRefillsMs + (this.#refill === undefined ? 0 : performance.now() - this.#refillStartMs);
  }

  /** Whether this many may pass in one go, because the limit allows them within a small part of a second. */
  allowsAtOnce(amount: number): boolean {
    return amount <= this.#perSecond * AT_ONCE_SECONDS;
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
      this.#refill ??= this.#awaitGrant();
      const sinceMs = performance.now();
      await unlessAborted(this.#refill, signal);
      this.#onWait?.(sinceMs);
    }
    return wanted;
  }

  async takeAll(wanted: number, signal: AbortSignal): Promise<void> {
    let left = wanted;
    while (left > 0) left -= await this.take(left, signal);
  }

  async #awaitGrant(): Promise<void> {
    this.#refillStartMs = performance.now();
    const amount = await this.#requestGrant();
    this.#credit += amount;
    this.#pastRefillsMs = this.waitedMs;
    this.#refill = undefined;
  }
}

export function noLimit(): ThreadRateLimiter {
  return new ThreadRateLimiter(async () => Infinity);
}
