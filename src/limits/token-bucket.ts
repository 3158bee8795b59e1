/** A bucket keeps unused tokens for this long. That covers a slow commit, and adds at most 2% to any 10 seconds. */
export const BURST_MS = 200;

/**
 * A token bucket whose balance may be negative. Any amount may be spent while the balance is not negative, and the next
 * spender waits until it has recovered.
 */
export class TokenBucket {
  #perSecond = Infinity;
  #tokens = 0;
  #filledAtMs = 0;

  get perSecond(): number {
    return this.#perSecond;
  }

  /** The balance at the last call of `waitMs`, or 0 if it was negative. */
  get availableTokens(): number {
    return Math.max(0, this.#tokens);
  }

  setRate(perSecond: number, nowMs: number): void {
    if (perSecond === this.#perSecond) return;
    // The balance starts again at 0. A negative balance from 1 GB/s would block a rate of 1 kB/s for hours.
    this.#perSecond = perSecond;
    this.#tokens = 0;
    this.#filledAtMs = nowMs;
  }

  /** Returns the wait until spending is allowed. It is Infinity while the rate is 0. */
  waitMs(nowMs: number): number {
    if (this.#perSecond === Infinity) return 0;
    if (this.#perSecond === 0) return Infinity;
    const perMs = this.#perSecond / 1000;
    this.#tokens = Math.min(perMs * BURST_MS, this.#tokens + perMs * (nowMs - this.#filledAtMs));
    this.#filledAtMs = nowMs;
    return Math.max(0, -this.#tokens / perMs);
  }

  spend(tokens: number): void {
    if (this.#perSecond !== Infinity) this.#tokens -= tokens;
  }
}
