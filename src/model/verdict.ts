// The verdict: whether the destination equalled the source when the job last looked at both.

import { isAudit } from './job.ts';
import { MAX_CHECKS } from './pass.ts';
import { jobStateOf, type Run } from './run.ts';

export type Verdict = 'identical' | 'superset' | 'differs' | 'unchecked';

/** The counts are of files. An empty directory counts as one, and so does a directory that could not be listed. */
export type Differences = Readonly<Record<'missing' | 'different' | 'stale' | 'extra' | 'changing', number>>;

/** What the source has, and the job does not copy. */
export type LeftOut = Readonly<Record<'filtered' | 'excludedDirectories' | 'links' | 'special', number>>;

export interface Judgement {
  readonly verdict: Verdict;
  readonly differences: Differences;
  readonly leftOut: LeftOut;
  readonly sourceMayBeDeleted: boolean;
}

/** A job that names its files walks no tree, so it stops counting the other entries of their directories here. */
export const MAX_COUNTED_UNNAMED = 10_000;

const NO_DIFFERENCES: Differences = { missing: 0, different: 0, stale: 0, extra: 0, changing: 0 };

export function judge(run: Run): Judgement {
  const differences = differencesOf(run);
  const verdict = differences === undefined ? 'unchecked' : verdictFor(run, differences);
  const { listed, filtered, excludedDirectories, links, special } = run.pass.counts;
  const leftOut = { filtered, excludedDirectories, links, special };
  // A source without a single file may be a disk that is not mounted, whose files nobody has seen.
  const isWhole = listed > 0 && Object.values(leftOut).every((count) => count === 0);
  const isEqual = verdict === 'identical' || verdict === 'superset';
  return {
    verdict,
    differences: differences ?? NO_DIFFERENCES,
    leftOut,
    sourceMayBeDeleted: isEqual && isWhole && jobStateOf(run) === 'succeed',
  };
}

function verdictFor({ files }: Run, { missing, different, stale, extra, changing }: Differences): Verdict {
  if (missing + different + changing + files.failed > 0) return 'differs';
  return stale + extra > 0 ? 'superset' : 'identical';
}

/** Returns undefined unless the run has ended with a look at both sides. */
function differencesOf(run: Run): Differences | undefined {
  const { state, failure, settings, pass } = run;
  if (state === undefined || state === 'running' || failure !== undefined) return undefined;
  if (isAudit(settings)) return auditDifferencesOf(run);
  if (pass.check === 0 || pass.isOutdated) return undefined;
  const { missing, different, stale, extra, changing } = pass.counts;
  const newlyStale = pass.check === MAX_CHECKS ? Math.max(0, stale - pass.earlierStale) : 0;
  return { missing, different, stale, extra, changing: changing || newlyStale };
}

/** An audit job has copied nothing, so it cannot tell a stale file from any other extra one. */
function auditDifferencesOf({ files, skips, tallies, pass }: Run): Differences | undefined {
  // A run from ledger format 3 did not count what it left out.
  if (pass.counts.listed < files.transferred) return undefined;
  const { missingEntries = 0, extraDirectories = 0 } = tallies;
  return {
    missing: missingEntries,
    different: files.failed - missingEntries,
    stale: 0,
    extra: files.extra || extraDirectories,
    changing: skips.vanished ?? 0,
  };
}
