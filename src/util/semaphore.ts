import { Semaphore as WeightedSemaphore } from 'async-mutex';

/**
 * async-mutex loops over every free unit at each release. With one unit for each byte of a 64 MiB total, that would
 * block the thread for a long time, so a large total is divided into at most this many units.
 */
const MAX_UNITS = 4096;

/** Limits the total amount, such as bytes of memory, that concurrent work may use. It is first come, first served. */
export class Semaphore {
  readonly #amountPerUnit: number;
  readonly #totalUnits: number;
  readonly #units: WeightedSemaphore;

  constructor(total: number) {
    this.#amountPerUnit = Math.ceil(total / MAX_UNITS);
    this.#totalUnits = Math.floor(total / this.#amountPerUnit);
    this.#units = new WeightedSemaphore(this.#totalUnits);
  }

  /** Runs `work` once `amount` is free. Work that needs more than the total runs alone. */
  runWith<Result>(amount: number, work: () => Promise<Result>): Promise<Result> {
    const units = Math.max(1, Math.ceil(amount / this.#amountPerUnit));
    return this.#units.runExclusive(() => work(), Math.min(units, this.#totalUnits));
  }
}
