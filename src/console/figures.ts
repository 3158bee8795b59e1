// A run's numbers in words.

import type { SkipReason } from '../model/outcome.ts';
import { settledFiles, type Run } from '../model/run.ts';
import { formatBytes, formatCount, formatDuration, formatNumber } from '../model/units.ts';

export function filesText({ files }: Run): string {
  return (['transferred', 'skipped', 'failed'] as const).map((end) => `${formatNumber(files[end])} ${end}`).join(', ');
}

export function skipsText({ skips }: Run, reasons = Object.keys(skips) as readonly SkipReason[]): string {
  return reasons.flatMap((reason) => (skips[reason] ? `${formatNumber(skips[reason])} ${reason}` : [])).join(', ');
}

export function bytesText({ bytes }: Run): string {
  return `${formatBytes(bytes.transferred + bytes.partial)} of ${formatBytes(bytes.total)}`;
}

export function rateText(bytesPerSecond: number): string {
  return `${formatBytes(bytesPerSecond)}/s`;
}

/** Undefined until the total is known and bytes are flowing. Files that will be skipped make it too long. */
export function secondsLeft({ scanFinished, bytesPerSecond, bytes }: Run): number | undefined {
  if (!scanFinished || bytesPerSecond === 0) return undefined;
  return Math.round(Math.max(0, bytes.total - bytes.transferred - bytes.partial) / bytesPerSecond);
}

export function progressText(run: Run): string {
  const left = secondsLeft(run);
  return [
    `${formatNumber(settledFiles(run))} of ${formatCount(run.files.total, 'file')}`,
    bytesText(run),
    rateText(run.bytesPerSecond),
    ...(run.files.failed > 0 ? [`${formatNumber(run.files.failed)} failed`] : []),
    ...(run.scanFinished ? [] : ['still scanning']),
    ...(left === undefined ? [] : [`about ${formatDuration(left)} left`]),
  ].join(', ');
}
