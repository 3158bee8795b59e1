// Lowers the CPU priority of the master, the worker and their children. They can fill all cores, and the console and
// the dashboard must still respond quickly.

import { writeFile } from 'node:fs';
import { constants, getPriority, setPriority } from 'node:os';
import { codeOf } from '../model/ferry-error.ts';
import type { Role } from '../model/member.ts';

const NICENESS: Readonly<Record<Role, number>> = { master: 5, worker: 5, tracker: 0 };
/**
 * The kernel accepts only one change of a session's priority in about this time, from all users except root together.
 */
const SESSION_RETRY_MS = 110;
const SESSION_TRIES = 10;

/** A daemon calls this before it starts any child, so that its children inherit the priority. */
export function lowerPriority(role: Role): void {
  setPriority(Math.min(constants.priority.PRIORITY_LOW, getPriority() + NICENESS[role]));
}

/**
 * Lowers the priority of the session that process `pid` leads. A kernel with autogroups divides the CPU time between
 * sessions first. Other kernels do not have the file, and the error is ignored.
 */
export function lowerSessionPriority(role: Role, pid: number, triesLeft = SESSION_TRIES): void {
  if (NICENESS[role] === 0 || triesLeft === 0) return;
  writeFile(`/proc/${pid}/autogroup`, String(NICENESS[role]), (error) => {
    if (codeOf(error) === 'EAGAIN') setTimeout(() => lowerSessionPriority(role, pid, triesLeft - 1), SESSION_RETRY_MS);
  });
}
