// The result of `check`, and the lines for it.

import { formatAmount, formatBytes, formatCount, formatDuration, formatNumber } from '../../model/units.ts';
import type { Messages } from './messages.ts';

type CountsByCause = Readonly<Record<string, number>>;

/** The fields of `check --json` that the lines are made from. Fields may be added, and none is renamed or removed. */
export interface CheckFindings {
  readonly job: string;
  readonly copied: { readonly files: number; readonly bytes: number };
  /** A job of this name and these ends exists, so the findings are those of its next run. */
  readonly hasHistory: boolean;
  readonly compared: { readonly files: number; readonly bytes: number };
  readonly trashed: { readonly files: number; readonly bytes: number };
  readonly archived: { readonly files: number; readonly bytes: number };
  readonly skipped: CountsByCause;
  readonly filtered: CountsByCause;
  readonly examples: readonly { readonly source: string; readonly destination: string }[];
  /** The paths that would fail. */
  readonly trouble: { readonly count: number; readonly causes: readonly string[] };
  readonly warnings: readonly string[];
  /** The free space at the destination. Null if the store does not report it. */
  readonly roomBytes: number | null;
  readonly fits: boolean;
  /** The shortest time that the limits allow. Null if they never let the job end. */
  readonly leastSeconds: number | null;
  readonly nextRuns: readonly string[];
}

export interface CheckResult {
  readonly isAudit: boolean;
  readonly findings: CheckFindings;
}

export function checkMessages(result: CheckResult): Messages {
  const { fits, trouble: failures, warnings } = result.findings;
  const errors: string[] = [];
  if (!fits) errors.push('the files do not fit; free some space, or add a destOverflowPrefix');
  if (failures.count > 0)
    errors.push(`${formatCount(failures.count, 'path')} would fail, such as: ${failures.causes.join('; ')}`);
  return { output: findingLines(result), warnings, errors };
}

function findingLines({ isAudit, findings }: CheckResult): string[] {
  const { job, copied, archived, skipped, filtered, examples, roomBytes, fits, leastSeconds, nextRuns } = findings;
  const lines = [
    `job ${job}: the file is valid, and the source and the destination answer`,
    ...(findings.hasHistory
      ? ['A job of this name has run between the same ends, so this is what its next run would do']
      : []),
    `Would ${isAudit ? 'compare' : 'copy'}: ${formatAmount(copied)}`,
    ...examples.map(({ source, destination }) => `  ${source} -> ${destination}`),
    ...amountLines('Archived, and to be restored first', archived),
    ...amountLines('Would compare with their copies', findings.compared),
    ...amountLines('Would move to the trash', findings.trashed),
    ...countLines('Would skip', skipped),
    ...countLines('Filtered out', filtered),
  ];
  if (!isAudit && roomBytes !== null)
    lines.push(`Room: ${formatBytes(roomBytes)}, so it ${fits ? 'fits' : 'does not fit'}`);
  lines.push(`Least time: ${leastTimeText(leastSeconds)}`);
  if (nextRuns.length > 0) lines.push('Next runs:', ...nextRuns.map((time) => `  ${time}`));
  return lines;
}

function amountLines(title: string, amount: CheckFindings['copied']): string[] {
  return amount.files === 0 ? [] : [`${title}: ${formatAmount(amount)}`];
}

function countLines(title: string, counts: CountsByCause): string[] {
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  return [
    `${title}: ${formatCount(total, 'file')}`,
    ...Object.entries(counts).map(([cause, count]) => `  ${formatNumber(count)} ${cause}`),
  ];
}

function leastTimeText(seconds: number | null): string {
  if (seconds === null) return 'the limits never let it end';
  return seconds === 0 ? 'no limit holds it back' : formatDuration(seconds);
}
