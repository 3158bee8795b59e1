// Finds the jobs and runs that an operator has named.

import type { Ledger } from '../../ledger/ledger.ts';
import { FerryError, usageError } from '../../model/ferry-error.ts';
import { jobStateOf, type Run } from '../../model/run.ts';
import { commandLine } from '../../output/commands/command-line.ts';
import type { LedgerContext } from '../context.ts';

export function isUnfinished(latest: Run): boolean {
  return latest.job.lifecycle === 'live' && jobStateOf(latest) === 'running';
}

/** Which jobs `--all` stands for, judged by each job's latest run. */
const MATCHES_ALL = {
  pause: isUnfinished,
  resume: (latest) => isUnfinished(latest) && latest.job.scheduleState.hold !== undefined,
  cancel: isUnfinished,
  trigger: isUnfinished,
  finish: isUnfinished,
  update: (latest) => jobStateOf(latest) === 'running',
  clean: () => true,
} satisfies Record<string, (latest: Run) => boolean>;

/** A use case that can be applied to all jobs at once. */
export type BulkAction = keyof typeof MATCHES_ALL;

export async function allJobIdsFor({ ledger }: LedgerContext, action: BulkAction): Promise<string[]> {
  const runs = await ledger.runs.latest();
  return runs.filter(MATCHES_ALL[action]).map((run) => run.job.id);
}

export async function latestRunOf(ledger: Ledger, nameOrId: string): Promise<Run> {
  const [run] = await ledger.runs.latest(nameOrId);
  if (run === undefined) throw usageError(`there is no job ${nameOrId}; ${commandLine('stat')} lists the jobs`);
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
