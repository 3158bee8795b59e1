// Submits or resumes a job, starts the daemons that are missing, and waits for the run to end.

import { Processes } from '../../ledger/sqlite/processes.ts';
import { commandLine } from '../../model/command-line.ts';
import type { Job, JobSettings } from '../../model/job.ts';
import { ROLES } from '../../model/member.ts';
import type { Run } from '../../model/run.ts';
import { ownIdentity } from '../../system/process-identity.ts';
import type { LedgerContext } from '../context.ts';
import { startDaemons, stopDaemons } from '../lifecycle/daemon-processes.ts';
import { latestRunOf } from './lookup.ts';
import { differingLiveKeys, liveOverrides, changeSettings } from './update.ts';
import { awaitedRunNumber, summaryOfRun, waitForRun, type RunSummary, type WaitOptions } from './wait.ts';

export interface RunRequest {
  readonly settings: JobSettings;
  /** These are part of `settings` already. If the job exists, those that name a live key are applied to it. */
  readonly overrides: readonly string[];
}

export interface RunStart {
  /** `triggered` means that the job was between runs, and was given a new one. */
  readonly how: 'submitted' | 'resumed' | 'triggered';
  readonly runNumber: number;
}

export interface RunOptions extends WaitOptions {
  /** Called once the job is in the ledger, before the daemons are started. */
  readonly onStart: (start: RunStart) => void;
}

/** Returns undefined if the signal fires before the run ends. The job can then be resumed. */
export async function runJob(
  context: LedgerContext,
  request: RunRequest,
  options: RunOptions,
): Promise<RunSummary | undefined> {
  const { job, start } = await submitOrResume(context, request);
  options.onStart(start);
  const ended = await withDaemons(context, () => waitForRun(context, job, start.runNumber, options));
  return ended && summaryOfRun(context, ended);
}

async function submitOrResume(
  context: LedgerContext,
  { settings, overrides }: RunRequest,
): Promise<{ job: Job; start: RunStart }> {
  const { ledger, warn } = context;
  const { jobId, isResumed } = await ledger.jobs.submitOrResume(settings, Date.now());
  const changes = isResumed ? liveOverrides(overrides) : [];
  if (changes.length > 0) await changeSettings(context, jobId, changes);
  await ledger.jobControl.resume(jobId, Date.now());

  const { state, job } = await latestRunOf(ledger, jobId);
  const keptKeys = isResumed ? differingLiveKeys(job.settings, settings) : [];
  if (keptKeys.length > 0)
    warn(
      `the job keeps its own ${keptKeys.join(', ')}; to change them: ${commandLine(`update ${settings.name} --set KEY=VALUE`)}`,
    );
  const { lastEndedMs, triggers } = job.scheduleState;
  const isBetweenRuns = isResumed && state !== 'running' && lastEndedMs !== undefined && triggers.length === 0;
  if (isBetweenRuns) await ledger.jobControl.trigger(jobId, { plannedMs: Date.now(), isLast: false }, Date.now());
  const runNumber = awaitedRunNumber(await latestRunOf(ledger, jobId));
  ledger.wakeup.notify('master', 'tracker');
  if (!isResumed) return { job, start: { how: 'submitted', runNumber } };
  return { job, start: { how: isBetweenRuns ? 'triggered' : 'resumed', runNumber } };
}

/** Starts the missing daemons as transient ones. The last `run` of the home to end stops them. */
async function withDaemons(context: LedgerContext, wait: () => Promise<Run | undefined>): Promise<Run | undefined> {
  const identity = ownIdentity();
  const processes = Processes.open(context.home.ledgerDirectory);
  processes.join({ ...identity, role: 'run', lifetime: 'permanent' });
  try {
    await startDaemons(context, processes, ROLES, { lifetime: 'transient', isForeground: false });
    return await wait();
  } finally {
    await stopDaemons(context, processes, processes.leaveRun(identity));
    processes.close();
  }
}
