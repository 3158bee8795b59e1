import pLimit from 'p-limit';
import type { IdRange, PendingDirectory } from '../model/scan.ts';

const MIN_BATCH = 32;
const MAX_BATCH = 1000;

/** A run's pending directories in the ledger. A directory that is found later has a higher id. */
export interface PendingDirectories {
  /** Returns 0 if there is none. */
  lastId(): Promise<number>;
  /** Returns the first `count` of those in the range. */
  within(range: IdRange, count: number): Promise<PendingDirectory[]>;
}

/**
 * Hands each pending directory to one of the threads that scan a run, and knows when all are done. The directories
 * that were found last go first, so that the scan soon reaches the files of a deep tree.
 */
export class DirectoryQueue {
  readonly #pending: PendingDirectories;
  readonly #threadCount: number;
  readonly #oneAtATime = pLimit(1);
  readonly #idleThreads: ((isFinished: boolean) => void)[] = [];
  /** The ids that have not been handed out. The newest range is the last. */
  readonly #ranges: IdRange[] = [];
  #highestKnownId = 0;
  #handedOutCount = 0;

  constructor(pending: PendingDirectories, threadCount: number) {
    this.#pending = pending;
    this.#threadCount = threadCount;
  }

  /** See `ScanJournal.takeDirectories`. The walk is finished once every thread has committed and is waiting. */
  async take(hasCommitted: boolean): Promise<PendingDirectory[]> {
    for (;;) {
      const directories = await this.#oneAtATime(() => this.#nextBatch());
      if (directories.length > 0) this.#wakeIdleThreads({ isFinished: false });
      if (directories.length > 0 || !hasCommitted) return directories;
      const isFinished = new Promise<boolean>((resolve) => this.#idleThreads.push(resolve));
      if (this.#idleThreads.length === this.#threadCount) this.#wakeIdleThreads({ isFinished: true });
      if (await isFinished) return [];
    }
  }

  /** Batches grow as the scan continues. They shrink toward the end of a range, so that the threads finish together. */
  async #nextBatch(): Promise<PendingDirectory[]> {
    const lastId = await this.#pending.lastId();
    if (lastId > this.#highestKnownId) this.#ranges.push({ afterId: this.#highestKnownId, lastId });
    this.#highestKnownId = Math.max(this.#highestKnownId, lastId);
    const count = Math.min(MAX_BATCH, MIN_BATCH + Math.floor(this.#handedOutCount / 4));
    while (this.#ranges.length > 0) {
      const range = this.#ranges.pop() as IdRange;
      const fetched = await this.#pending.within(range, count);
      const batch = fetched.slice(0, Math.ceil(fetched.length / (2 * this.#threadCount - 1)));
      const last = batch.at(-1);
      if (last === undefined) continue;
      if (last.id < range.lastId) this.#ranges.push({ ...range, afterId: last.id });
      this.#handedOutCount += batch.length;
      return batch;
    }
    return [];
  }

  #wakeIdleThreads({ isFinished }: { isFinished: boolean }): void {
    for (const resolve of this.#idleThreads.splice(0)) resolve(isFinished);
  }
}
