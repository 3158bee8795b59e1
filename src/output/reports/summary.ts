// Builds a report's `summary.json`.

import manifest from '../../../package.json' with { type: 'json' };
import { destinationsOf } from '../../model/job.ts';
import { describeLocation } from '../../model/location.ts';
import type { Loss } from '../../model/metadata.ts';
import { transferredBytesOf } from '../../model/outcome-counts.ts';
import type { SkipReason } from '../../model/outcome.ts';
import {
  currentResultOf,
  failureOf,
  isSourceScanned,
  outstandingText,
  type Run,
  filesWithOutcome,
} from '../../model/run.ts';
import { judge } from '../../model/verdict.ts';
import { sourceManifestJson, warningsOf } from '../status/run-text.ts';
import { verdictJson } from '../status/verdict-text.ts';
import { type ListPart, type RunJson, type SummaryJson } from './json-types.ts';
import { STATUS_WORDS } from './names.ts';
import type { ReportLine } from './row.ts';

/** The totals of a report's rows. */
export class Totals {
  readonly files = { total: 0, transferred: 0, skipped: 0, failed: 0, extra: 0, moved: 0, trashed: 0 };
  readonly skips: Partial<Record<SkipReason, number>> = {};
  readonly verification: Partial<Record<string, number>> = {};
  readonly notKept: Partial<Record<Loss, number>> = {};
  /** What the job has left out, by the key or the kind that is the reason. */
  readonly leftOut = new Map<string, { files: number; folders: number }>();
  transferredBytes = 0;

  add({ lists, outcome, notKept = [], leftOut }: ReportLine): void {
    if (leftOut !== undefined) {
      const counts = this.leftOut.get(leftOut.reason) ?? { files: 0, folders: 0 };
      counts[leftOut.isFolder ? 'folders' : 'files'] += 1;
      this.leftOut.set(leftOut.reason, counts);
    }
    for (const feature of notKept) this.notKept[feature] = (this.notKept[feature] ?? 0) + 1;
    if (lists.includes('extra_list')) this.files.extra += 1;
    if (lists.includes('moved_list')) this.files.moved += 1;
    if (lists.includes('trash_list')) this.files.trashed += 1;
    if (outcome === undefined) return;
    const { status, reason, verification } = outcome;
    this.files.total += 1;
    this.files[STATUS_WORDS[status]] += 1;
    if (status === 'skipped') this.skips[reason as SkipReason] = (this.skips[reason as SkipReason] ?? 0) + 1;
    if (status !== 'done') return;
    this.verification[verification] = (this.verification[verification] ?? 0) + 1;
    this.transferredBytes += transferredBytesOf(outcome);
  }
}

const isoTimeOf = (timeMs: number | undefined): string | null =>
  timeMs === undefined ? null : new Date(timeMs).toISOString();

function completeText(isWhole: boolean): string {
  return isWhole
    ? 'the report accounts for every selected file, whether it was copied, skipped or has failed; state says if the job succeeded'
    : 'a run has not ended, or was cut short, so some selected files are in no list';
}

function isComplete(run: Run): boolean {
  const hasEnded = run.state !== 'running' && run.failure === undefined;
  return hasEnded && isSourceScanned(run) && filesWithOutcome(run) === run.files.total;
}

/** One run, as `history --json` and `summary.json` give it. Fields may be added, and none is renamed or removed. */
export function runJson(run: Run): RunJson {
  return {
    run: run.number,
    state: run.state,
    cause: failureOf(run) ?? null,
    resolution: run.resolution ?? null,
    complete: isComplete(run),
    completeText: completeText(isComplete(run)),
    triggered: run.isTriggered,
    plannedAt: isoTimeOf(run.plannedMs),
    startedAt: isoTimeOf(run.startedMs),
    endedAt: isoTimeOf(run.endedMs),
    files: run.files,
    skips: run.skips,
    bytes: { total: run.bytes.total, transferred: run.bytes.transferred },
    notKept: run.notKept,
    sourceManifest: sourceManifestJson(run),
    verdict: judge(run).verdict,
    warnings: warningsOf({ ...run, otherOutstandingRuns: 0 }),
  };
}

/** What a report covers. */
export interface Coverage {
  readonly run: Run;
  /** `run` is the job's current run, so the report shows the job's result. */
  readonly isCurrent: boolean;
  /** Only a full report has this. */
  readonly allRuns: readonly Run[] | undefined;
}

/** A full report shows the totals of its rows. A report of one run shows that run's counters. */
export function summaryOf(
  { run, isCurrent, allRuns }: Coverage,
  totals: Totals,
  lists: readonly ListPart[],
): SummaryJson {
  const { name, jobType, source, auditMode, overwriteMode = 'always', symlinks, preserve, filters } = run.settings;
  const { onSourceDelete, onExtra, maxDeletePercent, closingCheck } = run.settings;
  const { typedPrefix: _, ...rules } = filters;
  const { state, cause = null } = currentResultOf(run);
  return {
    job: name,
    jobId: run.job.id,
    jobType,
    ...runJson(run),
    runState: run.state,
    ...verdictJson(run),
    // Only the job's current run can vouch for the destination as it is now.
    ...(isCurrent ? { state, cause, warnings: warningsOf(run) } : { sourceMayBeDeleted: false }),
    ...(allRuns && fullReportFields(run, allRuns, totals)),
    source: describeLocation(source),
    srcOverflowPrefix: run.settings.srcOverflowPrefix,
    destination: destinationsOf(run.settings).map(describeLocation),
    settings: { auditMode, overwriteMode, symlinks, preserve, onSourceDelete, onExtra, maxDeletePercent, closingCheck },
    filters: rules,
    verification: totals.verification,
    lists,
    writtenBy: `ferry ${manifest.version}`,
  };
}

/**
 * Returns the fields that differ in a full report. Its state is `failed` while any run has outstanding failures, even
 * if the job is between runs.
 */
function fullReportFields(
  run: Run,
  allRuns: readonly Run[],
  totals: Totals,
): Partial<SummaryJson> & Pick<SummaryJson, 'run'> {
  const hasEarlierFailures = currentResultOf(run).state === 'succeed' && run.otherOutstandingRuns > 0;
  const complete = allRuns.every(
    (other) => isComplete(other) || (other.resolution !== undefined && other.resolution !== 'dismissed'),
  );
  return {
    run: 'full',
    ...(hasEarlierFailures && { state: 'failed', cause: outstandingText(run) }),
    complete,
    completeText: completeText(complete),
    startedAt: isoTimeOf(allRuns[0]?.startedMs),
    files: { ...totals.files, filtered: run.files.filtered },
    skips: totals.skips,
    notKept: totals.notKept,
    bytes: { transferred: totals.transferredBytes },
    warnings: warningsOf({ ...run, skips: totals.skips }),
    runs: allRuns.map(runJson),
  };
}
