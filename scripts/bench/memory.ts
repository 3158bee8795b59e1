import { readdirSync, readFileSync } from 'node:fs';
import { KIB } from '../../src/model/units.ts';

const SAMPLE_MS = 50;

/** Reads a process's file in /proc. Returns '' if that fails, because a process may end after it was listed. */
export function readProcFile(pid: string | number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1');
  } catch {
    return '';
  }
}

/** Returns the total proportional set size (PSS) of the processes, in which a shared page counts once. */
export function proportionalBytesOf(pids: readonly (string | number)[]): number {
  const sizesKib = pids.map((pid) => Number(/^Pss: +(\d+)/m.exec(readProcFile(pid, 'smaps_rollup'))?.[1] ?? 0));
  return KIB * sizesKib.reduce((sum, size) => sum + size, 0);
}

export function pidsOf(home: string): string[] {
  return readdirSync('/proc').filter((pid) => readProcFile(pid, 'environ').includes(`FERRY_HOME=${home}\0`));
}

/** Returns the most memory that a home's processes used together while `work` ran. */
export async function measurePeakBytes(
  home: string,
  work: () => Promise<unknown>,
  sampleMs = SAMPLE_MS,
): Promise<number> {
  let peakBytes = 0;
  const timer = setInterval(() => {
    peakBytes = Math.max(peakBytes, proportionalBytesOf(pidsOf(home)));
  }, sampleMs);
  await work().finally(() => clearInterval(timer));
  return peakBytes;
}
