import type { Bottleneck } from '../model/run.ts';

export type WaitedMs = Record<Exclude<Bottleneck, 'scan'>, number>;

/** Adds up how long the files in flight wait for each thing. A wait for a limit also counts for the store around it. */
export class WaitTimes {
  #ms: WaitedMs = { source: 0, destination: 0, limit: 0 };

  /** Returns the time now, from which the next wait counts. */
  note(waitedFor: keyof WaitedMs, sinceMs: number): number {
    const nowMs = performance.now();
    this.#ms[waitedFor] += nowMs - sinceMs;
    return nowMs;
  }

  add({ source, destination, limit }: WaitedMs): void {
    const ms = this.#ms;
    this.#ms = { source: ms.source + source, destination: ms.destination + destination, limit: ms.limit + limit };
  }

  /** What has been added since the last call. */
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
