import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';

/** The least that is booked at once. It keeps a limit to ten queries a second, however many workers share it. */
const BOOKING_MS = 100;

/** One worker's part of a limit that holds for all of them. Only a busy worker books, so an idle one leaves its share. */
export class FleetRateLimiter {
  readonly #book: (costMs: number) => Promise<number>;
  readonly #inTurn = pLimit(1);
  #perSecond = Infinity;
  #credit = 0;

  /** `book` resolves with how long it is until the time that it has booked. */
  constructor(book: (costMs: number) => Promise<number>) {
    this.#book = book;
  }

  setRate(perSecond: number): void {
    if (perSecond < this.#perSecond) this.#credit = 0;
    this.#perSecond = perSecond;
  }

  /** Resolves, once the limit allows, with how much of the amount may move. */
  pay(wanted: number): Promise<number> {
    return this.#inTurn(async () => {
      const perSecond = this.#perSecond;
      if (perSecond === Infinity) return wanted;
      if (perSecond === 0) return 0;
      const booked = Math.ceil((perSecond * BOOKING_MS) / 1000);
      // The amount may date from a far higher limit.
      const amount = Math.min(wanted, booked);
      if (this.#credit < amount) {
        await sleep(await this.#book((booked * 1000) / perSecond));
        if (this.#perSecond < perSecond) return 0;
        this.#credit += booked;
      }
      this.#credit -= amount;
      return amount;
    });
  }
}
