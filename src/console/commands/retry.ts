import { FerryError } from '../../model/ferry-error.ts';
import type { Run } from '../../model/run.ts';
import { formatCount } from '../../model/units.ts';
import { noteMissingDaemons } from '../daemons.ts';
import { anyHome, inHome, latestRunOf, type Installation } from '../installation.ts';
import { forEach, say, type ExitCode } from '../output.ts';

export async function retry(job: string | undefined): Promise<ExitCode> {
  return inHome(await anyHome(), async (installation) => {
    const { ledger } = installation;
    const runs = job === undefined ? await ledger.runs.latest() : [await latestRunOf(ledger, job)];
    if (runs.length === 0) say('there is no job to retry');
    const code = await forEach(runs, (run) => retryOne(installation, run));
    if ((await ledger.runs.unfinished()).length > 0) await noteMissingDaemons(ledger);
    return code;
  });
}

async function retryOne({ ledger, bell }: Installation, { id, jobLife, settings }: Run): Promise<void> {
  if (jobLife !== 'live') throw new FerryError('refused', `the job ${settings.name} is half cleaned; clean it again`);
  const failures = await ledger.reopenRun(id);
  if (failures === undefined) return say(`job ${settings.name} has nothing to retry`);
  bell.ring('master', 'tracker');
  say(
    `retry job:${settings.name} success!${failures > 0 ? ` ${formatCount(failures, 'failure')} will be tried again` : ''}`,
  );
}
