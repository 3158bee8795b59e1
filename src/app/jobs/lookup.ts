// Finds the jobs and runs that an operator has named.

import { hasWildcard, nameMatcher } from '../../config/selection/patterns.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { commandLine } from '../../model/command-line.ts';
import { FerryError, usageError } from '../../model/ferry-error.ts';
import { jobStateOf, type Run } from '../../model/run.ts';
import type { LedgerContext } from '../context.ts';

export function isUnfinished(latest: Run): boolean {
  return latest.job.lifecycle === 'live' && jobStateOf(latest) === 'running';
}

/** Which jobs `--all` or a wildcard stands for, judged by each job's latest run. */
const MATCHES_ALL = {
  pause: isUnfinished,
  resume: (latest) => isUnfinished(latest) && latest.job.scheduleState.hold !== undefined,
  cancel: isUnfinished,
  trigger: isUnfinished,
  finish: isUnfinished,
  update: (latest) => jobStateOf(latest) === 'running',
  retry: (latest) => latest.number > 0 && latest.abortReason !== 'cancelled',
  report: (latest) => latest.number > 0,
  'wait for': () => true,
  show: () => true,
  clean: () => true,
} satisfies Record<string, (latest: Run) => boolean>;

/** A use case that can be applied to all jobs at once. */
export type BulkAction = keyof typeof MATCHES_ALL;

/**
 * Replaces each wildcard with the names of the jobs that it matches, and that the action applies to. It throws if a wildcard
 * matches no job at all. Without `typed`, it returns all the jobs that the action applies to.
 */
export async function jobsFor(
  { ledger }: LedgerContext,
  action: BulkAction,
  typed?: readonly string[],
): Promise<string[]> {
  const runs = typed === undefined || typed.some(hasWildcard) ? await ledger.runs.latest() : [];
  const namesOf = (matching: readonly Run[]): string[] =>
    matching.filter(MATCHES_ALL[action]).map(({ job }) => job.settings.name);
  if (typed === undefined) return namesOf(runs);
  const jobs = typed.flatMap((word) => {
    if (!hasWildcard(word)) return word;
    const matches = nameMatcher(word.toLowerCase(), 'wildcard');
    const matching = runs.filter(({ job }) => matches(job.settings.name.toLowerCase()));
    if (matching.length === 0) throw usageError(`no job matches ${word}; ${commandLine('list')} lists the jobs`);
    return namesOf(matching);
  });
  return [...new Set(jobs)];
}

export async function latestRunOf(ledger: Ledger, nameOrId: string): Promise<Run> {
  const [run] = await ledger.runs.latest(nameOrId);
  if (run === undefined) throw usageError(`there is no job ${nameOrId}; ${commandLine('list')} lists the jobs`);
  return run;
}

/** Returns the run with this number, which is as the operator typed it. Without a number, returns the latest run. */
export async function chosenRunOf(ledger: Ledger, nameOrId: string, runNumber: string | undefined): Promise<Run> {
  const latest = await latestRunOf(ledger, nameOrId);
  const { name } = latest.settings;
  if (runNumber === undefined) {
    if (latest.number === 0) throw new FerryError('refused', `the job ${name} has made no run yet`);
    return latest;
  }
  const run = await ledger.runs.numbered(latest.job.id, /^\d+$/.test(runNumber) ? Number(runNumber) : 0);
  if (run === undefined)
    throw usageError(`the job ${name} has no run ${runNumber}; ${commandLine(`history ${name}`)} lists them`);
  return run;
}
