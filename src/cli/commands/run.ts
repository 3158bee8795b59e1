// The commands that wait for a run to end: run, copy and wait.

import { loadValidContext, withLedger, type Context } from '../../app/context.ts';
import { copyRequest } from '../../app/jobs/copy.ts';
import { readJobFile } from '../../app/jobs/job-files.ts';
import { latestRunOf } from '../../app/jobs/lookup.ts';
import { runJob, type RunRequest, type RunStart } from '../../app/jobs/run.ts';
import { waitForJob, type WaitObserver } from '../../app/jobs/wait.ts';
import { commandLine } from '../../model/command-line.ts';
import { usageError } from '../../model/ferry-error.ts';
import { successLine } from '../../output/commands/job-messages.ts';
import { withJobs, type BulkOptions } from '../bulk.ts';
import { interruption } from '../interruption.ts';
import { consoleInvocation, overridesOf, type OverrideOptions } from '../invocation.ts';
import { EXIT, forEachItem, print, printError, type ExitCode } from '../output.ts';
import { openProgress, type Progress } from '../progress/progress.ts';
import { printSummary } from '../summary-text.ts';
import { printPlan } from './check.ts';

export async function run(path: string, options: OverrideOptions): Promise<ExitCode> {
  const context = await loadValidContext(consoleInvocation());
  const overrides = overridesOf(options);
  return runToEnd(context, { settings: await readJobFile(context, { path }, overrides), overrides });
}

export async function copy(
  from: string,
  to: string,
  options: OverrideOptions & { dryRun?: boolean },
): Promise<ExitCode> {
  const context = await loadValidContext(consoleInvocation());
  const request = await copyRequest(context, from, to, overridesOf(options));
  return options.dryRun ? printPlan(context, request.settings) : runToEnd(context, request);
}

/** The jobs are awaited one after another. A failure decides the exit code before a timeout does. */
export async function wait(
  namedJobs: readonly string[],
  options: BulkOptions & { timeout?: string },
): Promise<ExitCode> {
  const { timeout } = options;
  if (timeout !== undefined && !/^\d+(\.\d+)?$/.test(timeout))
    throw usageError(`--timeout takes seconds, not ${timeout}`);
  const deadlineMs = performance.now() + Number(timeout ?? Infinity) * 1000;
  const observer = observerOf(await openProgress('never'));
  return withJobs('wait for', namedJobs, options, async (context, jobs) => {
    // A mistyped name must not show only after hours of waiting for the jobs before it.
    for (const job of jobs) await latestRunOf(context.ledger, job);
    let hasTimedOut = false;
    const code = await forEachItem(jobs, async (job) => {
      const { name, summary } = await waitForJob(context, job, { observer, deadlineMs });
      if (summary !== undefined) return printSummary(summary);
      printError(`job ${name} has not ended within ${timeout} s`);
      hasTimedOut = true;
      return EXIT.done;
    });
    return code === EXIT.done && hasTimedOut ? EXIT.timedOut : code;
  });
}

async function runToEnd(context: Context, request: RunRequest): Promise<ExitCode> {
  const { name } = request.settings;
  const observer = observerOf(await openProgress('delayed'));
  const onStart = (start: RunStart): void => print(startLine(name, start));
  const summary = await withLedger(context, (opened) =>
    runJob(opened, request, { observer, onStart, signal: interruption() }),
  );
  if (summary !== undefined) return printSummary(summary);
  print(`job ${name} is not finished; the same command goes on with it, and so does ${commandLine('start')}`);
  return EXIT.interrupted;
}

function startLine(name: string, { how, runNumber }: RunStart): string {
  if (how === 'submitted') return successLine('submit', name);
  return how === 'triggered' ? `job ${name} makes run ${runNumber} now` : `job ${name} goes on from where it stopped`;
}

function observerOf(progress: Progress): WaitObserver {
  return {
    onProgress: (job) => progress.show([job]),
    onBlocked(name, reason) {
      progress.clear();
      print(`job ${name} ${reason ?? 'goes on'}`);
    },
    onEnd: () => progress.clear(),
  };
}
