import { rm } from 'node:fs/promises';
import { commandLine } from '../../model/command-line.ts';
import { FerryError } from '../../model/ferry-error.ts';
import type { Run } from '../../model/run.ts';
import { writeReport } from '../../output/reports/report.ts';
import { removeCatalogue } from '../../scan/catalogue.ts';
import type { LedgerContext } from '../context.ts';
import { isUnfinished, latestRunOf } from './lookup.ts';
import { removeTemporariesOf, waitForTasksReleased } from './stop-transfers.ts';

/**
 * Cancels a job, removes its temporaries, writes its reports and forgets it. `confirm` is asked first if the job is
 * unfinished. Each step is safe to repeat, so the next call completes a call that was interrupted.
 */
export async function cleanJob(
  context: LedgerContext,
  nameOrId: string,
  confirm: (name: string) => Promise<boolean>,
): Promise<{ name: string }> {
  const { home, ledger } = context;
  const runAtStart = await latestRunOf(ledger, nameOrId);
  const { job } = runAtStart;
  const { name } = runAtStart.settings;
  if (isUnfinished(runAtStart) && !(await confirm(name)))
    throw new FerryError('refused', `the job ${name} was left as it is`);
  await ledger.jobs.beginDeleting(job.id);
  ledger.wakeup.notify('master', 'worker', 'console');
  // The job may have begun another run while the operator was asked.
  const latest = await latestRunOf(ledger, job.id);
  if (!(await waitForTasksReleased(ledger, latest.id)))
    throw new FerryError(
      'refused',
      `the worker has not released the job ${name}; run ${commandLine('stop')}, and then ${commandLine(`clean ${name}`)}`,
    );

  const runs = (await ledger.runs.ofJob(job.id)).map(asEnded);
  for (const run of runs) await removeTemporariesOf(context, run);
  const { uid } = home.system.settings;
  for (const run of runs) await writeReport(home, ledger, { run, isFull: false, uid });
  if (runs.length > 1) await writeReport(home, ledger, { run: asEnded(latest), isFull: true, uid });

  await rm(home.jobDirectory(name), { recursive: true, force: true });
  removeCatalogue(home.cataloguePath(job.id));
  await ledger.jobs.forget(job.id);
  ledger.wakeup.notify('tracker');
  return { name };
}

/** The reports show a run that was still going on as failed. */
function asEnded(run: Run): Run {
  if (run.state !== 'running') return run;
  return { ...run, state: 'failed', failure: 'the job was cleaned', endedMs: Date.now() };
}
