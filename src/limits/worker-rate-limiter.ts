import type { Clock } from '../model/time.ts';
import { TokenBucket } from './token-bucket.ts';

/** A grant is this share of a second's allowance: small enough to flow evenly, large enough to cost few messages. */
const GRANTS_PER_SECOND = 50;

export interface RateDemand {
  /** The run's. */
  readonly id: number;
  /** Lower is served first. */
  readonly rank: number;
  readonly perSecond: number;
}

interface RunShare {
  readonly bucket: TokenBucket;
  readonly waiting: ((amount: number) => void)[];
  rank: number;
}

/**
 * Grants bytes, or files, to all the threads of a worker, within the device's limit and each run's. Runs are served
 * by priority, and equals take turns.
 */
export class WorkerRateLimiter {
  readonly #elapsedMs: Clock;
  readonly #device = new TokenBucket();
  /** In order of turn. */
  readonly #runs = new Map<number, RunShare>();
  #timer: NodeJS.Timeout | undefined;

  /** `elapsedMs` must be steady: setting the machine's clock must neither stall transfers nor release a burst. */
  constructor(elapsedMs: Clock) {
    this.#elapsedMs = elapsedMs;
  }

  /** Sets the limits that hold now, for these runs and no others. */
  apply(devicePerSecond: number, claims: readonly RateDemand[]): void {
    this.#device.setRate(devicePerSecond, this.#elapsedMs());
    for (const id of this.#runs.keys()) if (!claims.some((claim) => claim.id === id)) this.#runs.delete(id);
    for (const { id, rank, perSecond } of claims) {
      const share = this.#runs.get(id) ?? { bucket: new TokenBucket(), waiting: [], rank };
      share.rank = rank;
      share.bucket.setRate(perSecond, this.#elapsedMs());
      this.#runs.set(id, share);
    }
    this.#serve();
  }

  /** The lowest limit on a run. */
  rateOf(runId: number): number {
    return Math.min(this.#device.perSecond, this.ownRateOf(runId));
  }

  /** Its limit apart from the device's. */
  ownRateOf(runId: number): number {
    return this.#runs.get(runId)?.bucket.perSecond ?? 0;
  }

  /** Resolves, once the limits allow, with an amount that the run may move. */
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
      const askers = [...this.#runs]
        .filter(([, share]) => share.waiting.length > 0)
        .sort(([, a], [, b]) => a.rank - b.rank);
      const waitsMs = askers.map(([, { bucket }]) => Math.max(this.#device.waitMs(nowMs), bucket.waitMs(nowMs)));
      const next = askers[waitsMs.indexOf(0)];
      if (next === undefined) {
        const soonestMs = Math.min(...waitsMs);
        if (soonestMs !== Infinity) this.#timer = setTimeout(() => this.#serve(), Math.ceil(soonestMs));
        return;
      }
      const [id, share] = next;
      // A run with a lower limit of its own makes up for the time that it waited for its turn at the device.
      const own = share.bucket.perSecond / GRANTS_PER_SECOND + share.bucket.savings;
      const most = Math.min(own, this.#device.perSecond / GRANTS_PER_SECOND);
      const amount = most === Infinity ? 0 : Math.ceil(most);
      this.#device.spend(amount);
      share.bucket.spend(amount);
      share.waiting.shift()?.(amount);
      this.#runs.delete(id);
      this.#runs.set(id, share);
    }
  }
}
