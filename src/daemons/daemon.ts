// What a daemon holds while it runs, and the order in which it starts and stops.

import { setTimeout as sleep } from 'node:timers/promises';
import { Home } from '../config/home.ts';
import { systemFilePath, type SystemSettings } from '../config/system-file.ts';
import { SystemWatcher } from '../config/system-watcher.ts';
import { Ledger } from '../ledger/ledger.ts';
import { openQueue } from '../ledger/queue/open.ts';
import type { Queue } from '../ledger/queue/queue.ts';
import { hasKind } from '../model/ferry-error.ts';
import type { Role } from '../model/member.ts';
import { lowerPriority } from '../process/niceness.ts';
import { setHeapGrowthFor, keepHeapSmall } from '../process/v8-flags.ts';
import type { Sleeper, Wakeup } from '../process/wakeup.ts';
import { ownIdentity, processName } from '../system/process-identity.ts';
import { DaemonLog, describeError } from './daemon-log.ts';
import { runLoop, type DaemonLoop } from './daemon-loop.ts';
import { EXIT_NO_RESTART, handleSignals, readArguments, registerProcess } from './daemon-process.ts';
import { FleetSettings } from './fleet-settings.ts';
import { joinFleet } from './fleet.ts';
import { watchHome } from './home-watch.ts';
import { Membership } from './membership.ts';

const RETRY_MS = 1000;
const CLOSE_TIMEOUT_MS = 3000;

export interface Daemon {
  readonly home: Home;
  /** The name is unique among all processes that use the ledger. */
  readonly name: string;
  readonly ledger: Ledger;
  readonly queue: Queue;
  /** Wakes other processes. */
  readonly wakeup: Wakeup;
  /** Wakes this daemon for the next iteration of its loop. */
  readonly sleeper: Sleeper;
  readonly membership: Membership;
  /** The current `sys.properties`, which may change while the daemon runs. */
  readonly system: { readonly settings: SystemSettings };
  readonly log: DaemonLog;
  /**
   * Retries a change to the ledger until it succeeds, for example until a full disk has free space again. It returns
   * without the change if the ledger refuses it, or if the daemon stops or loses its membership. So the change must be
   * one that is also safe to lose in a crash.
   */
  retryUntilDone(change: () => Promise<void>): Promise<void>;
}

/** Runs this process as a daemon until it is told to stop, and then exits. */
export async function runDaemon(role: Role, createLoop: (daemon: Daemon) => DaemonLoop): Promise<never> {
  const daemonArguments = readArguments();
  const { homeDirectory, isRestart } = daemonArguments;
  // Runbooks look for ossimport's processes with `ps -ef | grep jar`.
  process.title = `ferry-${role} (${role}.jar) ${homeDirectory}`;
  const stopping = handleSignals();
  lowerPriority(role);

  const home = await Home.load(homeDirectory);
  home.prepare();
  const log = new DaemonLog(home.daemonLogPath(role));
  if (registerProcess(home, role, daemonArguments)) {
    if (isRestart) log.error(`the ${role} crashed, and is started again`);
    let daemon: Daemon | undefined;
    try {
      daemon = await openDaemon(role, home, log, stopping.signal);
      watchHome(home, daemon.ledger.isShared, (path) => {
        log.error(`${path} has been deleted, so the ${role} stops`);
        stopping.abort();
      });
      log.info(`${role} started as ${daemon.name}`);
      const loop = createLoop(daemon);
      if (role === 'tracker') setHeapGrowthFor('logging');
      else keepHeapSmall();
      await runLoop(loop, daemon, stopping.signal);
      await Promise.race([closeDaemon(daemon), sleep(CLOSE_TIMEOUT_MS)]);
      log.info(`${role} stopped`);
    } catch (error) {
      log.error(describeError(error));
      const hasFirstStartFailed = daemon === undefined && !isRestart;
      process.exitCode = stopping.signal.aborted || hasFirstStartFailed ? EXIT_NO_RESTART : 1;
    }
  }
  await log.close();
  process.exit();
}

async function openDaemon(role: Role, home: Home, log: DaemonLog, stopSignal: AbortSignal): Promise<Daemon> {
  const ledger = await Ledger.open(home.ledgerLocation);
  const queue = await openQueue(home.ledgerLocation, ledger);
  const sleeper = ledger.wakeup.listen(role);
  const membership = new Membership(role, home.directory, ledger, log, sleeper);
  const watcher = new SystemWatcher(systemFilePath(home.directory), home.system.settings, log);
  void watcher.follow(stopSignal);
  await membership.join();
  const fleetSettings = ledger.isShared ? new FleetSettings(watcher, ledger) : undefined;
  if (fleetSettings !== undefined) await joinFleet(role, membership, fleetSettings, log);

  const retryUntilDone = async (change: () => Promise<void>): Promise<void> => {
    for (;;) {
      try {
        return await change();
      } catch (error) {
        log.repeatedError(describeError(error));
        if (stopSignal.aborted || hasKind(error, 'refused') || membership.state === 'lost') return;
      }
      await sleep(RETRY_MS);
    }
  };
  return {
    home,
    name: processName(ownIdentity()),
    ledger,
    queue,
    wakeup: ledger.wakeup,
    sleeper,
    membership,
    system: fleetSettings ?? watcher,
    log,
    retryUntilDone,
  };
}

/** Leaves the membership and closes the connections. It logs an error and never rejects. */
async function closeDaemon({ membership, queue, ledger, log }: Daemon): Promise<void> {
  try {
    await membership.leave();
    await Promise.all([queue.close(), ledger.close()]);
  } catch (error) {
    log.error(describeError(error));
  }
}
