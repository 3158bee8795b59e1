import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { execute } from '../lab/programs.ts';
import type { Contender, Heat } from './contenders.ts';
import type { Stage } from './stages.ts';

export interface Course {
  readonly stage: Stage;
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
  if (course.stage.cluster !== undefined) for (const contender of repeated) await timeOnce(course, contender);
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

async function timeOnce({ stage, directory, keepsCopies }: Course, contender: Contender): Promise<number> {
  const scratch = mkdtempSync(join(directory, 'heat-'));
  const heat: Heat = { source: stage.source, scratch, destination: stage.destination(scratch) };

  let seconds: number;
  try {
    await contender.before?.(heat);
    // Everyone starts with the source in the page cache, and nothing waiting to be written.
    await execute('sh', ['-c', 'find "$0" -type f -exec cat {} + >/dev/null; sync -f "$0"', stage.stored]);
    seconds = await secondsOf(() => contender.copy(heat));
  } finally {
    await contender.after?.(heat);
  }
  await stage.check(heat.destination);
  if (!keepsCopies) await stage.remove(heat.destination);
  return seconds;
}
