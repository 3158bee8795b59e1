import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { haveSameEnds, withFirstAddressOf, type JobSettings } from '../../model/job.ts';
import type { Run } from '../../model/run.ts';
import type { SubmitResult } from '../../output/commands/job-messages.ts';
import type { Context, LedgerContext } from '../context.ts';
import { readMissingRoles } from '../status/daemon-status.ts';
import { cleanJob } from './clean.ts';
import type { JobFile } from './job-files.ts';
import { removeTemporariesOf, stopTransfers } from './stop-transfers.ts';
import { withHistoryOf } from './update.ts';

/** With `isHeld`, the job is only created, and `resume` starts it. */
export async function submitJob(
  { ledger }: LedgerContext,
  settings: JobSettings,
  isHeld: boolean,
): Promise<SubmitResult> {
  await ledger.jobs.submit(settings, Date.now(), isHeld);
  ledger.wakeup.notify('master', 'tracker');
  return { name: settings.name, isHeld, missingRoles: isHeld ? [] : await readMissingRoles(ledger) };
}

/**
 * Like `submitJob`, but takes the place of a job of the same name. Between the same two ends, it continues that job's history.
 * Otherwise that job is cleaned, and `confirm` is as for `cleanJob`.
 */
export async function replaceJob(
  context: LedgerContext,
  settings: JobSettings,
  isHeld: boolean,
  confirm: (name: string) => Promise<boolean>,
): Promise<SubmitResult> {
  const { ledger } = context;
  const [latest] = await ledger.runs.latest(settings.name);
  if (latest === undefined) return submitJob(context, settings, isHeld);
  if (latest.job.lifecycle !== 'live' || !haveSameEnds(latest.job.settings, settings)) {
    await cleanJob(context, latest.job.id, confirm);
    return { ...(await submitJob(context, settings, isHeld)), replaced: 'cleaned' };
  }
  const { name } = latest.job.settings;
  const amend = (current: Run): JobSettings =>
    withHistoryOf(context, current, withFirstAddressOf(current.job.settings, { ...settings, name }));
  await ledger.jobControl.replace(latest.job.id, amend, isHeld, Date.now());
  if (latest.state === 'running' && (await stopTransfers(context, latest))) await removeTemporariesOf(context, latest);
  ledger.wakeup.notify('master', 'tracker', 'console');
  return { name, isHeld, replaced: 'continued', missingRoles: isHeld ? [] : await readMissingRoles(ledger) };
}

/** The file that `submit` reads when it is given none. */
export function defaultJobFile({ home }: Context): JobFile {
  const preferred = join(home.directory, 'conf', 'job.cfg');
  return { path: existsSync(preferred) ? preferred : join(home.directory, 'conf', 'local_job.cfg') };
}
