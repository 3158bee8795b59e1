import { setTimeout as sleep } from 'node:timers/promises';
import type { SharedRateLimits } from '../../ledger/shared-rate-limits.ts';
import { FleetRateLimiter } from '../../limits/fleet-rate-limiter.ts';
import type { WorkerRateLimiter } from '../../limits/worker-rate-limiter.ts';
import type { LimitKind } from './copier-api.ts';

const RETRY_MS = 1000;

export type WorkerRateLimiters = Readonly<Record<LimitKind, WorkerRateLimiter>>;

/** Limits one run on this worker. A grant must pass this machine's limits and, with a shared ledger, the fleet's. */
export class RunRateLimiter {
  readonly #runId: number;
  readonly #local: WorkerRateLimiters;
  readonly #fleet: Record<LimitKind, FleetRateLimiter> | undefined;

  constructor(runId: number, local: WorkerRateLimiters, shared: SharedRateLimits | undefined) {
    this.#runId = runId;
    this.#local = local;
    this.#fleet = shared && {
      bytes: new FleetRateLimiter((costMs) => shared.reserve(runId, 'bytes', costMs)),
      files: new FleetRateLimiter((costMs) => shared.reserve(runId, 'files', costMs)),
    };
  }

  /** Passes the run's current limits on to the fleet's limiters, and returns the lowest limits that apply. */
  refresh(): Record<LimitKind, number> {
    const { bytes, files } = this.#local;
    this.#fleet?.bytes.setRate(bytes.ownRateOf(this.#runId));
    this.#fleet?.files.setRate(files.ownRateOf(this.#runId));
    return { bytes: bytes.rateOf(this.#runId), files: files.rateOf(this.#runId) };
  }

  /** While a shared ledger is unreachable this grants 0, because the other workers' use is unknown. */
  async grant(kind: LimitKind): Promise<number> {
    const amount = await this.#local[kind].grant(this.#runId);
    if (this.#fleet === undefined) return amount;
    return this.#fleet[kind].acquire(amount).catch(() => sleep(RETRY_MS, 0));
  }
}
