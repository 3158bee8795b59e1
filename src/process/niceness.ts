// The master, the worker and their children fill the cores. The console and the dashboard should still answer at once.

import { writeFile } from 'node:fs';
import { constants, getPriority, setPriority } from 'node:os';
import { codeOf } from '../model/ferry-error.ts';
import type { Role } from '../model/member.ts';

const NICENESS: Readonly<Record<Role, number>> = { master: 5, worker: 5, tracker: 0 };
/** Of all users but root together, the kernel takes one change to a session in this time. */
const SESSION_CHANGE_MS = 110;
const SESSION_TRIES = 10;

/** For a daemon, before it starts any child. */
export function lowerPriority(role: Role): void {
  setPriority(Math.min(constants.priority.PRIORITY_LOW, getPriority() + NICENESS[role]));
}

/** For a process that leads a session of its own. Some kernels share the cores out by session; others lack this file. */
export function lowerSessionPriority(role: Role, pid: number, triesLeft = SESSION_TRIES): void {
  if (NICENESS[role] === 0 || triesLeft === 0) return;
  writeFile(`/proc/${pid}/autogroup`, String(NICENESS[role]), (error) => {
    if (codeOf(error) === 'EAGAIN') setTimeout(() => lowerSessionPriority(role, pid, triesLeft - 1), SESSION_CHANGE_MS);
  });
}
