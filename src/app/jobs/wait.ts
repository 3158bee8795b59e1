// Waits for a run to end, and meanwhile reports its progress or what blocks it.

import { failuresOf } from '../../ledger/codecs/task-records.ts';
import { LedgerOutage } from '../../ledger/engine.ts';
import type { Entry } from '../../model/entry.ts';
import { escapeLine } from '../../model/escape.ts';
import type { Outcome } from '../../model/outcome.ts';
import { bytesOf, ROOT } from '../../model/relative-path.ts';
import { FerryError } from '../../model/ferry-error.ts';
import { type Job } from '../../model/job.ts';
import { ABORT_MESSAGES, causeOf, currentResultOf, jobStateOf, phaseOf, type Run } from '../../model/run.ts';
import { hasCountedRunsLeft } from '../../model/schedule-state.ts';
import { missingDaemonsText } from '../../output/commands/job-messages.ts';
import { nextRunText } from '../../output/status/run-text.ts';
import type { JobStatus } from '../../output/status/status-json.ts';
import type { LedgerContext } from '../context.ts';
import { describeFailure, remedyFor } from '../results/remedies.ts';
import { readMissingRoles } from '../status/daemon-status.ts';
import { jobStatuses } from '../status/status.ts';
import { latestRunOf } from './lookup.ts';

const POLL_MS = 1000;

export interface WaitObserver {
  /** Called at each poll while nothing blocks the job. */
  onProgress(job: JobStatus): void;
  /** Called when the reason changes. It reads on from "job NAME", and is undefined once nothing blocks the job. */
  onBlocked(name: string, reason: string | undefined): void;
  /** Called when the wait is over, also if it throws. */
  onEnd(): void;
}

export interface WaitOptions {
  readonly observer: WaitObserver;
  readonly signal?: AbortSignal;
  /** A time on the clock of `performance.now()`. */
  readonly deadlineMs?: number;
}

/** A run that has ended, with what an operator needs to act on its result. */
export interface RunSummary {
  readonly run: Run;
  /** The cause of the first failed file, if the run failed and has one. */
  readonly firstFailure: string | undefined;
  /** It is false if that file needs something other than `retry`. */
  readonly isRetryOfUse: boolean;
  readonly failedTasksDirectory: string;
}

export interface WaitResult {
  readonly name: string;
  /** Undefined if the signal or the deadline came first. */
  readonly summary: RunSummary | undefined;
}

/** What one poll of the ledger found. `laterRunNumber` is the run to wait for from now on. */
type Poll =
  | { readonly ended: Run }
  | { readonly laterRunNumber: number }
  | { readonly job?: JobStatus; readonly blockedReason: string | undefined };

export async function waitForJob(context: LedgerContext, nameOrId: string, options: WaitOptions): Promise<WaitResult> {
  const latest = await latestRunOf(context.ledger, nameOrId);
  const ended = await waitForRun(context, latest.job, awaitedRunNumber(latest), options);
  return { name: latest.settings.name, summary: ended && (await summaryOfRun(context, ended)) };
}

/**
 * Returns the number of the latest run that has begun or was triggered, or 1 if there is none. The runs and the triggers
 * must come from one read of the ledger, or a run that begins between two reads would count as both.
 */
export function awaitedRunNumber({ state, newestNumber, job: { scheduleState } }: Run): number {
  const hasBegun = state === 'running' || scheduleState.lastEndedMs !== undefined;
  return newestNumber + Math.max(hasBegun ? 0 : 1, scheduleState.triggers.length);
}

/**
 * Waits for the tracker to end the run, which it does only after it has written the run's logs. Returns undefined if
 * the signal or the deadline comes first.
 */
export async function waitForRun(
  context: LedgerContext,
  job: Job,
  runNumber: number,
  { observer, signal, deadlineMs = Infinity }: WaitOptions,
): Promise<Run | undefined> {
  const sleeper = context.ledger.wakeup.listen('console');
  signal?.addEventListener('abort', () => sleeper.wake());
  let awaitedNumber = runNumber;
  let lastReason: string | undefined;
  try {
    while (true) {
      const poll = await pollRun(context, job.id, awaitedNumber).catch((error: unknown): Poll => {
        if (error instanceof LedgerOutage) return { blockedReason: 'waits for the ledger, which does not answer' };
        throw error;
      });
      if ('ended' in poll) return poll.ended;
      if ('laterRunNumber' in poll) {
        awaitedNumber = poll.laterRunNumber;
        continue;
      }
      if (poll.blockedReason !== lastReason) observer.onBlocked(job.settings.name, poll.blockedReason);
      lastReason = poll.blockedReason;
      if (signal?.aborted || performance.now() >= deadlineMs) return undefined;
      if (poll.blockedReason === undefined && poll.job !== undefined) observer.onProgress(poll.job);
      await sleeper.sleep(Math.min(POLL_MS, deadlineMs - performance.now()));
    }
  } finally {
    observer.onEnd();
  }
}

