import { jobStatuses, type JobStatus } from '../app/status/status.ts';
import { LedgerOutage } from '../ledger/engine.ts';
import { FerryError } from '../model/ferry-error.ts';
import { priorityRankOf, type Job } from '../model/job.ts';
import { missingRoles } from '../model/member.ts';
import { ABORT_MESSAGES, causeOf, isActive, jobStateOf, phaseOf, type Run } from '../model/run.ts';
import { nextRunText } from '../output/status/figures.ts';
import { missingText } from './daemons.ts';
import type { Installation } from './installation.ts';
import { print } from './output.ts';
import type { Progress } from './progress.ts';

const POLL_MS = 1000;

export interface Patience {
  readonly signal?: AbortSignal;
  /** On the clock of `performance.now()`. */
  readonly deadlineMs?: number;
  readonly progress?: Progress;
}

/** The number of the latest run that has begun or was triggered, or else of the first. */
export async function awaitedNumber({ ledger }: Installation, current: Run): Promise<number> {
  const { id, scheduleState: plan } = current.job;
  const newest = (await ledger.runs.ofJob(id)).at(-1)?.number ?? 0;
  const hasBegun = current.state === 'running' || plan.lastEndedMs !== undefined;
  return newest + Math.max(hasBegun ? 0 : 1, plan.triggers.length);
}

/**
 * Waits for the tracker to end a run, which it does only after writing the run's logs, and says what holds it up
 * meanwhile. Undefined if the signal or the deadline comes first.
 */
export async function follow(
  installation: Installation,
  { id: jobId, settings: { name } }: Job,
  number: number,
  { signal, deadlineMs = Infinity, progress }: Patience,
): Promise<Run | undefined> {
  const sleeper = installation.wakeup.listen('console');
  signal?.addEventListener('abort', () => sleeper.wake());
  for (let lastHoldUp: string | undefined; ; await sleeper.sleep(Math.min(POLL_MS, deadlineMs - performance.now()))) {
    const { ended, jobs, holdUp } = await lookAt(installation, jobId, number).catch((error: unknown): Sight => {
      if (error instanceof LedgerOutage) return { holdUp: 'waits for the ledger, which does not answer' };
      progress?.clear();
      throw error;
    });
    progress?.clear();
    if (ended !== undefined) return ended;
    if (holdUp !== lastHoldUp) print(`job ${name} ${holdUp ?? 'goes on'}`);
    lastHoldUp = holdUp;
    if (signal?.aborted || performance.now() >= deadlineMs) return undefined;
    if (holdUp === undefined && jobs !== undefined) progress?.show(jobs);
  }
}

interface Sight {
  readonly ended?: Run;
  readonly jobs?: readonly JobStatus[];
  readonly holdUp?: string;
}

async function lookAt(installation: Installation, jobId: string, number: number): Promise<Sight> {
  const { home, ledger } = installation;
  const { runs } = ledger;
  const [current] = await runs.latest(jobId);
  if (current?.job.lifecycle !== 'live') throw new FerryError('refused', 'the job was cleaned before it ended');
  const run = current.number === number ? current : await runs.numbered(jobId, number);
  if (run?.abortReason === 'replaced' && current.number > number) return lookAt(installation, jobId, number + 1);
  const isOlderRetried = current.state === 'running' && current.number < number;
  if (run !== undefined && run.state !== 'running' && !isOlderRetried && !isAwaitingSuccessor(run))
    return { ended: run };
  if (jobStateOf(current) !== 'running' && run === undefined)
    throw new FerryError('refused', `${ABORT_MESSAGES.cancelled} before run ${number}`);
  const [job] = (await jobStatuses(ledger, { home, system: home.system.settings }, [current])) as [JobStatus];
  return { jobs: [job], holdUp: await holdUpOf(installation, job) };
}

function isAwaitingSuccessor(run: Run): boolean {
  return run.abortReason === 'replaced' && jobStateOf(run) === 'running';
}

async function holdUpOf(
  { home, ledger }: Installation,
  { run, limitBytesPerSecond }: JobStatus,
): Promise<string | undefined> {
  const nowMs = Date.now();
  const missing = missingRoles(await ledger.members.all());
  if (missing.length > 0) return `waits for ${missingText(missing)}`;
  const phase = phaseOf(run, nowMs);
  if (phase === 'interrupted') return `is interrupted, and will go on by itself: ${causeOf(run, nowMs)}`;
  if (phase === 'paused' || run.job.scheduleState.hold !== undefined) return `waits, since ${causeOf(run, nowMs)}`;
  if (run.state !== 'running')
    return run.job.scheduleState.triggers.length > 0 ? undefined : `waits for its run at ${nextRunText(run)}`;
  if (!run.admitted) {
    const { maxRunningJobs } = home.system.settings;
    const isAhead = (other: Run): boolean =>
      other.id !== run.id && isActive(other, nowMs) && priorityRankOf(other.settings) <= priorityRankOf(run.settings);
    const ahead = (await ledger.runs.unfinished()).filter(isAhead);
    if (ahead.length >= maxRunningJobs) return `waits for another job to end (maxRunningJobs=${maxRunningJobs})`;
  }
  return limitBytesPerSecond === 0 ? 'is held by a limit of 0 in jobNetFlowLimiter' : undefined;
}
