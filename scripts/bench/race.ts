import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { execute } from '../lab/programs.ts';
import type { Contender, Heat, Source } from './contenders.ts';

export interface Course {
  readonly source: Source;
  /** A local folder with the same content as the source. */
  readonly original: string;
  /** Where the copies go. */
  readonly directory: string;
  /** Ext4 passes over inodes that were freed a moment ago, so deleting many files would slow the next contender. */
  readonly keepsCopies: boolean;
}

/** Each contender's seconds. They take turns, and the order rotates, so that none always follows the same other. */
export async function race(
  course: Course,
  contenders: readonly Contender[],
  runs: number,
): Promise<Map<string, number[]>> {
  const times = new Map(contenders.map(({ name }) => [name, [] as number[]]));
  const repeated = contenders.filter((contender) => !contender.isTimedOnce);
  const heats = Array.from({ length: runs }, (_, run) =>
    repeated.map((_each, at) => repeated[(at + run) % repeated.length]!),
  );
  // A JVM is slow until it has compiled its hot paths, which would count against whoever came first.
  if (course.source.cluster !== undefined) for (const contender of repeated) await timeOnce(course, contender);
  for (const contender of [...heats.flat(), ...contenders.filter((each) => each.isTimedOnce)]) {
    const seconds = await timeOnce(course, contender);
    console.error(`  ${contender.name}: ${seconds.toFixed(2)} s`);
    times.get(contender.name)?.push(seconds);
  }
  return times;
}

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}

/** The lines of a table of each contender's times, and its speed beside that of `yardstick`. */
export function tableOf(title: string, times: ReadonlyMap<string, readonly number[]>, yardstick: string): string[] {
  const rows = Array.from(times, ([contender, seconds]) => {
    const speed = median(times.get(yardstick) ?? []) / median(seconds);
    const all = seconds.map((each) => each.toFixed(2)).join(', ');
    return `| ${contender} | ${median(seconds).toFixed(2)} | ${all} | ${speed.toFixed(2)} |`;
  });
  return [`| ${title} | Median, s | Runs, s | × ${yardstick}'s speed |`, '|---|---|---|---|', ...rows];
}

function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

async function timeOnce({ source, original, directory, keepsCopies }: Course, contender: Contender): Promise<number> {
  const scratch = mkdtempSync(join(directory, 'heat-'));
  const heat: Heat = { source, scratch, destination: join(scratch, 'copy') };

  let seconds: number;
  try {
    await contender.before?.(heat);
    // Everyone starts with the source in the page cache, and nothing waiting to be written.
    const stored = source.cluster?.directory ?? source.path;
    await execute('sh', ['-c', 'find "$0" -type f -exec cat {} + >/dev/null; sync -f "$0"', stored]);
    seconds = await secondsOf(() => contender.copy(heat));
  } finally {
    await contender.after?.(heat);
  }
  await execute('diff', ['--recursive', '--brief', original, heat.destination]);
  if (!keepsCopies) rmSync(scratch, { recursive: true });
  return seconds;
}
