import type { Clock } from '../model/time.ts';
import { TokenBucket } from './token-bucket.ts';

/** A second's limit is split into this many grants. Smaller grants flow more evenly, but need more messages. */
const GRANTS_PER_SECOND = 50;

export interface RateDemand {
  /** The run's id. */
  readonly id: number;
  /** The rank of the run's priority. A lower rank is served first. */
  readonly rank: number;
  readonly perSecond: number;
}

interface RunBucket {
  readonly bucket: TokenBucket;
  readonly waiting: ((amount: number) => void)[];
  rank: number;
}

/**
 * Grants bytes, or files, to all threads of a worker, within the device's limit and each run's limit. Runs are served
 * by priority, and runs of equal priority are served round-robin.
 */
export class WorkerRateLimiter {
  readonly #elapsedMs: Clock;
  readonly #device = new TokenBucket();
  /** The map is in round-robin order: a run moves to the end when it gets a grant. */
  readonly #runs = new Map<number, RunBucket>();
  #timer: NodeJS.Timeout | undefined;

  /** `elapsedMs` must be monotonic, so that setting the machine's clock neither stalls transfers nor causes a burst. */
  constructor(elapsedMs: Clock) {
    this.#elapsedMs = elapsedMs;
  }

  /** Sets the current limits. A run that is not among the demands is removed, and gets no more grants. */
  apply(devicePerSecond: number, demands: readonly RateDemand[]): void {
    this.#device.setRate(devicePerSecond, this.#elapsedMs());
    for (const id of this.#runs.keys()) {
      if (!demands.some((demand) => demand.id === id)) this.#runs.delete(id);
    }
    for (const { id, rank, perSecond } of demands) {
      const run = this.#runs.get(id) ?? { bucket: new TokenBucket(), waiting: [], rank };
      run.rank = rank;
      run.bucket.setRate(perSecond, this.#elapsedMs());
      this.#runs.set(id, run);
    }
    this.#serve();
  }

  /** Returns the lower of the device's limit and the run's own limit. */
  rateOf(runId: number): number {
    return Math.min(this.#device.perSecond, this.ownRateOf(runId));
  }

  /** Returns the run's own limit, or 0 for an unknown run. */
  ownRateOf(runId: number): number {
    return this.#runs.get(runId)?.bucket.perSecond ?? 0;
  }

  /** Waits until the limits allow, and resolves with the amount that the run may use. */
  grant(runId: number): Promise<number> {
    return new Promise((resolve) => {
      this.#runs.get(runId)?.waiting.push(resolve);
      this.#serve();
    });
  }

  #serve(): void {
    clearTimeout(this.#timer);
    for (;;) {
      const nowMs = this.#elapsedMs();
      const waitingRuns = [...this.#runs]
        .filter(([, run]) => run.waiting.length > 0)
        .sort(([, a], [, b]) => a.rank - b.rank);
      const waitsMs = waitingRuns.map(([, { bucket }]) => Math.max(this.#device.waitMs(nowMs), bucket.waitMs(nowMs)));
      const next = waitingRuns[waitsMs.indexOf(0)];
      if (next === undefined) {
        const soonestMs = Math.min(...waitsMs);
        if (soonestMs !== Infinity) this.#timer = setTimeout(() => this.#serve(), Math.ceil(soonestMs));
        return;
      }
      const [id, run] = next;
      // The grant includes the tokens that the run has saved while it waited for the device's limit. Otherwise a run
      // with a low limit would not reach it.
      const runAllowance = run.bucket.perSecond / GRANTS_PER_SECOND + run.bucket.availableTokens;
      const allowed = Math.min(runAllowance, this.#device.perSecond / GRANTS_PER_SECOND);
      const amount = allowed === Infinity ? 0 : Math.ceil(allowed);
      this.#device.spend(amount);
      run.bucket.spend(amount);
      run.waiting.shift()?.(amount);
      this.#runs.delete(id);
      this.#runs.set(id, run);
    }
  }
}
