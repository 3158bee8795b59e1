// What the commands that take several jobs, or `--all`, have in common.

import type { LedgerContext } from '../app/context.ts';
import { jobsFor, type BulkAction } from '../app/jobs/lookup.ts';
import { usageError } from '../model/ferry-error.ts';
import type { Messages } from '../output/commands/messages.ts';
import { withConsoleLedger } from './invocation.ts';
import { forEachItem, print, printMessages, type ExitCode } from './output.ts';

export interface BulkOptions {
  readonly all?: boolean;
}

/** Applies `useCase` to each job, and prints its lines or its error. An error does not stop the jobs after it. */
export async function forEachJob(
  action: BulkAction,
  namedJobs: readonly string[],
  options: BulkOptions,
  useCase: (context: LedgerContext, nameOrId: string) => Promise<Messages>,
): Promise<ExitCode> {
  return withJobs(action, namedJobs, options, (context, jobs) => {
    return forEachItem(jobs, async (job) => printMessages(await useCase(context, job)));
  });
}

/** Opens the ledger, and finds the jobs that the names, the wildcards or `--all` stand for. */
export async function withJobs(
  action: BulkAction,
  namedJobs: readonly string[],
  { all = false }: BulkOptions,
  use: (context: LedgerContext, jobs: readonly string[]) => Promise<ExitCode>,
): Promise<ExitCode> {
  const hasNames = namedJobs.length > 0;
  if (all === hasNames) throw usageError(`name the jobs to ${action}, or give --all`);
  return withConsoleLedger(async (context) => {
    const jobs = await jobsFor(context, action, all ? undefined : namedJobs);
    if (jobs.length === 0) print(`there is no job to ${action}`);
    return use(context, jobs);
  });
}
