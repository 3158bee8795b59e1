import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';

/**
 * A worker reserves this much of the limit's time at once. One limit then costs the ledger at most ten queries a
 * second, however many workers share it.
 */
const RESERVATION_MS = 100;

/**
 * One worker's part of a limit that all workers share. An idle worker reserves nothing, so the others can use it all.
 */
export class FleetRateLimiter {
  readonly #reserve: (costMs: number) => Promise<number>;
  readonly #oneAtATime = pLimit(1);
  #perSecond = Infinity;
  #credit = 0;

  /** `reserve` reserves `costMs` of the shared limit, and resolves with the wait until that reservation begins. */
  constructor(reserve: (costMs: number) => Promise<number>) {
    this.#reserve = reserve;
  }

  setRate(perSecond: number): void {
    if (perSecond < this.#perSecond) this.#credit = 0;
    this.#perSecond = perSecond;
  }

  /** Waits until the limit allows, and resolves with the part of `wanted` that may be used. */
  acquire(wanted: number): Promise<number> {
    return this.#oneAtATime(async () => {
      const perSecond = this.#perSecond;
      if (perSecond === Infinity) return wanted;
      if (perSecond === 0) return 0;
      const reserved = Math.ceil((perSecond * RESERVATION_MS) / 1000);
      // `wanted` may have been granted under a much higher limit than the current one.
      const amount = Math.min(wanted, reserved);
      if (this.#credit < amount) {
        await sleep(await this.#reserve((reserved * 1000) / perSecond));
        if (this.#perSecond < perSecond) return 0;
        this.#credit += reserved;
      }
      this.#credit -= amount;
      return amount;
    });
  }
}
