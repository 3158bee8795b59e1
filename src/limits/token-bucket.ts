/** How much unused allowance a bucket keeps: enough to ride out a slow commit, and 2% of any 10 seconds. */
export const BURST_MS = 200;

/** Allows spending whenever it is not in debt, so a grant of any size can be made, and is paid for afterwards. */
export class TokenBucket {
  #perSecond = Infinity;
  #tokens = 0;
  #filledAtMs = 0;

  get perSecond(): number {
    return this.#perSecond;
  }

  /** As of the last `waitMs`. */
  get savings(): number {
    return Math.max(0, this.#tokens);
  }

  setRate(perSecond: number, nowMs: number): void {
    if (perSecond === this.#perSecond) return;
    // Neither savings nor debts carry over: a debt from 1 GB/s would hold up 1 kB/s for hours.
    this.#perSecond = perSecond;
    this.#tokens = 0;
    this.#filledAtMs = nowMs;
  }

  /** How long until spending is allowed: 0 for now, Infinity while the rate is 0. */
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