export async function summaryOfRun({ home, ledger }: LedgerContext, run: Run): Promise<RunSummary> {
  let firstFailure: string | undefined;
  let isRetryOfUse = true;
  if (currentResultOf(run).state !== 'succeed') {
    const task = await ledger.outcomes.tasksOf(run.id, 'failed').next();
    const [failure] = task.done ? [] : failuresOf(task.value);
    firstFailure = failure && namedCauseOf(failure.entry, failure.outcome);
    isRetryOfUse = failure === undefined || remedyFor(describeFailure(failure.outcome), run).endsWithRetry;
  }
  return { run, firstFailure, isRetryOfUse, failedTasksDirectory: home.failedTasksDirectory(run.settings.name) };
}

/** Most causes name their file. */
function namedCauseOf({ path }: Entry, { reason }: Outcome): string {
  const name = escapeLine(bytesOf(path));
  return reason.includes(`/${name}`) || path === ROOT ? reason : `${name}: ${reason}`;
}

async function pollRun(context: LedgerContext, jobId: string, runNumber: number): Promise<Poll> {
  const { home, ledger } = context;
  const [latest] = await ledger.runs.latest(jobId);
  if (latest?.job.lifecycle !== 'live') throw new FerryError('refused', 'the job was cleaned before it ended');
  const run = latest.number === runNumber ? latest : await ledger.runs.numbered(jobId, runNumber);
  if (run?.abortReason === 'replaced' && latest.number > runNumber) return { laterRunNumber: runNumber + 1 };
  const isOlderRunRetried = latest.state === 'running' && latest.number < runNumber;
  if (run !== undefined && run.state !== 'running' && !isOlderRunRetried && !isAwaitingReplacement(run)) {
    // A job that is about to end may have got more runs since the wait began. Only its last run has its result.
    const isEnding = !hasCountedRunsLeft(run.job.settings, run.job.scheduleState);
    const lastNumber = run.newestNumber + run.job.scheduleState.triggers.length;
    return isEnding && lastNumber > runNumber ? { laterRunNumber: lastNumber } : { ended: run };
  }
  if (jobStateOf(latest) !== 'running' && run === undefined)
    throw new FerryError('refused', `${ABORT_MESSAGES.cancelled} before run ${runNumber}`);
  const [job] = (await jobStatuses(ledger, { home, system: home.system.settings }, [latest])) as [JobStatus];
  return { job, blockedReason: await blockedReasonOf(context, job) };
}

function isAwaitingReplacement(run: Run): boolean {
  return run.abortReason === 'replaced' && jobStateOf(run) === 'running';
}

async function blockedReasonOf(
  { home, ledger }: LedgerContext,
  { run, limitBytesPerSecond, waitingFor }: JobStatus,
): Promise<string | undefined> {
  const nowMs = Date.now();
  const missingRoles = await readMissingRoles(ledger);
  if (missingRoles.length > 0) return `waits for ${missingDaemonsText(missingRoles)}`;
  const phase = phaseOf(run, nowMs);
  if (phase === 'interrupted' && run.pass.trash.hold !== undefined) return `is interrupted: ${causeOf(run, nowMs)}`;
  if (phase === 'interrupted') return `is interrupted, and will go on by itself: ${causeOf(run, nowMs)}`;
  if (phase === 'paused' || run.job.scheduleState.hold !== undefined) return `waits, since ${causeOf(run, nowMs)}`;
  if (run.state !== 'running')
    return run.job.scheduleState.triggers.length > 0 ? undefined : `waits for its run at ${nextRunText(run)}`;
  if (waitingFor === 'slot')
    return `waits for another job to end (maxRunningJobs=${home.system.settings.maxRunningJobs})`;
  return limitBytesPerSecond === 0 ? 'is held by a limit of 0 in jobNetFlowLimiter' : undefined;
}
