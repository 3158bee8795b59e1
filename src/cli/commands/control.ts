// The commands that steer jobs: pause, resume, cancel, trigger, finish and update.

import { acceptAndResumeJob, cancelJob, finishJob, pauseJob, resumeJob, triggerJob } from '../../app/jobs/control.ts';
import { requireOverrides, updateJob } from '../../app/jobs/update.ts';
import { hasWildcard } from '../../config/selection/patterns.ts';
import { usageError } from '../../model/ferry-error.ts';
import { acceptanceLine, controlMessages, updateMessages } from '../../output/commands/job-messages.ts';
import { forEachJob, type BulkOptions } from '../bulk.ts';
import { overridesOf, type OverrideOptions } from '../invocation.ts';
import { print, type ExitCode } from '../output.ts';

export function pause(jobs: readonly string[], options: BulkOptions): Promise<ExitCode> {
  return forEachJob('pause', jobs, options, (context, job) => pauseJob(context, job).then(controlMessages));
}

export function resume(jobs: readonly string[], options: BulkOptions & { accept?: boolean }): Promise<ExitCode> {
  if (options.accept && (options.all || jobs.some(hasWildcard)))
    throw usageError("--accept is for what one job's cause names, so name each job");
  return forEachJob('resume', jobs, options, async (context, job) => {
    if (options.accept)
      return controlMessages(await acceptAndResumeJob(context, job, (acceptance) => print(acceptanceLine(acceptance))));
    return controlMessages(await resumeJob(context, job));
  });
}

export function cancel(jobs: readonly string[], options: BulkOptions): Promise<ExitCode> {
  return forEachJob('cancel', jobs, options, (context, job) => cancelJob(context, job).then(controlMessages));
}

export function trigger(jobs: readonly string[], options: BulkOptions & { at?: string }): Promise<ExitCode> {
  return forEachJob('trigger', jobs, options, (context, job) =>
    triggerJob(context, job, options.at).then(controlMessages),
  );
}

export function finish(jobs: readonly string[], options: BulkOptions & OverrideOptions): Promise<ExitCode> {
  const overrides = overridesOf(options);
  return forEachJob('finish', jobs, options, (context, job) =>
    finishJob(context, job, overrides).then(controlMessages),
  );
}

export function update(jobs: readonly string[], options: BulkOptions & OverrideOptions): Promise<ExitCode> {
  const overrides = overridesOf(options);
  requireOverrides(overrides);
  return forEachJob('update', jobs, options, (context, job) => updateJob(context, job, overrides).then(updateMessages));
}
