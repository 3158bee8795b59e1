import { rm } from 'node:fs/promises';
import { createInterface } from 'node:readline/promises';
import { FerryError } from '../../model/ferry-error.ts';
import { jobStateOf, type Run } from '../../model/run.ts';
import { writeReport } from '../../output/reports/report.ts';
import { removeCatalogue } from '../../scan/catalogue.ts';
import type { Installation } from '../installation.ts';
import { forJobs, type Many } from '../job-choice.ts';
import { awaitRelease, sweep } from '../letting-go.ts';
import { print, type ExitCode } from '../output.ts';

export function clean(jobs: readonly string[], many: Many): Promise<ExitCode> {
  return forJobs('clean', jobs, many, cleanOne);
}

/** Each step may be repeated, so a `clean` that was cut short is finished by the next. */
async function cleanOne(installation: Installation, latest: Run): Promise<void> {
  const { home, ledger, wakeup } = installation;
  const { job, settings } = latest;
  if (jobStateOf(latest) === 'running' && job.lifecycle === 'live') await confirm(settings.name);
  await ledger.jobs.beginDeleting(job.id);
  wakeup.notify('master', 'worker', 'console');
  if (!(await awaitRelease(ledger, latest.id))) {
    throw new FerryError('refused', 'the worker has not let go of the job; stop the daemons, and clean it again');
  }
  const runs = (await ledger.runs.ofJob(job.id)).map(cutShort);
  for (const run of runs) await sweep(installation, run);
  const { uid } = home.system.settings;
  for (const run of runs) await writeReport(home, ledger, { run, isFull: false, uid });
  if (runs.length > 1) await writeReport(home, ledger, { run: cutShort(latest), isFull: true, uid });

  await rm(home.jobDirectory(settings.name), { recursive: true, force: true });
  removeCatalogue(home.cataloguePath(job.id));
  await ledger.jobs.forget(job.id);
  wakeup.notify('tracker');
  print(`clean job:${settings.name} success!`);
}

function cutShort(run: Run): Run {
  return run.state === 'running'
    ? { ...run, state: 'failed', failure: 'the job was cleaned', endedMs: Date.now() }
    : run;
}

async function confirm(name: string): Promise<void> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) return;
  const terminal = createInterface(process.stdin, process.stdout);
  const answer = await terminal.question(`Job ${name} is not finished. Cancel and forget it? [y/N] `).catch(() => '');
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new FerryError('refused', `the job ${name} was left as it is`);
}
