// Starts and stops the daemons of this machine. Each daemon registers itself in its home, so two consoles that run at
// the same time cannot start a role twice.

import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Lifetime, Processes, ProcessRecord } from '../../ledger/sqlite/processes.ts';
import { codeOf, FerryError } from '../../model/ferry-error.ts';
import type { Role } from '../../model/member.ts';
import { lowerSessionPriority } from '../../process/niceness.ts';
import { BUILD, programPath } from '../../process/programs.ts';
import { isAlive, isSelfOrParent, processName } from '../../system/process-identity.ts';
import type { Context, LedgerContext } from '../context.ts';

const POLL_MS = 10;
const START_TIMEOUT_MS = 60_000;
/** This is twice the time that a worker gives its transfers to save their progress. */
const STOP_TIMEOUT_MS = 20_000;

export interface StartOptions {
  readonly lifetime: Exclude<Lifetime, 'leaving'>;
  /** Keeps the daemons in the caller's process group, with no supervisor. */
  readonly isForeground: boolean;
}

export interface StartedDaemon {
  readonly role: Role;
  readonly pid: number;
  /** The process of the daemon or of its supervisor. Undefined if the daemon was running already. */
  readonly child: ChildProcess | undefined;
}

/** Returns once the ledger shows that each role is alive. */
export async function startDaemons(
  context: LedgerContext,
  processes: Processes,
  roles: readonly Role[],
  options: StartOptions,
): Promise<StartedDaemon[]> {
  const start = (role: Role): Promise<StartedDaemon> => startDaemon(context, processes, role, options);
  if (!context.ledger.isShared || !roles.includes('master')) return Promise.all(roles.map(start));
  // The master goes first. A worker obeys the limits in a shared ledger, and they are stale until the master starts.
  const master = await start('master');
  const others = await Promise.all(roles.filter((role) => role !== 'master').map(start));
  return [master, ...others];
}

/** The tracker stops last, so that it logs everything that the other daemons record while they stop. */
export async function stopDaemons(
  context: Context,
  processes: Processes,
  daemons: readonly ProcessRecord[],
): Promise<void> {
  try {
    processes.setLifetime(daemons, 'leaving');
  } catch {
    // This write fails on a full disk, and an operator must be able to stop the daemons then too.
  }
  const stop = (daemon: ProcessRecord): Promise<void> => stopDaemon(context, daemon);
  await Promise.all(daemons.filter((daemon) => daemon.role !== 'tracker').map(stop));
  await Promise.all(daemons.filter((daemon) => daemon.role === 'tracker').map(stop));
}

async function startDaemon(
  context: LedgerContext,
  processes: Processes,
  role: Role,
  options: StartOptions,
): Promise<StartedDaemon> {
  const deadlineMs = performance.now() + START_TIMEOUT_MS;
  let child: ChildProcess | undefined;
  while (performance.now() < deadlineMs) {
    const daemon = processes.living().find((record) => record.role === role);
    if (daemon === undefined) {
      // A daemon that finds its role taken exits with 0. The daemon that had the role may have ended since then.
      if (child === undefined || child.exitCode === 0) child = spawnDaemon(context, role, options);
      else if (hasExited(child)) break;
    } else if (daemon.lifetime === 'transient' && options.lifetime === 'permanent') {
      processes.setLifetime([daemon], 'permanent');
    } else if (daemon.lifetime !== 'leaving' && (await isLiveMember(context, daemon))) {
      const isOwnChild = child !== undefined && isSelfOrParent(child.pid, daemon.pid);
      return { role, pid: daemon.pid, child: isOwnChild ? child : undefined };
    }
    await sleep(POLL_MS);
  }
  throw new FerryError('refused', `the ${role} did not start; see ${context.home.daemonLogPath(role)}`);
}

export function hasExited(child: ChildProcess): boolean {
  return child.exitCode !== null || child.signalCode !== null;
}

async function isLiveMember({ ledger }: LedgerContext, daemon: ProcessRecord): Promise<boolean> {
  const members = await ledger.members.all();
  return members.some((member) => member.isAlive && member.name === processName(daemon));
}

function spawnDaemon({ home, warn }: Context, role: Role, { lifetime, isForeground }: StartOptions): ChildProcess {
  // Standard error goes to the daemon's log, so that the log also has what Node prints when the process crashes.
  const log = openSync(home.daemonLogPath(role), 'a');
  const supervisor = isForeground ? [] : ['/bin/sh', join(BUILD, 'supervisor.sh')];
  const [program = '', ...programArguments] = [
    ...supervisor,
    process.execPath,
    programPath(role),
    home.directory,
    lifetime,
  ];
  const child = spawn(program, programArguments, {
    cwd: '/',
    detached: !isForeground,
    stdio: ['ignore', 'ignore', log],
  });
  closeSync(log);
  child.on('error', (error) => warn(`cannot start the ${role}: ${error.message}`));
  if (!isForeground) {
    if (child.pid !== undefined) lowerSessionPriority(role, child.pid);
    child.unref();
  }
  return child;
}

async function stopDaemon({ warn }: Context, daemon: ProcessRecord): Promise<void> {
  if (await signalAndWait(daemon, 'SIGTERM')) return;
  warn(`the ${daemon.role} did not stop within ${STOP_TIMEOUT_MS / 1000} s, and is killed; no recorded work is lost`);
  if (await signalAndWait(daemon, 'SIGKILL')) return;
  throw new FerryError('refused', `the ${daemon.role} (pid ${daemon.pid}) cannot be killed; is a disk hung?`);
}

/** Returns whether the daemon ended within the timeout. */
async function signalAndWait(daemon: ProcessRecord, signal: NodeJS.Signals): Promise<boolean> {
  try {
    if (isAlive(daemon)) process.kill(daemon.pid, signal);
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') throw error;
  }
  const deadlineMs = performance.now() + STOP_TIMEOUT_MS;
  while (isAlive(daemon) && performance.now() < deadlineMs) await sleep(POLL_MS);
  return !isAlive(daemon);
}
