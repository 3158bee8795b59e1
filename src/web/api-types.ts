// The JSON that only the API gives. The page imports these types too. Fields may be added, and none is renamed or removed.

import type { StoreKind } from '../model/store-types.ts';
import type { StatusJson } from '../output/status/json-types.ts';

export const SPANS = ['minutes', 'hour', 'day'] as const;
export type Span = (typeof SPANS)[number];

export interface Overview extends StatusJson {
  readonly version: string;
  readonly readOnly: boolean;
  /** How the console is started on the tracker's machine, such as `bash console.sh`. */
  readonly command: string;
}

/** One row of the table of keys. */
export interface KeyJson {
  readonly name: string;
  readonly section: string;
  /** Text between backticks is code. */
  readonly meaning: string;
  readonly default: string | null;
  readonly choices: readonly string[] | null;
  readonly side: 'src' | 'dest' | null;
  /** The kinds of store at that side for which the key means something. Null stands for all. */
  readonly stores: readonly StoreKind[] | null;
  readonly repeated: boolean;
  readonly secret: boolean;
  readonly live: 'now' | 'next-run' | null;
}

/** The held deletions of a job, or else the stale files that it asks about. `paths` has the first few. */
export interface DeletionsJson {
  readonly files: number;
  readonly paths: readonly string[];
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
