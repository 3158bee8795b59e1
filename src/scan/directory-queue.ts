import pLimit from 'p-limit';
import type { IdRange, PendingDirectory } from '../model/scan.ts';

const LEAST_PORTION = 32;
const MOST_PORTION = 1000;

/** A run's pending directories. One that is found later has a higher id. */
export interface Pending {
  /** 0 if there is none. */
  lastId(): Promise<number>;
  /** The first so many. */
  within(range: IdRange, count: number): Promise<PendingDirectory[]>;
}

/**
 * Deals each of a run's pending directories to one of the threads that scan it, and knows when all are done. Those that
 * were found last go first, so that the scan soon reaches the files of a deep tree.
 */
export class DirectoryQueue {
  readonly #pending: Pending;
  readonly #threads: number;
  readonly #inTurn = pLimit(1);
  readonly #idle: ((isOver: boolean) => void)[] = [];
  /** What has not been dealt, newest last. */
  readonly #ranges: IdRange[] = [];
  #knownId = 0;
  #dealt = 0;

  constructor(pending: Pending, threads: number) {
    this.#pending = pending;
    this.#threads = threads;
  }

  /** A thread that has committed all it found waits for what the others find. For it, none means that the round is over. */
  async take(hasCommitted: boolean): Promise<PendingDirectory[]> {
    for (;;) {
      const directories = await this.#inTurn(() => this.#portion());
      if (directories.length > 0) this.#wake(false);
      if (directories.length > 0 || !hasCommitted) return directories;
      const isOver = new Promise<boolean>((resolve) => this.#idle.push(resolve));
      if (this.#idle.length === this.#threads) this.#wake(true);
      if (await isOver) return [];
    }
  }

  /** Portions grow as the scan goes on, and shrink toward the end of a range, so that the threads finish together. */
  async #portion(): Promise<PendingDirectory[]> {
    const lastId = await this.#pending.lastId();
    if (lastId > this.#knownId) this.#ranges.push({ afterId: this.#knownId, lastId });
    this.#knownId = Math.max(this.#knownId, lastId);
    const count = Math.min(MOST_PORTION, LEAST_PORTION + Math.floor(this.#dealt / 4));
    for (let range; (range = this.#ranges.pop());) {
      const fetched = await this.#pending.within(range, count);
      const portion = fetched.slice(0, Math.ceil(fetched.length / (2 * this.#threads - 1)));
      const last = portion.at(-1);
      if (last === undefined) continue;
      if (last.id < range.lastId) this.#ranges.push({ ...range, afterId: last.id });
      this.#dealt += portion.length;
      return portion;
    }
    return [];
  }

  #wake(isOver: boolean): void {
    for (const resolve of this.#idle.splice(0)) resolve(isOver);
  }
}
