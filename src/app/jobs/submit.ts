import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { JobSettings } from '../../model/job.ts';
import type { SubmitResult } from '../../output/commands/job-messages.ts';
import type { Context, LedgerContext } from '../context.ts';
import { readMissingRoles } from '../status/daemon-status.ts';
import type { JobFile } from './job-files.ts';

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

/** The file that `submit` reads when it is given none. */
export function defaultJobFile({ home }: Context): JobFile {
  const preferred = join(home.directory, 'conf', 'job.cfg');
  return { path: existsSync(preferred) ? preferred : join(home.directory, 'conf', 'local_job.cfg') };
}
