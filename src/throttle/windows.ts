/** The name in `jobNetFlowLimiter` that stands for each worker as a whole. */
export const DEVICE_POLICY = 'worker-level-netflow-policy';

export interface RateWindow {
  /** A job's name in lower case, or `DEVICE_POLICY`. */
  readonly name: string;
  /** Seconds after local midnight. The start is inside the window and the end is not; it may cross midnight. */
  readonly startSecond: number;
  readonly endSecond: number;
  readonly bytesPerSecond: number;
}

export interface Limits {
  readonly windows: readonly RateWindow[];
  /** A cap on each worker at all hours; 0 for none. */
  readonly workerBytesPerSecond: number;
}

// Each of these gives bytes a second, and Infinity where nothing limits.

export function deviceRate(limits: Limits, nowMs: number): number {
  return Math.min(windowRate(limits, DEVICE_POLICY, nowMs), limits.workerBytesPerSecond || Infinity);
}

export function windowRate({ windows }: Limits, name: string, nowMs: number): number {
  const now = new Date(nowMs);
  const second = now.getHours() * 3600 + now.getMinutes() * 60 + now.getSeconds();
  const open = windows.filter((window) => window.name === name.toLowerCase() && contains(window, second));
  return Math.min(...open.map((window) => window.bytesPerSecond));
}

/** The lowest limit that applies to a job. */
export function rateInForce(limits: Limits, jobName: string, nowMs: number): number {
  return Math.min(deviceRate(limits, nowMs), windowRate(limits, jobName, nowMs));
}

function contains({ startSecond, endSecond }: RateWindow, second: number): boolean {
  return startSecond < endSecond
    ? second >= startSecond && second < endSecond
    : second >= startSecond || second < endSecond;
}
