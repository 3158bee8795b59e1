import type { Clock } from '../model/time.ts';
import { TokenBucket } from './token-bucket.ts';
import { deviceRate, windowRate, type Limits } from './windows.ts';

/** A grant is this share of a second's allowance: small enough to flow evenly, large enough to cost few messages. */
const GRANTS_PER_SECOND = 50;

interface JobShare {
  readonly bucket: TokenBucket;
  readonly waiting: ((bytes: number) => void)[];
}

/** Grants bytes to all the threads of a worker, within the device's limit and each job's. Jobs take turns. */
export class Bandwidth {
  readonly #elapsedMs: Clock;
  readonly #device = new TokenBucket();
  /** In order of turn. */
  readonly #jobs = new Map<string, JobShare>();
  #timer: NodeJS.Timeout | undefined;

  /** `elapsedMs` must be steady: setting the machine's clock must neither stall transfers nor release a burst. */
  constructor(elapsedMs: Clock) {
    this.#elapsedMs = elapsedMs;
  }

  /** Sets the limits that hold at this time of day, for these jobs and no others. */
  apply(limits: Limits, jobNames: readonly string[], nowMs: number): void {
    this.#device.setRate(deviceRate(limits, nowMs), this.#elapsedMs());
    for (const name of this.#jobs.keys()) if (!jobNames.includes(name)) this.#jobs.delete(name);
    for (const name of jobNames) {
      const share = this.#jobs.get(name) ?? { bucket: new TokenBucket(), waiting: [] };
      share.bucket.setRate(windowRate(limits, name, nowMs), this.#elapsedMs());
      this.#jobs.set(name, share);
    }
    this.#serve();
  }

  /** The lowest limit on a job, in bytes a second. */
  rateOf(jobName: string): number {
    return Math.min(this.#device.perSecond, this.#jobs.get(jobName)?.bucket.perSecond ?? 0);
  }

  /** Resolves, once the limits allow, with a number of bytes that the job may move. */
  grant(jobName: string): Promise<number> {
    return new Promise((resolve) => {
      this.#jobs.get(jobName)?.waiting.push(resolve);
      this.#serve();
    });
  }

  #serve(): void {
    clearTimeout(this.#timer);
    let soonestMs = Infinity;
    // A job that is served moves to the end of the map, where this loop meets it again.
    for (const [name, share] of this.#jobs) {
      if (share.waiting.length === 0) continue;
      const waitMs = Math.max(this.#device.waitMs(this.#elapsedMs()), share.bucket.waitMs(this.#elapsedMs()));
      if (waitMs > 0) {
        soonestMs = Math.min(soonestMs, waitMs);
        continue;
      }
      // A job with a lower limit of its own makes up for the time that it waited for its turn at the device.
      const own = share.bucket.perSecond / GRANTS_PER_SECOND + share.bucket.savings;
      const most = Math.min(own, this.#device.perSecond / GRANTS_PER_SECOND);
      const bytes = most === Infinity ? 0 : Math.ceil(most);
      this.#device.spend(bytes);
      share.bucket.spend(bytes);
      share.waiting.shift()?.(bytes);
      this.#jobs.delete(name);
      this.#jobs.set(name, share);
    }
    if (soonestMs !== Infinity) this.#timer = setTimeout(() => this.#serve(), Math.ceil(soonestMs));
  }
}
