// Measures CPU time. ferry's daemons leave the benchmark's process tree, so a tool's time is found by subtracting the
// servers' time from the machine's.

import { readdirSync } from 'node:fs';
import { readProcFile } from './memory.ts';

const TICKS_PER_SECOND = 100;

export interface CpuSeconds {
  /** The CPU time of the whole machine, including the kernel's own threads. */
  readonly machine: number;
  /** The CPU time of the servers that the benchmark has started, and of this process, which runs the delay proxy. */
  readonly servers: number;
}

/** Returns each running process, with its parent and the CPU time that it and its ended children have used. */
export function processTimes(): { pid: string; parent: string; seconds: number }[] {
  return readdirSync('/proc')
    .filter((pid) => /^\d+$/.test(pid))
    .map((pid) => {
      const [, parent = '', ...rest] = readProcFile(pid, 'stat').split(') ').at(-1)!.split(' ');
      return { pid, parent, seconds: ticksToSeconds(rest.slice(9, 13)) };
    });
}

/**
 * Returns running totals, so only the difference between two calls has a meaning. Call it only while no tool runs,
 * because a child process is counted as a server.
 */
export function cpuSeconds(): CpuSeconds {
  const [, user, nice, system, , , irq, softIrq] = readProcFile('.', 'stat').split(/ +/);
  const all = processTimes();
  const descendantSeconds = (root: string): number =>
    all
      .filter(({ parent }) => parent === root)
      .reduce((sum, { pid, seconds }) => sum + seconds + descendantSeconds(pid), 0);
  const own = process.cpuUsage();
  return {
    machine: ticksToSeconds([user, nice, system, irq, softIrq]),
    servers: descendantSeconds(String(process.pid)) + (own.user + own.system) / 1e6,
  };
}

function ticksToSeconds(ticks: readonly (string | undefined)[]): number {
  return ticks.reduce((sum, count) => sum + Number(count), 0) / TICKS_PER_SECOND;
}
