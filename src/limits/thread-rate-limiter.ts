import { unlessAborted } from '../util/concurrency.ts';

/** One thread's part of the bandwidth. While no limit applies, it costs no message and no wait. */
export class ThreadRateLimiter {
  readonly #requestGrant: () => Promise<number>;
  readonly #onWait: ((sinceMs: number) => void) | undefined;
  #perSecond = Infinity;
  #creditBytes = 0;
  #refill: Promise<void> | undefined;

  constructor(requestGrant: () => Promise<number>, onWait?: (sinceMs: number) => void) {
    this.#requestGrant = requestGrant;
    this.#onWait = onWait;
  }

  get isLimited(): boolean {
    return this.#perSecond !== Infinity;
  }

  setRate(perSecond: number): void {
    if (perSecond < this.#perSecond) this.#creditBytes = 0;
    this.#perSecond = perSecond;
  }

  /** Waits until at least one byte may move, and says how many of those wanted may. */
  async take(wantedBytes: number, signal: AbortSignal): Promise<number> {
    while (this.isLimited) {
      if (this.#creditBytes > 0) {
        const bytes = Math.min(wantedBytes, this.#creditBytes);
        this.#creditBytes -= bytes;
        return bytes;
      }
      this.#refill ??= this.#requestGrant().then((bytes) => {
        this.#creditBytes += bytes;
        this.#refill = undefined;
      });
      const sinceMs = performance.now();
      await unlessAborted(this.#refill, signal);
      this.#onWait?.(sinceMs);
    }
    return wantedBytes;
  }
}
