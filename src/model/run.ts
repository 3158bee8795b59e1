import type { JobLife, JobSettings } from './job.ts';
import type { SkipReason } from './outcome.ts';

/** The tracker takes a run from `running` to its result; `retry` takes a failed one back. */
export type RunState = 'running' | 'succeed' | 'failed';
export type Phase = 'starting' | 'preparing' | 'migrating' | 'interrupted' | 'finished' | 'deleting';

/** The job file takes no other, so every run has this one. */
export const PRIORITY = 'NORMAL';

/** What a store learned when a run first reached it, and needs in order to know itself again. */
export type Anchor = Readonly<Record<string, string | number | boolean>>;

export interface Anchors {
  readonly source: Anchor;
  readonly destination: Anchor;
}

export interface Run {
  readonly id: number;
  readonly jobId: string;
  readonly jobLife: JobLife;
  readonly number: number;
  readonly settings: JobSettings;
  readonly state: RunState;
  readonly admitted: boolean;
  /** Absent until both stores have been reached. */
  readonly anchors: Anchors | undefined;
  readonly scanFinished: boolean;
  /** Why the run could not begin. */
  readonly failure: string | undefined;
  /** Trouble with a whole store, as the scan and the copying each met it. */
  readonly scanTrouble: string | undefined;
  readonly copyTrouble: string | undefined;
  readonly warnings: readonly string[];
  readonly startedMs: number;
  readonly endedMs: number | undefined;
  readonly bytesPerSecond: number;
  readonly tasks: Readonly<Record<'pending' | 'dispatched' | 'succeed' | 'failed', number>>;
  readonly files: Readonly<Record<'total' | 'transferred' | 'skipped' | 'failed', number>>;
  readonly skips: Readonly<Partial<Record<SkipReason, number>>>;
  /** `partial` is what has been synced of large files that are not whole yet. */
  readonly bytes: Readonly<Record<'total' | 'transferred' | 'partial', number>>;
}

export function phaseOf(run: Run): Phase {
  if (run.jobLife === 'deleting') return 'deleting';
  if (run.state !== 'running') return 'finished';
  if (!run.admitted) return 'starting';
  if ((run.scanTrouble ?? run.copyTrouble) !== undefined) return 'interrupted';
  return run.anchors === undefined ? 'preparing' : 'migrating';
}

/** What stopped the run, or holds it up. */
export function causeOf(run: Run): string | undefined {
  if (run.state === 'succeed') return undefined;
  if (run.state === 'running') return run.copyTrouble ?? run.scanTrouble;
  if (run.failure !== undefined) return run.failure;
  if (run.files.failed > 0) return `${run.files.failed} of ${run.files.total} files failed`;
  return `the books do not balance: ${run.files.total} files were selected, but ${settledFiles(run)} have an outcome`;
}

/** Whether the master and workers should be working on the run. */
export function isWorkable(run: Run): boolean {
  return run.jobLife === 'live' && run.admitted && resultOf(run) === undefined;
}

/** The state that the run has earned, once nothing is left to do. Success needs the books to balance. */
export function resultOf(run: Run): Exclude<RunState, 'running'> | undefined {
  if (run.failure !== undefined) return 'failed';
  if (!run.scanFinished || run.tasks.pending + run.tasks.dispatched > 0) return undefined;
  return run.files.failed === 0 && settledFiles(run) === run.files.total ? 'succeed' : 'failed';
}

export function settledFiles({ files }: Run): number {
  return files.transferred + files.skipped + files.failed;
}
