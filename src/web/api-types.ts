// The JSON that only the API gives. The page imports these types too. Fields may be added, and none is renamed or removed.

import type { StatusJson } from '../output/status/json-types.ts';

export const SPANS = ['minutes', 'hour', 'day'] as const;
export type Span = (typeof SPANS)[number];

export interface Overview extends StatusJson {
  readonly version: string;
  readonly readOnly: boolean;
}

export interface TimeRange {
  readonly fromMs: number;
  readonly toMs: number;
}

export interface RatePoint {
  readonly atMs: number;
  readonly bytesPerSecond: number;
}

export interface LimitRange extends TimeRange {
  /** Null for a limit on each worker. `bytesPerSecond` is then the sum over all workers. */
  readonly job: string | null;
  readonly bytesPerSecond: number;
}

export interface ThroughputJson extends TimeRange {
  readonly timeZone: string;
  readonly points: readonly RatePoint[];
  readonly limits: readonly LimitRange[];
}
