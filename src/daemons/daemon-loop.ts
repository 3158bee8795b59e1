// The main loop that the master, the worker and the tracker share.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Sleeper } from '../process/wakeup.ts';
import { describeError, type DaemonLog } from './daemon-log.ts';
import type { Membership } from './membership.ts';

/** How often an idle daemon polls the ledger, in case a wake-up was lost. */
const IDLE_POLL_MS = 3000;
/** Wake-ups that come closer together than this cause only one iteration. */
const MIN_PAUSE_MS = 10;

/** A daemon is `idle` while there is no run for it to watch. It then polls less often. */
export type Activity = 'busy' | 'idle';

/** The work of one kind of daemon. */
export interface DaemonLoop {
  /** The longest pause between two iterations while the daemon is busy. */
  readonly pollIntervalMs: number;
  /** Reads the ledger and does what is due. If it throws, the error is logged and the next iteration tries again. */
  runOnce(): Promise<Activity>;
  /** Ends all work, and saves as much progress as it can. */
  stop(): Promise<void>;
  /** Ends all work and saves nothing, because another daemon may have taken it over. More iterations may follow. */
  abandon(): Promise<void>;
}

interface LoopContext {
  readonly membership: Membership;
  readonly sleeper: Sleeper;
  readonly log: DaemonLog;
}

/** Iterates until `stopSignal` fires, and then stops the loop's work. A standby daemon only waits. */
export async function runLoop(loop: DaemonLoop, context: LoopContext, stopSignal: AbortSignal): Promise<void> {
  const { membership, sleeper, log } = context;
  stopSignal.addEventListener('abort', () => sleeper.wake());
  while (!stopSignal.aborted) {
    let activity: Activity = 'busy';
    try {
      if (membership.state === 'lost') {
        await loop.abandon();
        await membership.join();
      }
      if (membership.state === 'active') activity = await loop.runOnce();
    } catch (error) {
      log.repeatedError(describeError(error));
    }
    await sleep(MIN_PAUSE_MS);
    await sleeper.sleep(activity === 'idle' ? IDLE_POLL_MS : loop.pollIntervalMs);
  }
  if (membership.state === 'active') await loop.stop();
  else await loop.abandon();
}
