// What the three daemons have in common: how they start, wait for news, outlast a failing ledger, and stop.

import { setTimeout as sleep } from 'node:timers/promises';
import { Home } from '../config/home.ts';
import { systemFilePath, type SystemSettings } from '../config/system-file.ts';
import { SystemWatcher } from '../config/system-watcher.ts';
import { Ledger } from '../ledger/ledger.ts';
import { openQueue } from '../ledger/queue/open.ts';
import type { Queue } from '../ledger/queue/queue.ts';
import { Processes } from '../ledger/sqlite/processes.ts';
import { FerryError, hasKind, messageOf } from '../model/ferry-error.ts';
import type { Role } from '../model/member.ts';
import { lowerPriority } from '../process/niceness.ts';
import { fitHeapTo, keepHeapSmall } from '../process/v8-flags.ts';
import type { Sleeper, Wakeup } from '../process/wakeup.ts';
import { ownIdentity, processName } from '../system/process-identity.ts';
import { DaemonLog } from './daemon-log.ts';
import { FleetSettings } from './fleet-settings.ts';
import { watchHome } from './home-watch.ts';
import { Membership } from './membership.ts';

const RETRY_MS = 1000;
/** With no run to look after, a daemon waits this long for a ring. */
const REST_MS = 3000;
/** Rings that come closer together than this share a pass. */
const LEAST_PAUSE_MS = 10;
const LEAVE_TIMEOUT_MS = 3000;
/** The keeper takes this exit code for no crash: the daemon failed to start or to stop, and the operator is there to read why. */
const STAY_DOWN = 78;

export interface Daemon {
  readonly home: Home;
  /** Unique among all processes that use the ledger. */
  readonly name: string;
  readonly ledger: Ledger;
  readonly queue: Queue;
  readonly wakeup: Wakeup;
  /** Wakes this daemon for a pass. */
  readonly sleeper: Sleeper;
  readonly membership: Membership;
  readonly system: { readonly settings: SystemSettings };
  readonly log: DaemonLog;
  /**
   * Repeats a change to the ledger until it succeeds, as it will once a full disk has room again. It gives up when the
   * daemon stops or loses its place, so the change must be one that a crash may cut off.
   */
  retryUntilDone(change: () => Promise<void>): Promise<void>;
}

export type Activity = 'busy' | 'at rest';

export interface DaemonLoop {
  /** The longest time between two passes, while there is something to look after. */
  readonly idleMs: number;
  /** Brings the world a step closer to what the ledger says. It may throw; the next pass tries again. */
  runOnce(): Promise<Activity>;
  /** Saves what it can. */
  stop(): Promise<void>;
  /** Drops all work, which may be another's by now. Passes may follow. */
  abandon(): Promise<void>;
}

/** The arguments are the home, the tenure, and `again` after a crash. */
export async function runDaemon(role: Role, makeDuty: (daemon: Daemon) => DaemonLoop): Promise<never> {
  const [directory = '.', lifetime, turn] = process.argv.slice(2);
  // Runbooks look for ossimport's processes with `ps -ef | grep jar`.
  process.title = `ferry-${role} (${role}.jar) ${directory}`;
  const stopping = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stopping.abort());
  process.on('SIGHUP', () => {});
  lowerPriority(role);

  const home = await Home.load(directory);
  home.prepare();
  const log = new DaemonLog(home.daemonLogPath(role));
  const processes = Processes.open(home.ledgerDirectory);
  const isAfterCrash = turn === 'again';
  const hasRole = isAfterCrash
    ? processes.replaceCrashed(ownIdentity(), role)
    : processes.join({ ...ownIdentity(), role, lifetime: lifetime === 'transient' ? lifetime : 'permanent' });
  processes.close();
  if (hasRole && isAfterCrash) log.error(`the ${role} crashed, and is started again`);
  let daemon: Daemon | undefined;
  try {
    if (hasRole) daemon = await openDaemon(role, home, log, stopping.signal);
    if (daemon !== undefined) {
      watchHome(home, daemon.ledger.isShared, (path) => {
        log.error(`${path} has been deleted, so the ${role} stops`);
        stopping.abort();
      });
      await serve(role, daemon, makeDuty, stopping.signal);
    }
  } catch (error) {
    log.error(describe(error));
    process.exitCode = stopping.signal.aborted || (daemon === undefined && !isAfterCrash) ? STAY_DOWN : 1;
  }
  await log.close();
  process.exit();
}

