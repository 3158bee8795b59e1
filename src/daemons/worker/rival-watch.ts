import { protectsOthersWork } from '../../execute/overwrite-policy.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { Neighbours } from '../../ledger/neighbours.ts';
import { isAudit } from '../../model/job.ts';
import type { Run } from '../../model/run.ts';
import type { Lease, NameClaim } from '../../model/task.ts';

/** A job that has been cleaned, or has probed its folder only now, is noticed after this long at the latest. */
const REFRESH_MS = 5000;

/** Knows whether other jobs copy from other sources into a run's folders, and which names they have taken there. */
export class RivalWatch {
  readonly #ledger: Ledger;
  #neighbours: Neighbours | undefined;
  #refreshed = { lastRunId: 0, timeMs: -Infinity };
  /** The calls that use the index, one after the other. It is closed only after them. */
  #calls: Promise<unknown> = Promise.resolve();

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  get hasRivals(): boolean {
    return this.#neighbours?.hasRivals === true;
  }

  /** Returns true if the first rival has appeared since the last call. */
  async refresh(run: Run): Promise<boolean> {
    if (run.settings.overwriteMode === 'always' || isAudit(run.settings)) return false;
    const lastRunId = await this.#ledger.runs.lastId();
    const isFresh = lastRunId === this.#refreshed.lastRunId && performance.now() - this.#refreshed.timeMs < REFRESH_MS;
    if (isFresh) return false;
    const all = await this.#ledger.neighboursOf(run);
    // `never` and `ifNewer` look at the destination, and need the ledger only for the files in other jobs' packs.
    const neighbours = protectsOthersWork(run.settings) || all.hasPackingRivals ? all : undefined;
    const hadRivals = this.hasRivals;
    if (neighbours?.key !== this.#neighbours?.key) {
      this.close();
      this.#neighbours = neighbours;
    }
    this.#refreshed = { lastRunId, timeMs: performance.now() };
    return this.hasRivals && !hadRivals;
  }

  async storeIntents(lease: Lease, batch: Buffer): Promise<NameClaim[]> {
    const neighbours = this.#neighbours;
    if (!neighbours?.hasRivals) return this.#ledger.attempts.storeIntent(lease, batch);
    const call = this.#calls.then(async () => {
      // Most of the reading is done before the transaction, which holds up all other writes to the ledger.
      await neighbours.catchUp();
      return this.#ledger.attempts.storeIntent(lease, batch, (transaction) =>
        neighbours.claimsOn(transaction, lease.taskId, batch),
      );
    });
    this.#calls = call.catch(() => {});
    return call;
  }

  close(): void {
    const neighbours = this.#neighbours;
    this.#neighbours = undefined;
    void this.#calls.then(() => neighbours?.close());
  }
}
