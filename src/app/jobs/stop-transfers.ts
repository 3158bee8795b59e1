// The steps that pause, cancel and clean share: wait for the workers to stop, then remove what they left behind.

import { setTimeout as sleep } from 'node:timers/promises';
import { poolsOf } from '../../config/system-file.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { messageOf } from '../../model/ferry-error.ts';
import { isAudit } from '../../model/job.ts';
import type { Run } from '../../model/run.ts';
import type { LedgerContext } from '../context.ts';
import { runIsolated } from '../isolated/run-isolated.ts';

const POLL_MS = 20;
/** This is longer than a worker gives its transfers to stop. */
const RELEASE_TIMEOUT_MS = 15_000;
const HELPER_TIMEOUT_MS = 60_000;

/** Waits until no worker holds a task of the run. Returns false if one still does after the timeout. */
export async function waitForTasksReleased(ledger: Ledger, runId: number): Promise<boolean> {
  const deadlineMs = performance.now() + RELEASE_TIMEOUT_MS;
  while (performance.now() < deadlineMs) {
    if (!(await ledger.isBeingCopied(runId))) return true;
    await sleep(POLL_MS);
  }
  return false;
}

/** Returns false, with a warning, if a worker still holds tasks of the run after the timeout. */
export async function stopTransfers({ ledger, warn }: LedgerContext, { id, settings }: Run): Promise<boolean> {
  ledger.wakeup.notify('master', 'worker');
  const isReleased = await waitForTasksReleased(ledger, id);
  if (!isReleased) warn(`the worker has not released the job ${settings.name} yet; is a mount hung?`);
  return isReleased;
}

/** Only warns if it fails, because a destination that is gone for good must not prevent a cancel or a clean. */
export async function removeTemporariesOf({ home, ledger, warn }: LedgerContext, run: Run): Promise<void> {
  const { id, job, settings } = run;
  const profiles = profilesOf(run);
  let tasks = await ledger.tasks.unclean(id, 0);
  if (profiles === undefined || tasks.length === 0 || isAudit(settings)) return;
  const stores = { settings, profiles, pools: poolsOf(home.system.settings) };
  try {
    await runIsolated(settings.name, HELPER_TIMEOUT_MS, async (helper, heartbeat) => {
      while (tasks.length > 0) {
        for (const task of tasks) {
          await helper.call('removeTemporaries', job.id, stores, task);
          heartbeat();
        }
        tasks = await ledger.tasks.unclean(id, tasks.at(-1)?.id ?? 0);
      }
    });
  } catch (error) {
    warn(
      `files named .ferry-${job.id}-*.tmp, or unfinished uploads, may remain under ${settings.destination.prefix}: ${messageOf(error)}`,
    );
  }
}

/** A run that was migrated from ledger format 3 has tasks before it has probed its stores again. */
function profilesOf({ profiles, previousStores }: Run): Run['profiles'] {
  if (profiles !== undefined || previousStores === undefined) return profiles;
  return {
    source: previousStores.source.profile,
    destinations: previousStores.destinations.map(({ profile }) => profile),
  };
}
