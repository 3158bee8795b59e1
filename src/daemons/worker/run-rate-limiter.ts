import { setTimeout as sleep } from 'node:timers/promises';
import type { SharedRateLimits as SharedRations } from '../../ledger/shared-rate-limits.ts';
import { FleetRateLimiter } from '../../limits/fleet-rate-limiter.ts';
import type { WorkerRateLimiter } from '../../limits/worker-rate-limiter.ts';
import type { LimitKind } from './copier-api.ts';

const RETRY_MS = 1000;

export type WorkerRateLimiters = Readonly<Record<LimitKind, WorkerRateLimiter>>;

/** What one run may move on this worker: within this machine's limits and then, with a shared ledger, the fleet's. */
export class RunRateLimiter {
  readonly #runId: number;
  readonly #local: WorkerRateLimiters;
  readonly #fleet: Record<LimitKind, FleetRateLimiter> | undefined;

  constructor(runId: number, local: WorkerRateLimiters, shared: SharedRations | undefined) {
    this.#runId = runId;
    this.#local = local;
    this.#fleet = shared && {
      bytes: new FleetRateLimiter((costMs) => shared.reserve(runId, 'bytes', costMs)),
      files: new FleetRateLimiter((costMs) => shared.reserve(runId, 'files', costMs)),
    };
  }

  /** Returns the lowest limits that hold now. */
  refresh(): Record<LimitKind, number> {
    const { bytes, files } = this.#local;
    this.#fleet?.bytes.setRate(bytes.ownRateOf(this.#runId));
    this.#fleet?.files.setRate(files.ownRateOf(this.#runId));
    return { bytes: bytes.rateOf(this.#runId), files: files.rateOf(this.#runId) };
  }

  /** While the ledger is out of reach it grants nothing, since nobody knows what the others use. */
  async grant(ration: LimitKind): Promise<number> {
    const amount = await this.#local[ration].grant(this.#runId);
    if (this.#fleet === undefined) return amount;
    return this.#fleet[ration].pay(amount).catch(() => sleep(RETRY_MS, 0));
  }
}
