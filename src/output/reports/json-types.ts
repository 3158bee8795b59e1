// The JSON of `history --json` and `summary.json`. Fields may be added, and none is renamed or removed.

import type { Filters, JobSettings } from '../../model/job.ts';
import type { Resolution, Run, RunState } from '../../model/run.ts';
import type { JobJson, VerdictJson } from '../status/json-types.ts';

export interface ListPart {
  /** The path is relative to the report's folder. */
  readonly file: string;
  readonly rows: number;
  readonly sha256: string;
}

export interface RunJson extends Pick<Run, 'files' | 'skips' | 'notKept'>, Pick<JobJson, 'verdict' | 'sourceManifest'> {
  readonly run: number;
  readonly state: RunState | undefined;
  readonly cause: string | null;
  readonly resolution: Resolution | null;
  /** Each selected file has an outcome, which may be a failure. `completeText` says so in words. */
  readonly complete: boolean;
  readonly completeText: string;
  readonly triggered: boolean;
  readonly plannedAt: string | null;
  readonly startedAt: string | null;
  readonly endedAt: string | null;
  readonly bytes: { readonly total?: number; readonly transferred: number };
  readonly warnings: readonly string[];
}

export interface SummaryJson extends Omit<RunJson, 'run'>, VerdictJson {
  readonly job: string;
  readonly jobId: string;
  readonly jobType: JobSettings['jobType'];
  readonly run: number | 'full';
  readonly runState: RunState | undefined;
  /** Only a full report has this. */
  readonly runs?: readonly RunJson[];
  readonly source: object;
  readonly srcOverflowPrefix: readonly string[] | undefined;
  readonly destination: readonly object[];
  readonly settings: object;
  readonly filters: Filters;
  readonly verification: Run['verifications'];
  readonly lists: readonly ListPart[];
  readonly writtenBy: string;
}