async function serve(
  role: Role,
  daemon: Daemon,
  makeDuty: (daemon: Daemon) => DaemonLoop,
  stop: AbortSignal,
): Promise<void> {
  const { ledger, log, sleeper, membership } = daemon;
  log.info(`${role} started as ${daemon.name}`);
  stop.addEventListener('abort', () => sleeper.wake());
  const duty = makeDuty(daemon);
  if (role === 'tracker') fitHeapTo('logging');
  else keepHeapSmall();
  while (!stop.aborted) {
    let isAtRest = false;
    try {
      if (membership.state === 'lost') await duty.abandon().then(() => membership.join());
      if (membership.state === 'active') isAtRest = (await duty.runOnce()) === 'at rest';
    } catch (error) {
      log.repeatedError(describe(error));
    }
    await sleep(LEAST_PAUSE_MS);
    await sleeper.sleep(isAtRest ? REST_MS : duty.idleMs);
  }
  await (membership.state === 'active' ? duty.stop() : duty.abandon());
  const leave = async (): Promise<void> => {
    await membership.leave();
    await Promise.all([daemon.queue.close(), ledger.close()]);
  };
  await Promise.race([leave().catch((error: unknown) => log.error(describe(error))), sleep(LEAVE_TIMEOUT_MS)]);
  log.info(`${role} stopped`);
}

async function openDaemon(role: Role, home: Home, log: DaemonLog, stop: AbortSignal): Promise<Daemon> {
  const ledger = await Ledger.open(home.ledgerLocation);
  const queue = await openQueue(home.ledgerLocation, ledger);
  const sleeper = ledger.wakeup.listen(role);
  const membership = new Membership(role, home.directory, ledger, log, sleeper);
  const watcher = new SystemWatcher(systemFilePath(home.directory), home.system.settings, log);
  void watcher.follow(stop);
  await membership.join();
  return {
    ...{ home, ledger, queue, wakeup: ledger.wakeup, sleeper, membership, log },
    name: processName(ownIdentity()),
    system: ledger.isShared ? await joinFleet(role, membership, new FleetSettings(watcher, ledger), log) : watcher,
    async retryUntilDone(change) {
      for (; ; await sleep(RETRY_MS)) {
        try {
          return await change();
        } catch (error) {
          log.repeatedError(describe(error));
          if (stop.aborted || hasKind(error, 'refused') || membership.state === 'lost') return;
        }
      }
    },
  };
}

/** Starts what a daemon on a shared ledger does each second, whether it is active or not. */
async function joinFleet(
  role: Role,
  membership: Membership,
  settings: FleetSettings,
  log: DaemonLog,
): Promise<FleetSettings> {
  void membership.keepBeating();
  if (membership.state === 'standby') settings.withhold();
  const exchange = async (): Promise<void> => {
    if (role === 'master') await settings.publish();
    await settings.fetch();
  };
  const keepUp = async (): Promise<never> => {
    for (;;) {
      await sleep(RETRY_MS);
      await Promise.all([membership.judge(), exchange()]).catch((error: unknown) => log.repeatedError(describe(error)));
    }
  };
  await exchange();
  void keepUp();
  return settings;
}

/** Only a fault in ferry itself needs its stack. */
function describe(error: unknown): string {
  const isExpected = error instanceof FerryError || !(error instanceof Error) || 'code' in error;
  return isExpected ? messageOf(error) : (error.stack ?? error.message);
}
