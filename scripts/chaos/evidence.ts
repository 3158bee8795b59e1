import { checkCounts, type CountSnapshot } from './count-checker.ts';
import { checkNothingLost, checkVerdict, type CopySnapshot, type VerdictSnapshot } from './verdict-checker.ts';

/** What the checkers are given when a run has ended. */
export interface Evidence {
  readonly counts?: CountSnapshot;
  readonly verdict?: VerdictSnapshot;
  readonly copies?: CopySnapshot;
}

export function findViolations({ counts, verdict, copies }: Evidence): string[] {
  return [
    ...(counts ? checkCounts(counts) : []),
    ...(verdict ? checkVerdict(verdict) : []),
    ...(copies ? checkNothingLost(copies) : []),
  ];
}
