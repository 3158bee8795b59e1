import { limitsInForce } from '../app/status/limits.ts';
import type { Daemon } from '../daemons/daemon.ts';
import { DEVICE_POLICY, type Limits } from '../limits/windows.ts';
import type { Span, Stretch, ThroughputJson } from './shapes.ts';

const SAMPLE_MS = 2000;
const DAY_SECONDS = 86_400;
/** A day may have 25 hours. */
const KEPT_SAMPLES = (25 * 3_600_000) / SAMPLE_MS;
const POINTS = 300;

/** The rate of all jobs together, since the dashboard began or for the last day. */
export class Throughput {
  readonly #daemon: Daemon;
  readonly #samples: ThroughputJson['points'][number][] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  start(): void {
    // The tracker's own pass reports a ledger that does not answer.
    this.#timer = setInterval(() => this.#sample().catch(() => {}), SAMPLE_MS);
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  async over(span: Span, nowMs: number): Promise<ThroughputJson> {
    const { ledger, system } = this.#daemon;
    const stretch =
      span === 'day'
        ? { fromMs: clockMs(nowMs, 0), toMs: clockMs(nowMs, DAY_SECONDS) }
        : { fromMs: nowMs - (span === 'hour' ? 3_600_000 : 600_000), toMs: nowMs };
    return {
      ...stretch,
      timeZone: new Intl.DateTimeFormat().resolvedOptions().timeZone,
      points: this.#meansIn(stretch),
      limits: limitsIn(stretch, await limitsInForce(ledger, system.settings)),
    };
  }

  async #sample(): Promise<void> {
    const runs = await this.#daemon.ledger.runs.unfinished();
    this.#samples.push({ atMs: Date.now(), bytesPerSecond: runs.reduce((sum, run) => sum + run.bytesPerSecond, 0) });
    if (this.#samples.length > KEPT_SAMPLES) this.#samples.shift();
  }

  #meansIn({ fromMs, toMs }: Stretch): ThroughputJson['points'] {
    const steps = new Map<number, { atMs: number; sum: number; count: number }>();
    for (const { atMs, bytesPerSecond } of this.#samples.filter((sample) => sample.atMs >= fromMs)) {
      const step = Math.floor((atMs * POINTS) / (toMs - fromMs));
      const { sum = 0, count = 0 } = steps.get(step) ?? {};
      steps.set(step, { atMs, sum: sum + bytesPerSecond, count: count + 1 });
    }
    return Array.from(steps.values(), ({ atMs, sum, count }) => ({ atMs, bytesPerSecond: Math.round(sum / count) }));
  }
}

/** When the clock shows this many seconds past the midnight that began the day of `dayMs`. */
function clockMs(dayMs: number, second: number): number {
  return new Date(dayMs).setHours(0, 0, second, 0);
}

export function limitsIn({ fromMs, toMs }: Stretch, limits: Limits): ThroughputJson['limits'] {
  const always = {
    name: DEVICE_POLICY,
    startSecond: 0,
    endSecond: DAY_SECONDS,
    bytesPerSecond: limits.workerBytesPerSecond,
  };
  return [...limits.windows, ...(always.bytesPerSecond > 0 ? [always] : [])]
    .flatMap(({ name, startSecond, endSecond, bytesPerSecond }) =>
      [-DAY_SECONDS, 0, DAY_SECONDS].map((shift) => ({
        job: name === DEVICE_POLICY ? null : name,
        bytesPerSecond: bytesPerSecond * ((name === DEVICE_POLICY && limits.workers) || 1),
        fromMs: Math.max(fromMs, clockMs(fromMs, shift + startSecond)),
        toMs: Math.min(toMs, clockMs(fromMs, shift + endSecond + (endSecond > startSecond ? 0 : DAY_SECONDS))),
      })),
    )
    .filter((limit) => limit.fromMs < limit.toMs);
}
