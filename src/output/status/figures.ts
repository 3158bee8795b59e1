// A run's numbers in words.

import { nextStartMs } from '../../config/schedule/next-run.ts';
import { LOSSY_SKIP_REASONS } from '../../model/outcome.ts';
import { jobStateOf, outstandingText, type Run } from '../../model/run.ts';
import { formatLocalTime } from '../../model/time.ts';
import { formatBytes, formatNumber } from '../../model/units.ts';
import { skipsText } from './shared-text.ts';

export function filesText({ files, settings }: Run): string {
  const good = settings.jobType === 'audit' ? 'the same' : 'transferred';
  const ends = [
    `${formatNumber(files.transferred)} ${good}`,
    `${formatNumber(files.skipped)} skipped`,
    `${formatNumber(files.failed)} failed`,
  ];
  const besides = [
    ...(files.filtered > 0 ? [`; ${formatNumber(files.filtered)} more filtered out`] : []),
    ...(files.extra > 0 ? [`; ${formatNumber(files.extra)} more only at the destination`] : []),
  ];
  return ends.join(', ') + besides.join('');
}

/** When the job's next run of its own is planned. An interval's is not known until the run before it has ended. */
export function nextRunMs({ state, job: { settings, scheduleState: plan } }: Run): number | undefined {
  if (state !== 'running') return nextStartMs(settings, plan);
  return settings.schedule === undefined ? undefined : nextStartMs(settings, { ...plan, lastEndedMs: Date.now() });
}

export function nextRunText(run: Run): string | undefined {
  const startMs = nextRunMs(run);
  return startMs === undefined ? undefined : formatLocalTime(startMs);
}

export function bytesText({ bytes }: Run): string {
  return `${formatBytes(bytes.transferred + bytes.partial)} of ${formatBytes(bytes.total)}`;
}

/** Undefined until the total is known and bytes are flowing. Files that will be skipped make it too long. */
export function secondsLeft({ scanFinished, bytesPerSecond, bytes }: Run): number | undefined {
  if (!scanFinished || bytesPerSecond === 0) return undefined;
  return Math.round(Math.max(0, bytes.total - bytes.transferred - bytes.partial) / bytesPerSecond);
}

/** What an operator should know before trusting the run's state. */
export function warningsOf(run: Run): string[] {
  const lacking = skipsText(run, LOSSY_SKIP_REASONS);
  const isLeftForGood = run.settings.filters.minAge > 0 && run.files.filtered > 0 && jobStateOf(run) !== 'running';
  // Once the job has ended, these are its cause.
  const outstanding = jobStateOf(run) === 'running' ? outstandingText(run) : undefined;
  return [
    ...run.warnings,
    ...(outstanding === undefined ? [] : [`${outstanding}; errors ${run.settings.name} shows them`]),
    ...(lacking === '' ? [] : [`the destination lacks entries that were skipped: ${lacking}`]),
    ...(isLeftForGood ? ['no later run is planned for the files that minAge may have left out; finish makes one'] : []),
  ];
}
