import { causeOf, filesWithOutcome, isSourceScanned, phaseOf } from '../../model/run.ts';
import { formatCount, formatDuration, formatNumber, formatRate } from '../../model/units.ts';
import { bytesText, secondsLeft } from '../../output/status/run-text.ts';
import { BOTTLENECKS, fractionDone } from '../../output/status/shared-text.ts';
import type { JobStatus } from '../../output/status/status-json.ts';
import { closingCheckText } from '../../output/status/verdict-text.ts';

const BAR_COLUMNS = 24;

export function plainLine(job: JobStatus): string {
  return `${job.run.settings.name}: ${amountsText(job)}, ${activityText(job)}`;
}

export function barLines(job: JobStatus): string[] {
  const fraction = job.run.state === 'succeed' ? 1 : fractionDone(job.run);
  const bar = '#'.repeat(Math.floor(fraction * BAR_COLUMNS)).padEnd(BAR_COLUMNS, '-');
  const percent = String(Math.floor(100 * fraction)).padStart(3);
  return [`[${bar}] ${percent}%  ${job.run.settings.name}`, `  ${amountsText(job)}`, `  ${activityText(job)}`];
}

function amountsText({ run }: JobStatus): string {
  const parts = [`${formatNumber(filesWithOutcome(run))} of ${formatCount(run.files.total, 'file')}`, bytesText(run)];
  if (run.files.failed > 0) parts.push(`${formatNumber(run.files.failed)} failed`);
  if (run.state === 'running' && !isSourceScanned(run)) parts.push('still scanning');
  return parts.join(', ');
}

/** Gives the rate and the time left while the job is copying, and otherwise its phase and cause. */
function activityText({ run, limitBytesPerSecond, waitsFor }: JobStatus): string {
  const phase = phaseOf(run, Date.now());
  if (phase !== 'migrating') {
    const title = phase === 'finished' ? (run.state ?? phase) : phase;
    const cause = causeOf(run, Date.now());
    return cause === undefined ? title : `${title}, ${cause}`;
  }
  const check = closingCheckText(run);
  if (check !== undefined) return check;
  const parts = [
    formatRate(run.bytesPerSecond),
    limitBytesPerSecond === Infinity ? 'no limit' : `limit ${formatRate(limitBytesPerSecond)}`,
  ];
  const seconds = secondsLeft(run);
  if (seconds !== undefined) parts.push(`about ${formatDuration(seconds)} left`);
  if (waitsFor !== undefined) parts.push(`waits for ${BOTTLENECKS[waitsFor]}`);
  return parts.join(', ');
}
