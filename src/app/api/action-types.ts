// The names and the options of the API's actions. The server and the page import these without the actions' code.

import type { Fields } from '../../config/caller.ts';

export const BULK_ACTIONS = ['pause', 'resume', 'trigger', 'finish', 'cancel', 'retry', 'update', 'clean'] as const;
export type BulkJobAction = (typeof BULK_ACTIONS)[number];
/** `accept` is for what one job's cause names, so it never takes several. */
export type JobAction = BulkJobAction | 'accept';

/** Each is like the console's option of the same name. */
export interface ActionOptions {
  /** Like `--set`. */
  readonly keys?: Fields;
  readonly at?: string;
  readonly run?: number;
  readonly as?: string;
  /** `accept` refuses if the job's cause is no longer this one. An empty text stands for no cause. */
  readonly cause?: string;
}

/** A job as the API takes it: the text of a job file, fields, or both. */
export interface JobRequestBody {
  readonly config?: string;
  readonly keys?: Fields;
  readonly hold?: boolean;
  readonly replace?: boolean;
  /** Both stores are contacted first, and all mistakes are answered together. */
  readonly contact?: boolean;
}
