// pause, resume, cancel, trigger and finish.

import { momentOf } from '../../config/schedule/moments.ts';
import { FerryError, usageError } from '../../model/ferry-error.ts';
import { jobStateOf, requireUnfinished, type Run } from '../../model/run.ts';
import type { Trigger } from '../../model/schedule-state.ts';
import { noteMissingDaemons } from '../daemons.ts';
import type { Installation } from '../installation.ts';
import { forJobs, type Many } from '../job-choice.ts';
import { awaitRelease, sweep } from '../letting-go.ts';
import { commandLine, print, printWarnings, type ExitCode } from '../output.ts';

const isUnfinished = (run: Run): boolean => run.job.lifecycle === 'live' && jobStateOf(run) === 'running';

function announce(
  { wakeup }: Installation,
  verb: string,
  { settings }: Run,
  hasChanged: boolean,
  otherwise: string,
): void {
  wakeup.notify('master', 'worker', 'tracker', 'console');
  print(hasChanged ? `${verb} job:${settings.name} success!` : `job ${settings.name} ${otherwise}`);
}

/** Returns once nothing of the job is moving. */
async function stopMoving({ ledger, wakeup }: Installation, { id, settings }: Run): Promise<boolean> {
  wakeup.notify('master', 'worker');
  const isReleased = await awaitRelease(ledger, id);
  if (!isReleased) printWarnings(`the worker has not let go of the job ${settings.name} yet; is a mount hung?`);
  return isReleased;
}

export function pause(jobs: readonly string[], many: Many): Promise<ExitCode> {
  const pauseOne = async (installation: Installation, run: Run): Promise<void> => {
    const hasChanged = await installation.ledger.jobControl.pause(run.job.id, Date.now());
    await stopMoving(installation, run);
    announce(installation, 'pause', run, hasChanged, 'is paused already');
  };
  return forJobs('pause', jobs, many, pauseOne, isUnfinished);
}

export function resume(jobs: readonly string[], many: Many & { accept?: boolean }): Promise<ExitCode> {
  if (many.accept && many.all) throw usageError("--accept is for what one job's cause names, so name each job");
  if (many.accept) return forJobs('resume', jobs, many, acceptOne);
  const resumeOne = async (installation: Installation, run: Run): Promise<void> => {
    requireUnfinished(run);
    announce(
      installation,
      'resume',
      run,
      await installation.ledger.jobControl.resume(run.job.id, Date.now()),
      'is not paused',
    );
    await noteMissingDaemons(installation.ledger);
  };
  return forJobs(
    'resume',
    jobs,
    many,
    resumeOne,
    (run) => isUnfinished(run) && run.job.scheduleState.hold !== undefined,
  );
}

async function acceptOne(installation: Installation, run: Run): Promise<void> {
  const { ledger } = installation;
  const { name } = run.settings;
  const acceptance = await ledger.remedies.accept(run.job.id, Date.now());
  if (acceptance === undefined)
    throw new FerryError(
      'refused',
      `the job ${name} has nothing to accept; ${commandLine(`stat ${name}`)} shows its cause`,
    );
  if ('cause' in acceptance) {
    print(`accepted: ${acceptance.cause.replace(/;[^;]*$/, '')}`);
    const stopped = await ledger.runs.get(run.id);
    if (stopped?.abortReason === 'replaced' && (await stopMoving(installation, run))) await sweep(installation, run);
  } else {
    print(`dismissed: what failed in run ${acceptance.dismissedRuns.join(', ')}, which the destination goes without`);
  }
  await ledger.jobControl.resume(run.job.id, Date.now());
  announce(installation, 'resume', run, true, '');
  if (isUnfinished(run)) await noteMissingDaemons(ledger);
}

export function cancel(jobs: readonly string[], many: Many): Promise<ExitCode> {
  const cancelOne = async (installation: Installation, run: Run): Promise<void> => {
    const hasChanged = await installation.ledger.jobControl.cancel(run.job.id, Date.now());
    if (await stopMoving(installation, run)) await sweep(installation, run);
    announce(installation, 'cancel', run, hasChanged, 'is cancelled already');
  };
  return forJobs('cancel', jobs, many, cancelOne, isUnfinished);
}

export function trigger(jobs: readonly string[], options: Many & { at?: string }): Promise<ExitCode> {
  const triggerOne = (installation: Installation, run: Run): Promise<void> => {
    const plannedMs = options.at === undefined ? Date.now() : momentOf(options.at, run.job.settings.timeZone).startMs;
    if (plannedMs > Date.now())
      throw usageError(`--at ${options.at} lies in the future; to start later, update startAt`);
    return addRun(installation, 'trigger', run, { plannedMs, isLast: false });
  };
  return forJobs('trigger', jobs, options, triggerOne, isUnfinished);
}

export function finish(jobs: readonly string[], many: Many): Promise<ExitCode> {
  const finishOne = (installation: Installation, run: Run): Promise<void> =>
    addRun(installation, 'finish', run, { plannedMs: Date.now(), isLast: true });
  return forJobs('finish', jobs, many, finishOne, isUnfinished);
}

async function addRun(installation: Installation, verb: string, run: Run, added: Trigger): Promise<void> {
  const { name } = run.settings;
  const hasChanged = await installation.ledger.jobControl.trigger(run.job.id, added, Date.now());
  announce(installation, verb, run, hasChanged, 'waits for its last run already');
  if (run.job.scheduleState.hold !== undefined) printWarnings(`the run waits for ${commandLine(`resume ${name}`)}`);
  await noteMissingDaemons(installation.ledger);
}
