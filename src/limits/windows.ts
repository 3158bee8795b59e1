// Finds the bandwidth limit that applies at a given time. Each function returns bytes per second, or Infinity if no
// limit applies.

import { isInSpan, secondOfDay, type DailySpan } from '../model/daily-span.ts';
import type { JobSettings } from '../model/job.ts';

/** The name in `jobNetFlowLimiter` that stands for each worker as a whole. */
export const DEVICE_POLICY = 'worker-level-netflow-policy';

export interface RateWindow extends DailySpan {
  /** A job's name in lower case, or `DEVICE_POLICY`. */
  readonly name: string;
  readonly bytesPerSecond: number;
}

export interface Limits {
  readonly windows: readonly RateWindow[];
  /** A limit on each worker at all hours, or 0 for none. */
  readonly workerBytesPerSecond: number;
  /** The number of workers, if there are several. Each has the device's limit to itself. */
  readonly workers?: number;
}

/** The limit on one worker, for all its runs together. */
export function deviceRate(limits: Limits, nowMs: number): number {
  return Math.min(windowRate(limits, DEVICE_POLICY, nowMs), limits.workerBytesPerSecond || Infinity);
}

/** A job's own limit. A job that has no window of its own uses the windows of its parent job. */
export function jobRate(
  limits: Limits,
  { name, parentName, maxBandwidth = Infinity }: JobSettings,
  nowMs: number,
): number {
  const hasOwnWindow = limits.windows.some((window) => window.name === name.toLowerCase());
  return Math.min(maxBandwidth, windowRate(limits, hasOwnWindow ? name : (parentName ?? name), nowMs));
}

/** The lowest limit that applies to a job. */
export function rateInForce(limits: Limits, settings: JobSettings, nowMs: number): number {
  return Math.min(deviceRate(limits, nowMs) * (limits.workers || 1), jobRate(limits, settings, nowMs));
}

function windowRate({ windows }: Limits, name: string, nowMs: number): number {
  const second = secondOfDay(nowMs);
  const open = windows.filter((window) => window.name === name.toLowerCase() && isInSpan(window, second));
  return Math.min(...open.map((window) => window.bytesPerSecond));
}
