import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Home } from '../../config/home.ts';
import { noteMissingDaemons } from '../daemons.ts';
import { checkedHome, inHome } from '../installation.ts';
import { readJobFiles, type Overrides } from '../job-files.ts';
import { commandLine, forEach, print, type ExitCode } from '../output.ts';

export async function submit(paths: readonly string[], options: Overrides & { hold?: boolean }): Promise<ExitCode> {
  const home = await checkedHome();
  const jobs = await readJobFiles(paths.length > 0 ? paths : [defaultJobFile(home)], options);
  return inHome(home, (installation) =>
    forEach(jobs, async (settings) => {
      await installation.ledger.jobs.submit(settings, Date.now(), options.hold);
      installation.wakeup.notify('master', 'tracker');
      print(`submit job:${settings.name} success!`);
      if (options.hold) print(`It starts with ${commandLine(`resume ${settings.name}`)}`);
      else if (settings === jobs.at(-1)) await noteMissingDaemons(installation.ledger);
    }),
  );
}

function defaultJobFile(home: Home): string {
  const preferred = join(home.directory, 'conf', 'job.cfg');
  return existsSync(preferred) ? preferred : join(home.directory, 'conf', 'local_job.cfg');
}
