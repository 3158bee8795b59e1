import pLimit from 'p-limit';
import type { PendingDirectory } from '../model/scan.ts';

/** Deals each of a run's pending directories to one of the threads that scan it, and knows when all are done. */
export class Dispenser {
  readonly #fetchAfter: (afterId: number) => Promise<PendingDirectory[]>;
  readonly #threads: number;
  readonly #inTurn = pLimit(1);
  readonly #idle: ((isOver: boolean) => void)[] = [];
  #fetched: PendingDirectory[] = [];
  #afterId = 0;

  constructor(fetchAfter: (afterId: number) => Promise<PendingDirectory[]>, threads: number) {
    this.#fetchAfter = fetchAfter;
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

  /** Portions shrink toward the end, so that the threads finish together. A single thread takes all. */
  async #portion(): Promise<PendingDirectory[]> {
    if (this.#fetched.length === 0) this.#fetched = await this.#fetchAfter(this.#afterId);
    this.#afterId = this.#fetched.at(-1)?.id ?? this.#afterId;
    return this.#fetched.splice(0, Math.ceil(this.#fetched.length / (2 * this.#threads - 1)));
  }

  #wake(isOver: boolean): void {
    for (const resolve of this.#idle.splice(0)) resolve(isOver);
  }
}
