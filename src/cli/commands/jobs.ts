// The commands that create, retry and remove jobs: submit, retry and clean.

import { loadValidContext, withLedger } from '../../app/context.ts';
import { cleanJob } from '../../app/jobs/clean.ts';
import { readJobFiles } from '../../app/jobs/job-files.ts';
import { jobsFor } from '../../app/jobs/lookup.ts';
import { retryJob, warnIfRetriesWait } from '../../app/jobs/retry.ts';
import { defaultJobFile, replaceJob, submitJob } from '../../app/jobs/submit.ts';
import { hasWildcard } from '../../config/selection/patterns.ts';
import { commandLine } from '../../model/command-line.ts';
import { usageError } from '../../model/ferry-error.ts';
import { cleanMessages, retryMessages, submitMessages } from '../../output/commands/job-messages.ts';
import { forEachJob, type BulkOptions } from '../bulk.ts';
import { consoleInvocation, overridesOf, withConsoleLedger, type OverrideOptions } from '../invocation.ts';
import { forEachItem, print, printMessages, type ExitCode } from '../output.ts';

export async function submit(
  paths: readonly string[],
  options: OverrideOptions & { hold?: boolean; replace?: boolean },
): Promise<ExitCode> {
  const context = await loadValidContext(consoleInvocation());
  const files = paths.length > 0 ? paths.map((path) => ({ path })) : [defaultJobFile(context)];
  const jobs = await readJobFiles(context, files, overridesOf(options));
  const isHeld = options.hold ?? false;
  return withLedger(context, (opened) =>
    forEachItem(jobs, async (settings) => {
      const result = await (options.replace
        ? replaceJob(opened, settings, isHeld, confirmClean)
        : submitJob(opened, settings, isHeld));
      // Missing daemons are named once, after the last job.
      return printMessages(submitMessages(settings === jobs.at(-1) ? result : { ...result, missingRoles: [] }));
    }),
  );
}

export async function retry(
  namedJobs: readonly string[],
  options: OverrideOptions & { run?: string; as?: string },
): Promise<ExitCode> {
  const overrides = overridesOf(options);
  const [job = 'JOB'] = namedJobs;
  if ((namedJobs.length !== 1 || hasWildcard(job)) && (options.run ?? options.as) !== undefined)
    throw usageError('--run and --as need a job, and only one');
  if (options.as === undefined && overrides.length > 0)
    throw usageError(
      `--set needs --as; to change the job itself, first run ${commandLine(`update ${job} --set KEY=VALUE`)}`,
    );
  const child = options.as === undefined ? undefined : { name: options.as, overrides };
  return withConsoleLedger(async (context) => {
    const jobs = await jobsFor(context, 'retry', namedJobs.length === 0 ? undefined : namedJobs);
    if (jobs.length === 0) print('there is no job to retry');
    const code = await forEachItem(jobs, async (each) =>
      printMessages(retryMessages(await retryJob(context, each, { runNumber: options.run, child }))),
    );
    await warnIfRetriesWait(context);
    return code;
  });
}

export function clean(jobs: readonly string[], options: BulkOptions): Promise<ExitCode> {
  return forEachJob('clean', jobs, options, (context, job) => cleanJob(context, job, confirmClean).then(cleanMessages));
}

/** Only an operator at a terminal is asked. */
async function confirmClean(name: string): Promise<boolean> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) return true;
  // Loading readline at the top of the file would slow the start of every command.
  const { createInterface } = await import('node:readline/promises');
  const terminal = createInterface(process.stdin, process.stdout);
  const answer = await terminal.question(`Job ${name} is not finished. Cancel and forget it? [y/N] `).catch(() => '');
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}
