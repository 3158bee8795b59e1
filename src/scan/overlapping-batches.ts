// Lists several batches of directories at once. A bucket answers slowly, so it should not wait for the scan between two batches,
// and the small prefixes of a large directory should not wait for that directory's last page.

import type { PendingDirectory } from '../model/scan.ts';

const MAX_BATCHES = 3;

type Batch = readonly PendingDirectory[];

/** It never polls the journal, because the master recognises a hung mount by the silence of the scanner. */
export class OverlappingBatches {
  readonly #errors: unknown[] = [];
  #runningCount = 0;
  #hasNews = false;
  #wake = (): void => {};

  /** Throws once a batch has failed. The visits of the other batches call it, so that they end soon. */
  throwIfFailed(): void {
    // It is no `FerryError`, which the walker could take for a failure of the directory that it is listing.
    if (this.#errors.length > 0) throw new Error('another batch of directories has failed');
  }

  /** Call it when the journal may have new directories. */
  notify(): void {
    this.#hasNews = true;
    this.#wake();
  }

  /** Visits `first`, and then what `take` gives, until there is neither. An error is thrown only when all visits have ended. */
  async visit(first: Batch, take: () => Promise<Batch>, visitBatch: (batch: Batch) => Promise<void>): Promise<void> {
    void this.#track(visitBatch(first));
    while (this.#runningCount > 0) {
      this.#hasNews = false;
      const hasRoom = this.#runningCount < MAX_BATCHES && this.#errors.length === 0;
      const batch = hasRoom ? await take().catch((error: unknown) => this.#fail(error)) : undefined;
      if (batch?.length) void this.#track(visitBatch(batch));
      else if (!this.#hasNews) await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    if (this.#errors.length > 0) throw this.#errors[0];
  }

  async #track(visit: Promise<void>): Promise<void> {
    this.#runningCount += 1;
    await visit.catch((error: unknown) => this.#fail(error));
    this.#runningCount -= 1;
    this.notify();
  }

  #fail(error: unknown): undefined {
    this.#errors.push(error);
  }
}
