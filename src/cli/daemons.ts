// Starts and stops daemons. Each registers itself in its home, so two consoles at once cannot start a role twice.

import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Ledger } from '../ledger/ledger.ts';
import type { Processes, ProcessRecord, Lifetime } from '../ledger/sqlite/processes.ts';
import { codeOf, FerryError } from '../model/ferry-error.ts';
import { missingRoles, type Role } from '../model/member.ts';
import { lowerSessionPriority } from '../process/niceness.ts';
import { BUILD, programPath } from '../process/programs.ts';
import { isAlive, isOrStarted, processName } from '../system/process-identity.ts';
import type { Installation } from './installation.ts';
import { commandLine, printWarnings } from './output.ts';

const POLL_MS = 10;
const START_TIMEOUT_MS = 60_000;
/** Twice what a worker gives its transfers to save their progress. */
const STOP_TIMEOUT_MS = 20_000;

export interface Started {
  readonly role: Role;
  readonly pid: number;
  /** The daemon or its keeper. Absent if it was running already. */
  readonly child: ChildProcess | undefined;
}

/** Returns once the ledger shows each role alive. `isAttached` keeps the daemons in the console's process group, with no keeper. */
export async function startDaemons(
  installation: Installation,
  processes: Processes,
  roles: readonly Role[],
  lifetime: Exclude<Lifetime, 'leaving'>,
  isAttached = false,
): Promise<Started[]> {
  const startOne = async (role: Role): Promise<Started> => {
    const { home, ledger } = installation;
    let child: ChildProcess | undefined;
    for (const sinceMs = performance.now(); performance.now() - sinceMs < START_TIMEOUT_MS; await sleep(POLL_MS)) {
      const daemon = processes.living().find((record) => record.role === role);
      if (daemon?.lifetime === 'leaving') continue;
      if (daemon?.lifetime === 'transient' && lifetime === 'permanent') processes.setLifetime([daemon], lifetime);
      else if (daemon !== undefined) {
        const member = (await ledger.members.all()).find((each) => each.isAlive && each.name === processName(daemon));
        if (member !== undefined)
          return {
            role,
            pid: daemon.pid,
            child: child !== undefined && isOrStarted(child.pid, daemon.pid) ? child : undefined,
          };
      }
      // A daemon that finds its role taken exits with 0, and the one that took it may since have gone.
      else if (child === undefined || child.exitCode === 0)
        child = spawnDaemon(installation, role, lifetime, isAttached);
      else if (child.exitCode !== null || child.signalCode !== null) break;
    }
    throw new FerryError('refused', `the ${role} did not start; see ${home.daemonLogPath(role)}`);
  };
  // A worker on a shared ledger obeys the limits that a master has put there, which may be those of its last start.
  const first = installation.ledger.isShared && roles.includes('master') ? [await startOne('master')] : [];
  return [...first, ...(await Promise.all(roles.filter((role) => role !== first[0]?.role).map(startOne)))];
}

/** The tracker goes last, so that it logs all that the others recorded on their way out. */
export async function stopDaemons(processes: Processes, daemons: readonly ProcessRecord[]): Promise<void> {
  try {
    processes.setLifetime(daemons, 'leaving');
  } catch {
    // The disk is full, and that is when an operator most wants to stop.
  }
  await Promise.all(daemons.filter((daemon) => daemon.role !== 'tracker').map(stopOne));
  await Promise.all(daemons.filter((daemon) => daemon.role === 'tracker').map(stopOne));
}

export async function noteMissingDaemons(ledger: Ledger): Promise<void> {
  const missing = missingRoles(await ledger.members.all());
  if (missing.length > 0) printWarnings(`jobs wait for ${missingText(missing)}`);
}

export function missingText(roles: readonly Role[]): string {
  return `daemons that are not running (${roles.join(', ')}); to start them: ${commandLine('start')}`;
}

function spawnDaemon({ home }: Installation, role: Role, lifetime: Lifetime, isAttached: boolean): ChildProcess {
  // What Node itself prints when a process fails belongs in the daemon's log too.
  const log = openSync(home.daemonLogPath(role), 'a');
  const keeper = isAttached ? [] : ['/bin/sh', join(BUILD, 'supervisor.sh')];
  const [program = '', ...words] = [...keeper, process.execPath, programPath(role), home.directory, lifetime];
  const child = spawn(program, words, {
    cwd: '/',
    detached: !isAttached,
    stdio: ['ignore', 'ignore', log],
  });
  closeSync(log);
  child.on('error', (error) => printWarnings(`cannot start the ${role}: ${error.message}`));
  if (!isAttached && child.pid !== undefined) lowerSessionPriority(role, child.pid);
  if (!isAttached) child.unref();
  return child;
}

async function stopOne(daemon: ProcessRecord): Promise<void> {
  if (await endsAfter(daemon, 'SIGTERM')) return;
  printWarnings(
    `the ${daemon.role} did not stop within ${STOP_TIMEOUT_MS / 1000} s, and is killed; no recorded work is lost`,
  );
  if (!(await endsAfter(daemon, 'SIGKILL'))) {
    throw new FerryError('refused', `the ${daemon.role} (pid ${daemon.pid}) cannot be killed; is a disk hung?`);
  }
}

async function endsAfter(daemon: ProcessRecord, signal: NodeJS.Signals): Promise<boolean> {
  try {
    if (isAlive(daemon)) process.kill(daemon.pid, signal);
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') throw error;
  }
  const sinceMs = performance.now();
  while (isAlive(daemon) && performance.now() - sinceMs < STOP_TIMEOUT_MS) await sleep(POLL_MS);
  return !isAlive(daemon);
}
