// Text and estimates that are derived from a run's counters. The status, the summary and the reports share them.

import { nextStartMs } from '../../config/schedule/next-run.ts';
import { commandLine, withJobCommands } from '../../model/command-line.ts';
import { isAudit } from '../../model/job.ts';
import { LOSSY_SKIP_REASONS } from '../../model/outcome.ts';
import { jobStateOf, outstandingText, type Run } from '../../model/run.ts';
import { formatLocalTime } from '../../model/time.ts';
import { formatBytes, formatCount, formatNumber } from '../../model/units.ts';
import { judge } from '../../model/verdict.ts';
import { skipsText } from './shared-text.ts';

export function filesText({ files, settings }: Run): string {
  const outcomes = [
    `${formatNumber(files.transferred)} ${isAudit(settings) ? 'the same' : 'transferred'}`,
    `${formatNumber(files.skipped)} skipped`,
    `${formatNumber(files.failed)} failed`,
  ];
  const parts = [outcomes.join(', ')];
  if (files.filtered > 0) parts.push(`${formatNumber(files.filtered)} more filtered out`);
  if (files.extra > 0) parts.push(`${formatNumber(files.extra)} more only at the destination`);
  if (files.trashed > 0) parts.push(`${formatNumber(files.trashed)} more moved to the trash`);
  return parts.join('; ');
}

/** Returns when the job's schedule starts its next run. With an interval, that is unknown until the current run ends. */
export function nextRunMs({ state, job: { settings, scheduleState } }: Run): number | undefined {
  if (state !== 'running') return nextStartMs(settings, scheduleState);
  return settings.schedule === undefined
    ? undefined
    : nextStartMs(settings, { ...scheduleState, lastEndedMs: Date.now() });
}

export function nextRunText(run: Run): string | undefined {
  const startMs = nextRunMs(run);
  return startMs === undefined ? undefined : formatLocalTime(startMs);
}

/** Returns undefined unless the job follows its source. Without a position in the feed, it counts from the job's start. */
export function lagSeconds(run: Run, nowMs: number): number | undefined {
  const { settings, scheduleState } = run.job;
  if (!settings.follow || jobStateOf(run) !== 'running') return undefined;
  const currentAtMs = scheduleState.feed?.point.readAtMs ?? scheduleState.lastPlannedMs ?? scheduleState.fromMs;
  return Math.max(0, Math.floor((nowMs - currentAtMs) / 1000));
}

export function bytesText({ bytes }: Run): string {
  return `${formatBytes(bytes.transferred + bytes.partial)} of ${formatBytes(bytes.total)}`;
}

/** Returns undefined until the scan has ended and bytes are moving. The estimate is too high if files will be skipped. */
export function secondsLeft({ scanFinished, bytesPerSecond, bytes }: Run): number | undefined {
  if (!scanFinished || bytesPerSecond === 0) return undefined;
  return Math.round(Math.max(0, bytes.total - bytes.transferred - bytes.partial) / bytesPerSecond);
}

/** How many of the source's files its manifests list, and how many they do not. It is null if the source has none. */
export function sourceManifestJson({ pass }: Run): { listed: number; unlisted: number } | null {
  const { inManifest: listed, notInManifest: unlisted } = pass.counts;
  return listed + unlisted === 0 ? null : { listed, unlisted };
}

/** Returns what an operator should know before trusting the run's state. */
export function warningsOf(run: Run): string[] {
  const warnings = run.warnings.map((warning) => withJobCommands(warning, run.settings.name));
  const hasJobEnded = jobStateOf(run) !== 'running';
  // Once the job has ended, its outstanding failures are shown as its cause.
  const outstanding = hasJobEnded ? undefined : outstandingText(run);
  if (outstanding !== undefined)
    warnings.push(`${outstanding}; to see them: ${commandLine(`errors ${run.settings.name}`)}`);
  // Once the closing check has found both sides equal, what has vanished is at neither of them.
  const isEqual = ['identical', 'superset'].includes(judge(run).verdict);
  if (isEqual && run.skips.vanished)
    warnings.push(
      `of the files that the scan found, ${formatNumber(run.skips.vanished)} vanished from the source before the copy`,
    );
  const lossySkips = skipsText(
    run,
    LOSSY_SKIP_REASONS.filter((reason) => !isEqual || reason !== 'vanished'),
  );
  if (lossySkips !== '') warnings.push(`the destination lacks entries that were skipped: ${lossySkips}`);
  const { notInManifest } = run.pass.counts;
  if (notInManifest > 0)
    warnings.push(
      `the source's manifest does not list ${formatCount(notInManifest, 'file')}, which could not be checked against it`,
    );
  if (hasJobEnded && run.settings.filters.minAge > 0 && run.files.filtered > 0)
    warnings.push(
      `no later run is planned for the files that minAge may have left out; to make one: ${commandLine(`finish ${run.settings.name}`)}`,
    );
  return warnings;
}
