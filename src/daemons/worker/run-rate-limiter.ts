import { setTimeout as sleep } from 'node:timers/promises';
import type { Rations as SharedRations } from '../../ledger/shared-rate-limits.ts';
import { FleetRation } from '../../limits/fleet-rate-limiter.ts';
import type { Bandwidth } from '../../limits/worker-rate-limiter.ts';
import type { Ration } from './copier-api.ts';

const RETRY_MS = 1000;

export type Rations = Readonly<Record<Ration, Bandwidth>>;

/** What one run may move on this worker: within this machine's limits and then, with a shared ledger, the fleet's. */
export class RunRations {
  readonly #runId: number;
  readonly #local: Rations;
  readonly #fleet: Record<Ration, FleetRation> | undefined;

  constructor(runId: number, local: Rations, shared: SharedRations | undefined) {
    this.#runId = runId;
    this.#local = local;
    this.#fleet = shared && {
      bytes: new FleetRation((costMs) => shared.book(runId, 'bytes', costMs)),
      files: new FleetRation((costMs) => shared.book(runId, 'files', costMs)),
    };
  }

  /** Returns the lowest limits that hold now. */
  refresh(): Record<Ration, number> {
    const { bytes, files } = this.#local;
    this.#fleet?.bytes.setRate(bytes.ownRateOf(this.#runId));
    this.#fleet?.files.setRate(files.ownRateOf(this.#runId));
    return { bytes: bytes.rateOf(this.#runId), files: files.rateOf(this.#runId) };
  }

  /** While the ledger is out of reach it grants nothing, since nobody knows what the others use. */
  async grant(ration: Ration): Promise<number> {
    const amount = await this.#local[ration].grant(this.#runId);
    if (this.#fleet === undefined) return amount;
    return this.#fleet[ration].pay(amount).catch(() => sleep(RETRY_MS, 0));
  }
}
