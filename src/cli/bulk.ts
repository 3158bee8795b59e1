// What the commands that take several jobs, or `--all`, have in common.

import type { LedgerContext } from '../app/context.ts';
import { allJobIdsFor, type BulkAction } from '../app/jobs/lookup.ts';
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
  { all = false }: BulkOptions,
  useCase: (context: LedgerContext, nameOrId: string) => Promise<Messages>,
): Promise<ExitCode> {
  const hasNames = namedJobs.length > 0;
  if (all === hasNames) throw usageError(`name the jobs to ${action}, or give --all`);
  return withConsoleLedger(async (context) => {
    const jobs = all ? await allJobIdsFor(context, action) : namedJobs;
    if (jobs.length === 0) print(`there is no job to ${action}`);
    return forEachItem(jobs, async (job) => printMessages(await useCase(context, job)));
  });
}
