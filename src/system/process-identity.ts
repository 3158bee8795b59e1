import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';

/** Names one process for good: a pid alone is given out again, also after a reboot. */
export interface ProcessIdentity {
  readonly host: string;
  readonly pid: number;
  readonly birth: string;
}

export function ownIdentity(): ProcessIdentity {
  const birth = birthOf(process.pid);
  if (birth === undefined) throw new Error("ferry needs Linux's /proc");
  return { host: hostname(), pid: process.pid, birth };
}

/** Processes of one space can see whether the others are alive. */
export function ownSpace(): string {
  return `${bootId()}/${readlinkSync('/proc/self/ns/pid')}/${process.getuid?.()}`;
}

export function bootId(): string {
  return readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').trim();
}

export function processName({ host, pid }: Pick<ProcessIdentity, 'host' | 'pid'>): string {
  return `${host}:${pid}`;
}

export function isAlive({ pid, birth }: ProcessIdentity): boolean {
  return birthOf(pid) === birth;
}

export function isOrStarted(pid: number | undefined, childPid: number): boolean {
  return pid === childPid || String(pid) === fieldsOf(childPid)?.[1];
}

function birthOf(pid: number): string | undefined {
  const fields = fieldsOf(pid);
  return fields === undefined || fields[0] === 'Z' || fields[0] === 'X' ? undefined : `${bootId()}/${fields[19]}`;
}

/** From the third field of its `stat` on: the state, the parent and, as field 22, the time of starting. */
function fieldsOf(pid: number): string[] | undefined {
  let stat: string;
  try {
    stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
  } catch {
    return undefined;
  }
  // The name in brackets may hold anything.
  return stat.slice(stat.lastIndexOf(')') + 2).split(' ');
}
