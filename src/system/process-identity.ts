import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';

/**
 * Identifies one process permanently. A pid alone does not, since pids are reused. The fields are stored in columns of
 * the same names, so they must not be renamed.
 */
export interface ProcessIdentity {
  readonly host: string;
  readonly pid: number;
  /** The boot id and the time at which the process started. */
  readonly birth: string;
}

export function ownIdentity(): ProcessIdentity {
  const birth = startTimeOf(process.pid);
  if (birth === undefined) throw new Error("ferry needs Linux's /proc");
  return { host: hostname(), pid: process.pid, birth };
}

/**
 * Identifies the boot, the pid namespace and the user. Processes that share them can see whether the others are alive.
 */
export function ownPidScope(): string {
  return `${bootId()}/${readlinkSync('/proc/self/ns/pid')}/${process.getuid?.()}`;
}

export function bootId(): string {
  return readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').trim();
}

export function processName({ host, pid }: Pick<ProcessIdentity, 'host' | 'pid'>): string {
  return `${host}:${pid}`;
}

export function isAlive({ pid, birth }: ProcessIdentity): boolean {
  return startTimeOf(pid) === birth;
}

/** Whether `pid` is the process `childPid` or its parent. */
export function isSelfOrParent(pid: number | undefined, childPid: number): boolean {
  return pid === childPid || String(pid) === statFieldsOf(childPid)?.[1];
}

/** Returns undefined if the process is gone or is a zombie. */
function startTimeOf(pid: number): string | undefined {
  const fields = statFieldsOf(pid);
  return fields === undefined || fields[0] === 'Z' || fields[0] === 'X' ? undefined : `${bootId()}/${fields[19]}`;
}

/** Returns the fields of `/proc/PID/stat` from the third on. Index 0 is the state, 1 the parent, 19 the start time. */
function statFieldsOf(pid: number): string[] | undefined {
  let stat: string;
  try {
    stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
  } catch {
    return undefined;
  }
  // The second field is the command's name in parentheses, which may hold any character.
  return stat.slice(stat.lastIndexOf(')') + 2).split(' ');
}
