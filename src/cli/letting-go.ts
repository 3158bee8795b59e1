// What the console does when a job is to stop where it is.

import { setTimeout as sleep } from 'node:timers/promises';
import { runIsolated } from '../app/isolated/run-isolated.ts';
import { poolsOf } from '../config/system-file.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { messageOf } from '../model/ferry-error.ts';
import type { Run } from '../model/run.ts';
import type { Installation } from './installation.ts';
import { printWarnings } from './output.ts';

const POLL_MS = 20;
/** Longer than a worker gives its transfers to stop. */
const RELEASE_TIMEOUT_MS = 15_000;
const SWEEP_SILENCE_MS = 60_000;

/** False if the worker still holds tasks of the run, long after it was told to stop. */
export async function awaitRelease(ledger: Ledger, runId: number): Promise<boolean> {
  for (const sinceMs = performance.now(); performance.now() - sinceMs < RELEASE_TIMEOUT_MS; await sleep(POLL_MS)) {
    if (!(await ledger.isBeingCopied(runId))) return true;
  }
  return false;
}

/** Removes a run's temporaries. A destination that is gone for good must not stop the caller, so it only warns. */
export async function sweep({ home, ledger }: Installation, run: Run): Promise<void> {
  const { id, job, settings, previousStores: known } = run;
  // A run from ledger format 3 has tasks before it has reached its stores again.
  const profiles =
    run.profiles ??
    (known && { source: known.source.profile, destinations: known.destinations.map(({ profile }) => profile) });
  let tasks = await ledger.tasks.unclean(id, 0);
  if (profiles === undefined || tasks.length === 0 || settings.jobType === 'audit') return;
  const ends = { settings, profiles, pools: poolsOf(home.system.settings) };
  await runIsolated(settings.name, SWEEP_SILENCE_MS, async (errand, heartbeat) => {
    for (; tasks.length > 0; tasks = await ledger.tasks.unclean(id, tasks.at(-1)?.id ?? 0)) {
      for (const task of tasks) await errand.call('removeTemporaries', job.id, ends, task).then(heartbeat);
    }
  }).catch((error: unknown) =>
    printWarnings(
      `files named .ferry-${job.id}-*.tmp, or unfinished uploads, may remain under ${settings.destination.prefix}: ${messageOf(error)}`,
    ),
  );
}
