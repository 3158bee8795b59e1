// A daemon as a process of the operating system: its arguments, its signals, and its entry in the process list.

import type { Home } from '../config/home.ts';
import { Processes } from '../ledger/sqlite/processes.ts';
import type { Role } from '../model/member.ts';
import { ownIdentity } from '../system/process-identity.ts';

/**
 * After this exit code the supervisor does not restart the daemon. The daemon failed while it started or stopped, so
 * an operator is present to read the reason. `supervisor.sh` has the same number.
 */
export const EXIT_NO_RESTART = 78;

export interface DaemonArguments {
  readonly homeDirectory: string;
  readonly lifetime: 'transient' | 'permanent';
  /** The supervisor has started the daemon again after a crash. */
  readonly isRestart: boolean;
}

/** The console gives the first two arguments, and the supervisor adds the third. */
export function readArguments(): DaemonArguments {
  const [homeDirectory = '.', lifetime, startKind] = process.argv.slice(2);
  return {
    homeDirectory,
    lifetime: lifetime === 'transient' ? 'transient' : 'permanent',
    isRestart: startKind === 'again',
  };
}

/** Returns a controller that SIGTERM and SIGINT abort. SIGHUP is ignored, so that a daemon outlives its terminal. */
export function handleSignals(): AbortController {
  const controller = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => controller.abort());
  process.on('SIGHUP', () => {});
  return controller;
}

/** Enters this process in the home's process list. Returns false if the list refuses it, and it must then exit. */
export function registerProcess(home: Home, role: Role, { lifetime, isRestart }: DaemonArguments): boolean {
  const processes = Processes.open(home.ledgerDirectory);
  const isRegistered = isRestart
    ? processes.replaceCrashed(ownIdentity(), role)
    : processes.join({ ...ownIdentity(), role, lifetime });
  processes.close();
  return isRegistered;
}
