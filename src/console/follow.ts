import { FerryError } from '../model/ferry-error.ts';
import { causeOf, phaseOf, type Run } from '../model/run.ts';
import { rateInForce } from '../throttle/windows.ts';
import { missingRoles, missingText } from './daemons.ts';
import type { Installation } from './installation.ts';
import { limitsInForce } from './limits.ts';
import { say } from './output.ts';

const POLL_MS = 1000;

export interface Patience {
  readonly signal?: AbortSignal;
  /** On the clock of `performance.now()`. */
  readonly deadlineMs?: number;
  readonly onProgress?: (run: Run) => void;
}

/**
 * Waits for the tracker to end a run, which it does only after writing the run's logs, and says what holds it up
 * meanwhile. Undefined if the signal or the deadline comes first.
 */
export async function follow(
  installation: Installation,
  runId: number,
  { signal, deadlineMs = Infinity, onProgress }: Patience,
): Promise<Run | undefined> {
  const alarm = installation.bell.listen('console');
  signal?.addEventListener('abort', () => alarm.wake());
  for (let lastHoldUp: string | undefined; ; await alarm.sleep(Math.min(POLL_MS, deadlineMs - performance.now()))) {
    const run = await installation.ledger.runs.get(runId);
    if (run?.jobLife !== 'live') throw new FerryError('refused', 'the job was cleaned before it ended');
    if (run.state !== 'running') return run;
    const holdUp = await holdUpOf(installation, run);
    if (holdUp !== lastHoldUp) say(`job ${run.settings.name} ${holdUp ?? 'goes on'}`);
    lastHoldUp = holdUp;
    if (signal?.aborted || performance.now() >= deadlineMs) return undefined;
    if (holdUp === undefined) onProgress?.(run);
  }
}

async function holdUpOf(installation: Installation, run: Run): Promise<string | undefined> {
  const { home, ledger } = installation;
  const missing = await missingRoles(ledger);
  if (missing.length > 0) return `waits for ${missingText(missing)}`;
  if (phaseOf(run) === 'interrupted') return `is interrupted, and will go on by itself: ${causeOf(run)}`;
  if (!run.admitted) {
    const { maxRunningJobs } = home.system.settings;
    const admitted = (await ledger.runs.unfinished()).filter((other) => other.admitted && other.id !== run.id);
    if (admitted.length >= maxRunningJobs) return `waits for another job to end (maxRunningJobs=${maxRunningJobs})`;
  }
  const isHeld = rateInForce(await limitsInForce(installation), run.settings.name, Date.now()) === 0;
  return isHeld ? 'is held by a limit of 0 in jobNetFlowLimiter' : undefined;
}
