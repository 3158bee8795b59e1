import manifest from '../../package.json' with { type: 'json' };
import { placesOf } from '../model/job.ts';
import { describe } from '../model/location.ts';
import type { Outcome, SkipReason } from '../model/outcome.ts';
import { failureOf, settledFiles, type Run } from '../model/run.ts';
import type { ListPart } from './list-writer.ts';

/** What the rows of a report add up to. */
export class Totals {
  readonly files = { total: 0, transferred: 0, skipped: 0, failed: 0, extra: 0 };
  readonly skips: Partial<Record<SkipReason, number>> = {};
  readonly verification: Partial<Record<string, number>> = {};
  transferredBytes = 0;

  add({ status, reason, verification, sizeBytes }: Outcome): void {
    this.files.total += 1;
    this.files[status] += 1;
    if (status === 'skipped') this.skips[reason as SkipReason] = (this.skips[reason as SkipReason] ?? 0) + 1;
    if (status !== 'transferred') return;
    this.verification[verification] = (this.verification[verification] ?? 0) + 1;
    this.transferredBytes += sizeBytes;
  }
}

const timeOf = (timeMs: number | undefined): string | null =>
  timeMs === undefined ? null : new Date(timeMs).toISOString();

function isComplete(run: Run): boolean {
  const hasEnded = run.state !== 'running' && run.failure === undefined;
  return hasEnded && run.scanFinished && settledFiles(run) === run.files.total;
}

/** One run, as `history --json` and `summary.json` give it. Fields may be added, and none is renamed or removed. */
export function runJson(run: Run): object {
  return {
    run: run.number,
    state: run.state,
    cause: failureOf(run) ?? null,
    complete: isComplete(run),
    triggered: run.isTriggered,
    plannedAt: timeOf(run.plannedMs),
    startedAt: timeOf(run.startedMs),
    endedAt: timeOf(run.endedMs),
    files: run.files,
    skips: run.skips,
    bytes: { total: run.bytes.total, transferred: run.bytes.transferred },
    warnings: run.warnings,
  };
}

/** A full report, which has `allRuns`, gives the totals of its rows; one of a single run gives that run's counts. */
export function summaryOf(
  run: Run,
  allRuns: readonly Run[] | undefined,
  totals: Totals,
  lists: readonly ListPart[],
): object {
  const { name, jobType, source, auditMode, overwriteMode, symlinks, preserve, filters } = run.settings;
  const { typedPrefix: _, ...rules } = filters;
  const full = allRuns && {
    run: 'full',
    state: totals.files.failed > 0 && run.state === 'succeed' ? 'failed' : run.state,
    startedAt: timeOf(allRuns[0]?.startedMs),
    files: { ...totals.files, filtered: run.files.filtered },
    skips: totals.skips,
    bytes: { transferred: totals.transferredBytes },
    runs: allRuns.map(runJson),
  };
  return {
    job: name,
    jobId: run.job.id,
    jobType,
    ...runJson(run),
    ...full,
    source: describe(source),
    destination: placesOf(run.settings).map(describe),
    settings: { auditMode, overwriteMode, symlinks, preserve },
    filters: rules,
    verification: totals.verification,
    lists,
    writtenBy: `ferry ${manifest.version}`,
  };
}
