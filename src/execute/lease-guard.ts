import { unlessAborted } from '../util/concurrency.ts';

/**
 * A thread's permission to write to the destination. It expires unless the worker's heartbeats reach the ledger. So a
 * thread that was frozen or cut off does not touch files that another worker has taken over.
 */
export class LeaseGuard {
  readonly #fetchRemainingMs: () => Promise<number>;
  #expiresAtMs = -Infinity;
  #renewal: Promise<void> | undefined;

  constructor(fetchRemainingMs: () => Promise<number>) {
    this.#fetchRemainingMs = fetchRemainingMs;
  }

  get hasExpired(): boolean {
    return this.#expiresAtMs !== Infinity && performance.now() >= this.#expiresAtMs;
  }

  /** Waits while the ledger cannot be reached. Throws if the worker has lost its leases. */
  async renew(signal: AbortSignal): Promise<void> {
    while (this.hasExpired) {
      this.#renewal ??= this.#extend().finally(() => {
        this.#renewal = undefined;
      });
      await unlessAborted(this.#renewal, signal);
    }
  }

  /** The time counts from the request, because the reply may have been delayed for any length of time. */
  async #extend(): Promise<void> {
    const requestedAtMs = performance.now();
    this.#expiresAtMs = requestedAtMs + (await this.#fetchRemainingMs());
  }
}
