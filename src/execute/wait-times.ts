import type { Bottleneck } from '../model/run.ts';

export type WaitedMs = Record<Exclude<Bottleneck, 'scan'>, number>;

/**
 * Adds up how long the files in flight wait for the source, the destination and the rate limit. A wait for the limit
 * happens inside a read or a write, so it is also counted for that store.
 */
export class WaitTimes {
  #ms: WaitedMs = { source: 0, destination: 0, limit: 0 };

  /** Counts the time since `sinceMs` as a wait. Returns the current time, from which the next wait counts. */
  note(waitedFor: keyof WaitedMs, sinceMs: number): number {
    const nowMs = performance.now();
    this.#ms[waitedFor] += nowMs - sinceMs;
    return nowMs;
  }

  add({ source, destination, limit }: WaitedMs): void {
    const ms = this.#ms;
    this.#ms = { source: ms.source + source, destination: ms.destination + destination, limit: ms.limit + limit };
  }

  /** Returns what has been added since the last call. */
  take(): WaitedMs {
    const ms = this.#ms;
    this.#ms = { source: 0, destination: 0, limit: 0 };
    return ms;
  }
}

export function bottleneckOf({ source, destination, limit }: WaitedMs): Bottleneck | undefined {
  if (source + destination + limit === 0) return undefined;
  if (2 * limit >= source + destination) return 'limit';
  return source > destination ? 'source' : 'destination';
}
