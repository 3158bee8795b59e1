import { rm } from 'node:fs/promises';
import { createInterface } from 'node:readline/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { mistake } from '../../config/values.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { FerryError, messageOf } from '../../model/ferry-error.ts';
import type { Run } from '../../model/run.ts';
import { IsolatedProcess } from '../../runtime/isolated-process.ts';
import { processName } from '../../runtime/process-identity.ts';
import { anyHome, inHome, latestRunOf, type Installation } from '../installation.ts';
import { forEach, say, warn, type ExitCode } from '../output.ts';
import type { SweeperApi } from '../sweeper.ts';

const POLL_MS = 20;
/** Longer than a worker gives its transfers to stop. */
const RELEASE_TIMEOUT_MS = 15_000;
const SWEEP_TASK_TIMEOUT_MS = 60_000;

export async function clean(jobs: readonly string[], { all = false }: { all?: boolean }): Promise<ExitCode> {
  if (all === jobs.length > 0) throw mistake('name the jobs to clean, or give --all');
  return inHome(await anyHome(), async (installation) => {
    const { ledger } = installation;
    const names = all ? (await ledger.runs.latest()).map((run) => run.jobId) : jobs;
    if (names.length === 0) say('there is no job to clean');
    return forEach(names, async (name) => cleanOne(installation, await latestRunOf(ledger, name)));
  });
}

/** Each step may be repeated, so a `clean` that was cut short is finished by the next. */
async function cleanOne({ home, ledger, bell }: Installation, latest: Run): Promise<void> {
  const { jobId, settings } = latest;
  if (latest.state === 'running' && latest.jobLife === 'live') await confirm(settings.name);
  await ledger.jobs.beginDeleting(jobId);
  bell.ring('master', 'worker', 'console');
  await awaitRelease(ledger, latest.id);
  for (const run of await ledger.runs.ofJob(jobId)) {
    // A destination that is gone for good must not keep the name taken.
    await sweep(ledger, run).catch((error: unknown) =>
      warn(
        `files named .ferry-${jobId}-*.tmp may remain under ${run.settings.destination.prefix}: ${messageOf(error)}`,
      ),
    );
  }
  await rm(home.jobDirectory(settings.name), { recursive: true, force: true });
  await ledger.jobs.forget(jobId);
  bell.ring('tracker');
  say(`clean job:${settings.name} success!`);
}

async function confirm(name: string): Promise<void> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) return;
  const terminal = createInterface(process.stdin, process.stdout);
  const answer = await terminal.question(`Job ${name} is not finished. Cancel and forget it? [y/N] `).catch(() => '');
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new FerryError('refused', `the job ${name} was left as it is`);
}

async function awaitRelease(ledger: Ledger, runId: number): Promise<void> {
  for (const sinceMs = performance.now(); performance.now() - sinceMs < RELEASE_TIMEOUT_MS; await sleep(POLL_MS)) {
    const living = (await ledger.processes.living()).map(processName);
    if (!(await ledger.queueLeases.ofRun(runId)).some(({ holder }) => living.includes(holder ?? ''))) return;
  }
  throw new FerryError('refused', 'the worker has not let go of the job; stop the daemons, and clean it again');
}

async function sweep(ledger: Ledger, { id, jobId, settings, anchors }: Run): Promise<void> {
  let tasks = await ledger.tasks.untidy(id, 0);
  if (anchors === undefined || tasks.length === 0) return;
  const process = new IsolatedProcess<SweeperApi>('sweeper').assign(settings.name, {});
  const sweeper = process.addThread();
  const hung = setTimeout(() => sweeper.close(new Error('the destination does not answer')), SWEEP_TASK_TIMEOUT_MS);
  try {
    for (; tasks.length > 0; tasks = await ledger.tasks.untidy(id, tasks.at(-1)?.id ?? 0)) {
      for (const task of tasks) {
        await sweeper.call('sweep', jobId, settings.destination, anchors.destination, task);
        hung.refresh();
      }
    }
  } finally {
    clearTimeout(hung);
    process.kill();
  }
}
