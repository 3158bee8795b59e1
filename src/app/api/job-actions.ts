// The API's actions on jobs. Each returns the lines that the console prints for it.

import type { Fields } from '../../config/caller.ts';
import { messageOf } from '../../model/ferry-error.ts';
import {
  acceptanceLine,
  cleanMessages,
  controlMessages,
  retryMessages,
  updateMessages,
} from '../../output/commands/job-messages.ts';
import { errorsIn, type Messages } from '../../output/commands/messages.ts';
import type { LedgerContext } from '../context.ts';
import { cleanJob } from '../jobs/clean.ts';
import { acceptAndResumeJob, cancelJob, finishJob, pauseJob, resumeJob, triggerJob } from '../jobs/control.ts';
import { jobsFor } from '../jobs/lookup.ts';
import { retryJob, warnIfRetriesWait } from '../jobs/retry.ts';
import { updateJob } from '../jobs/update.ts';
import type { ActionOptions, BulkJobAction, JobAction } from './action-types.ts';

type Handler = (context: LedgerContext, job: string, options: ActionOptions) => Promise<Messages>;

const NO_KEYS: Fields = {};

const HANDLERS: Readonly<Record<JobAction, Handler>> = {
  pause: (context, job) => pauseJob(context, job).then(controlMessages),
  resume: (context, job) => resumeJob(context, job).then(controlMessages),
  cancel: (context, job) => cancelJob(context, job).then(controlMessages),
  trigger: (context, job, { at }) => triggerJob(context, job, at).then(controlMessages),
  finish: (context, job, { keys = NO_KEYS }) => finishJob(context, job, keys).then(controlMessages),
  update: (context, job, { keys = NO_KEYS }) => updateJob(context, job, keys).then(updateMessages),
  clean: (context, job) => cleanJob(context, job, async () => true).then(cleanMessages),
  async retry(context, job, { run, as: name, keys = NO_KEYS }) {
    const child = name === undefined ? undefined : { name, overrides: keys };
    const retried = retryJob(context, job, { runNumber: run?.toString(), child });
    return retryMessages(await retried.finally(() => warnIfRetriesWait(context)));
  },
  async accept(context, job, { cause }) {
    const accepted: string[] = [];
    const result = await acceptAndResumeJob(context, job, (what) => accepted.push(acceptanceLine(what)), cause);
    const { output, ...rest } = controlMessages(result);
    return { output: [...accepted, ...output], ...rest };
  },
};

export function actOnJob(
  context: LedgerContext,
  action: JobAction,
  job: string,
  options: ActionOptions,
): Promise<Messages> {
  return HANDLERS[action](context, job, options);
}

/** An error for one job does not stop the others. A line that several jobs have in common is given once. */
export async function actOnJobs(
  context: LedgerContext,
  action: BulkJobAction,
  jobs: readonly string[],
  options: ActionOptions,
): Promise<Messages> {
  const all: Messages[] = [];
  for (const job of await jobsFor(context, action, jobs)) {
    const failed = (error: unknown): Messages => ({ output: [], warnings: [], errors: errorsIn(error).map(messageOf) });
    all.push(await actOnJob(context, action, job, options).catch(failed));
  }
  const linesOf = (field: keyof Messages): string[] => [...new Set(all.flatMap((messages) => messages[field]))];
  return { output: linesOf('output'), warnings: linesOf('warnings'), errors: linesOf('errors') };
}
