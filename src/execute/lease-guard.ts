import { unlessAborted } from '../util/concurrency.ts';

/**
 * A thread's right to write to the destination. It runs out unless the worker is heard by the ledger, so a thread
 * that was frozen or cut off does not touch what a successor has taken over.
 */
export class LeaseGuard {
  readonly #requestMs: () => Promise<number>;
  #untilMs = -Infinity;
  #renewal: Promise<void> | undefined;

  constructor(requestMs: () => Promise<number>) {
    this.#requestMs = requestMs;
  }

  get hasRunOut(): boolean {
    return this.#untilMs !== Infinity && performance.now() >= this.#untilMs;
  }

  /** Waits while the ledger is out of reach, and throws if the leases are lost. */
  async renew(signal: AbortSignal): Promise<void> {
    while (this.hasRunOut) {
      const askedMs = performance.now();
      this.#renewal ??= this.#requestMs()
        .then((leftMs) => void (this.#untilMs = askedMs + leftMs))
        .finally(() => (this.#renewal = undefined));
      await unlessAborted(this.#renewal, signal);
    }
  }
}
