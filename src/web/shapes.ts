// What the API gives besides the status. Fields may be added, and none is renamed or removed.

import type { StatusJson } from '../output/status/shapes.ts';

export const SPANS = ['minutes', 'hour', 'day'] as const;
export type Span = (typeof SPANS)[number];

export interface Overview extends StatusJson {
  readonly version: string;
  readonly readOnly: boolean;
}

/** What a command of the console said. */
export interface Said {
  readonly output: readonly string[];
  readonly warnings: readonly string[];
  readonly errors: readonly string[];
}

export interface Stretch {
  readonly fromMs: number;
  readonly toMs: number;
}

export interface ThroughputJson extends Stretch {
  readonly timeZone: string;
  readonly points: readonly { readonly atMs: number; readonly bytesPerSecond: number }[];
  /** `job` is null for a limit on the workers, which is given for all of them together. */
  readonly limits: readonly (Stretch & { readonly job: string | null; readonly bytesPerSecond: number })[];
}
