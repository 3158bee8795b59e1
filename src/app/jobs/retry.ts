// Tries a job's failures again, either in the job itself or in a new child job.

import { FerryError, usageError } from '../../model/ferry-error.ts';
import { asksAboutStaleFiles, failureOf, type Run } from '../../model/run.ts';
import type { RetryResult } from '../../output/commands/job-messages.ts';
import type { LedgerContext } from '../context.ts';
import { warnOfMissingDaemons } from '../status/daemon-status.ts';
import { applyOverrides, withKeys, type Overrides } from './job-files.ts';
import { chosenRunOf } from './lookup.ts';

export interface RetryOptions {
  /** Only this run is retried. Without it, all the job's outstanding failures are. */
  readonly runNumber?: string;
  /** The failures go to a new job of this name, whose settings the overrides change. */
  readonly child?: { readonly name: string; readonly overrides: Overrides };
}

export async function retryJob(
  context: LedgerContext,
  nameOrId: string,
  { runNumber, child }: RetryOptions = {},
): Promise<RetryResult> {
  const { ledger } = context;
  const run = await chosenRunOf(ledger, nameOrId, runNumber);
  let failures: number | undefined;
  const isOnlyAsking = run.state === 'failed' && run.failure === undefined && asksAboutStaleFiles(run);
  if (isOnlyAsking && run.files.failed + run.otherOutstandingRuns === 0)
    throw new FerryError('refused', `the job ${run.settings.name} has no failed file; ${failureOf(run)}`);
  if (child !== undefined) failures = await submitChild(context, run, child.name, child.overrides);
  else if (runNumber !== undefined) failures = await ledger.remedies.retryRun(run.id);
  else failures = await ledger.remedies.retryJob(run.job.id);
  ledger.wakeup.notify('master', 'tracker');
  return { name: run.settings.name, childName: child?.name, failures };
}

/** Call this once after all retries. It warns if there is work to do, and a daemon for it is not running. */
export async function warnIfRetriesWait(context: LedgerContext): Promise<void> {
  const unfinished = await context.ledger.runs.unfinished();
  if (unfinished.length > 0) await warnOfMissingDaemons(context);
}

/** Returns the number of failures that the child job takes over. */
async function submitChild(context: LedgerContext, parent: Run, name: string, overrides: Overrides): Promise<number> {
  const { settings } = parent;
  if (parent.tasks.failed === 0)
    throw new FerryError('refused', `run ${parent.number} of the job ${settings.name} has no failed file`);
  const inherited = {
    ...settings,
    isIncremental: false,
    follow: false,
    schedule: undefined,
    startAt: undefined,
    // The child's run covers only the failures, so it cannot judge the whole destination.
    closingCheck: false,
    onExtra: 'keep' as const,
    parentName: settings.parentName ?? settings.name,
  };
  const child = applyOverrides(context, inherited, withKeys(overrides, { jobName: name })).settings;
  if (child.source.prefix !== settings.source.prefix)
    throw usageError("a child job retries its parent's files, so srcPrefix stays");
  if (child.isIncremental || child.schedule !== undefined || child.startAt !== undefined)
    throw usageError('a child job makes one run, at once');
  if (child.closingCheck || child.onExtra === 'trash')
    throw usageError("a child job sees only its parent's failures, so it takes neither closingCheck nor onExtra");
  return context.ledger.jobs.submitChild(child, parent, Date.now());
}
