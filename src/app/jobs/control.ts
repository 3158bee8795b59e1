// The use cases that steer a submitted job: pause, resume, accept, cancel, trigger and finish.

import { momentOf } from '../../config/schedule/moments.ts';
import type { Acceptance } from '../../ledger/remedies.ts';
import { commandLine, shellWord } from '../../model/command-line.ts';
import { FerryError, usageError } from '../../model/ferry-error.ts';
import { asksAboutStaleFiles, requireUnfinished, type Run } from '../../model/run.ts';
import type { Trigger } from '../../model/schedule-state.ts';
import type { ControlResult } from '../../output/commands/job-messages.ts';
import type { LedgerContext } from '../context.ts';
import { readMissingRoles } from '../status/daemon-status.ts';
import { isEmpty, type Overrides } from './job-files.ts';
import { isUnfinished, latestRunOf } from './lookup.ts';
import { removeTemporariesOf, stopTransfers } from './stop-transfers.ts';
import { changeSettings } from './update.ts';

export type { Acceptance };

/** Returns once the job's transfers have stopped. */
export async function pauseJob(context: LedgerContext, nameOrId: string): Promise<ControlResult> {
  const { ledger } = context;
  const { job } = await latestRunOf(ledger, nameOrId);
  const { run, hasChanged } = await ledger.jobControl.pause(job.id, Date.now());
  await stopTransfers(context, run);
  notifyEveryone(context);
  return { action: 'pause', name: run.settings.name, hasChanged };
}

/** If deletions are held, the run looks at the source again, in case the operator has put files back. */
export async function resumeJob(context: LedgerContext, nameOrId: string): Promise<ControlResult> {
  const { ledger } = context;
  const run = await latestRunOf(ledger, nameOrId);
  requireUnfinished(run);
  const wasPaused = await ledger.jobControl.resume(run.job.id, Date.now());
  const hasChanged = (run.pass.trash.hold !== undefined && (await ledger.passes.repeatHeld(run.id))) || wasPaused;
  notifyEveryone(context);
  return { action: 'resume', name: run.settings.name, hasChanged, missingRoles: await readMissingRoles(ledger) };
}

/** Accepts what the job's cause names, and resumes the job. `onAccepted` is called before the slow clean-up. */
export async function acceptAndResumeJob(
  context: LedgerContext,
  nameOrId: string,
  onAccepted: (acceptance: Acceptance) => void,
  expectedCause?: string,
): Promise<ControlResult> {
  const { ledger } = context;
  const run = await latestRunOf(ledger, nameOrId);
  const { name } = run.settings;
  const acceptance = await ledger.remedies.accept(run.job.id, Date.now(), expectedCause);
  if (acceptance === undefined) {
    throw new FerryError(
      'refused',
      `the job ${name} has no deletions, volume or failed runs to accept; ${commandLine(`stat ${name}`)} shows its state`,
    );
  }
  onAccepted(acceptance);
  const isReplaced = 'cause' in acceptance && (await ledger.runs.get(run.id))?.abortReason === 'replaced';
  if (isReplaced && (await stopTransfers(context, run))) await removeTemporariesOf(context, run);
  await ledger.jobControl.resume(run.job.id, Date.now());
  notifyEveryone(context);
  const missingRoles = isUnfinished(run) ? await readMissingRoles(ledger) : [];
  return { action: 'resume', name, hasChanged: true, missingRoles };
}

/** Ends the job as failed, and removes its temporaries. */
export async function cancelJob(context: LedgerContext, nameOrId: string): Promise<ControlResult> {
  const { ledger } = context;
  const { job } = await latestRunOf(ledger, nameOrId);
  const { run, hasChanged } = await ledger.jobControl.cancel(job.id, Date.now());
  if (await stopTransfers(context, run)) await removeTemporariesOf(context, run);
  notifyEveryone(context);
  return { action: 'cancel', name: run.settings.name, hasChanged };
}

/** Starts a run now, or after the current one. `plannedAt` is the time from which the run's date macros count. */
export async function triggerJob(context: LedgerContext, nameOrId: string, plannedAt?: string): Promise<ControlResult> {
  const run = await latestRunOf(context.ledger, nameOrId);
  const plannedMs = plannedAt === undefined ? Date.now() : momentOf(plannedAt, run.job.settings.timeZone).startMs;
  if (plannedMs > Date.now())
    throw usageError(
      `--at ${plannedAt} lies in the future; to start later: ${commandLine(`update ${run.settings.name} --set ${shellWord(`startAt=${plannedAt}`)}`)}`,
    );
  return addTrigger(context, run, { plannedMs, isLast: false });
}

/** Ends a job with one last run, and changes its live keys first. In a job that has ended, the run copies only changes. */
export async function finishJob(
  context: LedgerContext,
  nameOrId: string,
  overrides: Overrides = [],
): Promise<ControlResult> {
  const { ledger } = context;
  const run = await latestRunOf(ledger, nameOrId);
  if (!isEmpty(overrides)) await changeSettings(context, run.job.id, overrides);
  const isCatchUp = !isUnfinished(run);
  // With date macros, only a run with the same planned start sees the same stale files.
  const plannedMs = isCatchUp && asksAboutStaleFiles(run) ? run.plannedMs : Date.now();
  return addTrigger(context, run, { plannedMs, isLast: true, isCatchUp });
}

async function addTrigger(context: LedgerContext, run: Run, trigger: Trigger): Promise<ControlResult> {
  const { ledger } = context;
  const hasChanged = await ledger.jobControl.trigger(run.job.id, trigger, Date.now());
  notifyEveryone(context);
  return {
    action: trigger.isLast ? 'finish' : 'trigger',
    name: run.settings.name,
    hasChanged,
    needsResume: run.job.scheduleState.hold !== undefined,
    missingRoles: await readMissingRoles(ledger),
  };
}

function notifyEveryone({ ledger }: LedgerContext): void {
  ledger.wakeup.notify('master', 'worker', 'tracker', 'console');
}
