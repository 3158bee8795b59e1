import type { StatusMonitor } from '../app/status/status-monitor.ts';
import { DEVICE_POLICY, type Limits } from '../limits/windows.ts';
import type { LimitRange, RatePoint, Span, ThroughputJson, TimeRange } from './api-types.ts';
import type { Sample, SampleLog } from './sample-log.ts';

const SAMPLE_INTERVAL_MS = 2000;
const HOUR_MS = 3_600_000;
const DAY_SECONDS = 86_400;
/** The day on which the clocks go back has 25 hours. */
const MAX_SAMPLES = (25 * HOUR_MS) / SAMPLE_INTERVAL_MS;
const POINTS_PER_CHART = 300;
/** Samples that lie further apart than this do not belong to one stretch. */
const MAX_GAP_MS = 5 * SAMPLE_INTERVAL_MS;
const SAMPLES_PER_WRITE = 15;

/** The data of the dashboard's chart. It samples the rate of all jobs together, and keeps a day of samples. */
export class Throughput {
  readonly #monitor: StatusMonitor;
  readonly #log: SampleLog;
  readonly #samples: Sample[];
  readonly #unwritten: Sample[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(monitor: StatusMonitor, log: SampleLog) {
    this.#monitor = monitor;
    this.#log = log;
    this.#samples = log.read().slice(-MAX_SAMPLES);
  }

  start(): void {
    // A failed sample is dropped. The tracker's own loop logs that the ledger does not answer.
    this.#timer = setInterval(() => this.#sample().catch(() => {}), SAMPLE_INTERVAL_MS);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#write();
  }

  async read(span: Span, nowMs: number): Promise<ThroughputJson> {
    const range = rangeOf(span, nowMs);
    return {
      ...range,
      timeZone: new Intl.DateTimeFormat().resolvedOptions().timeZone,
      points: this.#averagesIn(range),
      limits: [...limitsIn(range, await this.#monitor.limits()), ...jobLimitsIn(range, this.#samples)],
    };
  }

  async #sample(): Promise<void> {
    const sample = { ...(await this.#monitor.rates()), atMs: Date.now() };
    if (this.#samples.push(sample) > MAX_SAMPLES) this.#samples.shift();
    if (this.#unwritten.push(sample) >= SAMPLES_PER_WRITE) this.#write();
  }

  #write(): void {
    try {
      this.#log.append(this.#unwritten.splice(0));
    } catch {
      // The status says so if the disk is full. The chart then only loses these samples at a restart.
    }
  }

  /** Divides the range into equal intervals, and returns the mean rate of each one that has samples. */
  #averagesIn({ fromMs, toMs }: TimeRange): RatePoint[] {
    const intervals = new Map<number, { atMs: number; sum: number; count: number }>();
    for (const { atMs, bytesPerSecond } of this.#samples.filter((sample) => sample.atMs >= fromMs)) {
      const index = Math.floor((atMs * POINTS_PER_CHART) / (toMs - fromMs));
      const { sum = 0, count = 0 } = intervals.get(index) ?? {};
      intervals.set(index, { atMs, sum: sum + bytesPerSecond, count: count + 1 });
    }
    return Array.from(intervals.values(), ({ atMs, sum, count }) => ({
      atMs,
      bytesPerSecond: Math.round(sum / count),
    }));
  }
}

/** Returns the parts of the daily windows that fall in the range. */
export function limitsIn({ fromMs, toMs }: TimeRange, limits: Limits): LimitRange[] {
  const windows = [...limits.windows];
  if (limits.workerBytesPerSecond > 0) {
    windows.push({
      name: DEVICE_POLICY,
      startSecond: 0,
      endSecond: DAY_SECONDS,
      bytesPerSecond: limits.workerBytesPerSecond,
    });
  }
  const ranges = windows.flatMap(({ name, startSecond, endSecond, bytesPerSecond }) => {
    const isWorkerLimit = name === DEVICE_POLICY;
    const closingSecond = endSecond > startSecond ? endSecond : endSecond + DAY_SECONDS;
    // A window or the range may cross midnight, so yesterday's and tomorrow's windows count too.
    return [-DAY_SECONDS, 0, DAY_SECONDS].map((shift) => ({
      job: isWorkerLimit ? null : name,
      bytesPerSecond: isWorkerLimit ? bytesPerSecond * (limits.workers || 1) : bytesPerSecond,
      fromMs: Math.max(fromMs, localTimeMs(fromMs, shift + startSecond)),
      toMs: Math.min(toMs, localTimeMs(fromMs, shift + closingSecond)),
    }));
  });
  return ranges.filter((range) => range.fromMs < range.toMs);
}

/** Returns each stretch of samples in which a job had one `maxBandwidth`. */
export function jobLimitsIn({ fromMs }: TimeRange, samples: readonly Sample[]): LimitRange[] {
  const ranges: { job: string; bytesPerSecond: number; fromMs: number; toMs: number }[] = [];
  const latestByJob = new Map<string, (typeof ranges)[number]>();
  for (const { atMs, maxBandwidths } of samples.filter((sample) => sample.atMs >= fromMs)) {
    for (const [job, bytesPerSecond] of Object.entries(maxBandwidths)) {
      const latest = latestByJob.get(job);
      if (latest?.bytesPerSecond === bytesPerSecond && atMs - latest.toMs <= MAX_GAP_MS) {
        latest.toMs = atMs;
        continue;
      }
      const range = { job, bytesPerSecond, fromMs: Math.max(fromMs, atMs - SAMPLE_INTERVAL_MS), toMs: atMs };
      ranges.push(range);
      latestByJob.set(job, range);
    }
  }
  return ranges;
}

function rangeOf(span: Span, nowMs: number): TimeRange {
  if (span === 'day') return { fromMs: localTimeMs(nowMs, 0), toMs: localTimeMs(nowMs, DAY_SECONDS) };
  return { fromMs: nowMs - (span === 'hour' ? HOUR_MS : 10 * 60_000), toMs: nowMs };
}

/** Returns the moment when the local clock shows `secondOfDay` on the day of `dayMs`. */
function localTimeMs(dayMs: number, secondOfDay: number): number {
  return new Date(dayMs).setHours(0, 0, secondOfDay, 0);
}
