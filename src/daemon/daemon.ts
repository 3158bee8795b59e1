// What the three daemons have in common: how they start, wait for news, outlast a failing ledger, and stop.

import { setTimeout as sleep } from 'node:timers/promises';
import { Home } from '../config/home.ts';
import { systemFilePath } from '../config/system-file.ts';
import { SystemWatcher } from '../config/system-watcher.ts';
import { Ledger } from '../ledger/ledger.ts';
import { FerryError, messageOf } from '../model/ferry-error.ts';
import { EmbeddedQueue } from '../queue/embedded-queue.ts';
import type { Queue } from '../queue/queue.ts';
import { Bell, type Alarm } from '../runtime/bell.ts';
import { ownIdentity, processName } from '../runtime/process-identity.ts';
import type { Role } from '../runtime/programs.ts';
import { DaemonLog } from './daemon-log.ts';

const RETRY_MS = 1000;
/** Rings that come closer together than this share a pass. */
const LEAST_PAUSE_MS = 10;

export interface Daemon {
  readonly home: Home;
  /** Unique among all processes that use the ledger. */
  readonly name: string;
  readonly ledger: Ledger;
  readonly queue: Queue;
  readonly bell: Bell;
  /** Wakes this daemon for a pass. */
  readonly alarm: Alarm;
  readonly system: SystemWatcher;
  readonly log: DaemonLog;
  /** Repeats a change to the ledger until it succeeds, as it will once a full disk has room again. */
  insist(change: () => Promise<void>): Promise<void>;
}

export interface Duty {
  /** The longest time between two passes. */
  readonly idleMs: number;
  /** Brings the world a step closer to what the ledger says. It may throw; the next pass tries again. */
  pass(): Promise<void>;
  stop(): Promise<void>;
}

/** The arguments are the home, and the tenure. */
export async function runDaemon(role: Role, makeDuty: (daemon: Daemon) => Duty): Promise<never> {
  const [directory = '.', tenure] = process.argv.slice(2);
  // Runbooks look for ossimport's processes with `ps -ef | grep jar`.
  process.title = `ferry-${role} (${role}.jar) ${directory}`;
  const stopping = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stopping.abort());
  process.on('SIGHUP', () => {});

  const daemon = await openDaemon(role, await Home.load(directory));
  const { ledger, log, alarm } = daemon;
  if (await ledger.processes.join({ ...ownIdentity(), role, tenure: tenure === 'transient' ? tenure : 'permanent' })) {
    log.info(`${role} started as ${daemon.name}`);
    stopping.signal.addEventListener('abort', () => alarm.wake());
    void daemon.system.follow(stopping.signal);
    const duty = makeDuty(daemon);
    while (!stopping.signal.aborted) {
      await duty.pass().catch((error: unknown) => log.trouble(describe(error)));
      await sleep(LEAST_PAUSE_MS);
      await alarm.sleep(duty.idleMs);
    }
    await duty.stop();
    log.info(`${role} stopped`);
  }
  await ledger.close();
  await log.close();
  process.exit(0);
}

async function openDaemon(role: Role, home: Home): Promise<Daemon> {
  home.prepare();
  const log = new DaemonLog(home.daemonLogPath(role));
  const ledger = await Ledger.open(home.ledgerDirectory);
  const bell = new Bell(home.ledgerDirectory);
  return {
    home,
    name: processName(ownIdentity()),
    ledger,
    queue: new EmbeddedQueue(ledger.queueLeases, bell),
    bell,
    alarm: bell.listen(role),
    system: new SystemWatcher(systemFilePath(home.directory), home.system.settings, log),
    log,
    async insist(change) {
      for (;;) {
        try {
          return await change();
        } catch (error) {
          log.trouble(describe(error));
          await sleep(RETRY_MS);
        }
      }
    },
  };
}

/** Only a fault in ferry itself needs its stack. */
function describe(error: unknown): string {
  const isExpected = error instanceof FerryError || !(error instanceof Error) || 'code' in error;
  return isExpected ? messageOf(error) : (error.stack ?? error.message);
}
