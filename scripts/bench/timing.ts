import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { execute } from '../lab/programs.ts';
import type { Tool, CopySetup } from './tools.ts';
import { cpuSeconds } from './cpu.ts';
import type { Testbed } from './testbed.ts';

export interface TimingOptions {
  readonly testbed: Testbed;
  /** The local folder with the workload's data. */
  readonly original: string;
  /** The folder in which each copy gets its scratch folder. */
  readonly directory: string;
  /**
   * Whether copies stay on the disk after they are checked. ext4 skips inodes that were freed a moment ago, so deleting
   * many files would slow down the next tool.
   */
  readonly keepsCopies: boolean;
}

export interface Timing {
  readonly seconds: number;
  readonly toolCpuSeconds: number;
  readonly serverCpuSeconds: number;
}

/**
 * Returns each tool's timings by its name. The tools take turns, and each run starts with a different tool, so that the
 * order favours none of them.
 */
export async function timeTools(
  options: TimingOptions,
  tools: readonly Tool[],
  runs: number,
): Promise<Map<string, Timing[]>> {
  const times = new Map(tools.map(({ name }) => [name, [] as Timing[]]));
  const repeated = tools.filter((tool) => !tool.isTimedOnce);
  const rotations = Array.from({ length: runs }, (_, run) =>
    repeated.map((_each, index) => repeated[(index + run) % repeated.length]!),
  );
  await fillPageCache(options.original);
  // Warm up Hadoop with untimed copies. A JVM is slow until it has compiled its hot paths, which would count against
  // the first tool.
  if (options.testbed.cluster !== undefined) for (const tool of repeated) await timeOnce(options, tool);
  for (const tool of [...rotations.flat(), ...tools.filter((each) => each.isTimedOnce)]) {
    const timing = await timeOnce(options, tool);
    console.error(`  ${tool.name}: ${timing.seconds.toFixed(2)} s`);
    times.get(tool.name)?.push(timing);
  }
  return times;
}

export async function measureSeconds(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}

export async function measureTiming(work: () => Promise<unknown>): Promise<Timing> {
  const before = cpuSeconds();
  const seconds = await measureSeconds(work);
  const after = cpuSeconds();
  const serverCpuSeconds = after.servers - before.servers;
  return { seconds, serverCpuSeconds, toolCpuSeconds: after.machine - before.machine - serverCpuSeconds };
}

/**
 * Returns the lines of a Markdown table of each tool's medians. The first tools in `times` must be ferry's variants.
 * Each of them gets a column that compares it with every row.
 */
export function timingTable(
  title: string,
  times: ReadonlyMap<string, readonly Timing[]>,
  files: number,
  variantCount = 1,
): string[] {
  const medianOf = (timings: readonly Timing[], part: keyof Timing): number =>
    median(timings.map((each) => each[part]));
  const variants = [...times].slice(0, variantCount);
  const rows = Array.from(times, ([tool, timings]) => [
    tool,
    medianOf(timings, 'seconds').toFixed(2),
    timings.map(({ seconds }) => seconds.toFixed(2)).join(', '),
    ...variants.map(([, own]) => (medianOf(timings, 'seconds') / medianOf(own, 'seconds')).toFixed(2)),
    ...(['toolCpuSeconds', 'serverCpuSeconds'] as const).map((part) =>
      ((1000 * medianOf(timings, part)) / files).toFixed(3),
    ),
  ]);
  const ratios = variants.map(([name]) => `× as fast: ${name}`);
  const head = [title, 'Median, s', 'Runs, s', ...ratios, 'CPU, ms a file', "Server's CPU, ms a file"];
  return [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

function fillPageCache(folder: string): Promise<unknown> {
  return execute('sh', ['-c', 'find "$0" -type f -exec cat {} + >/dev/null', folder]);
}

async function timeOnce({ testbed, directory, keepsCopies }: TimingOptions, tool: Tool): Promise<Timing> {
  const scratch = mkdtempSync(join(directory, 'scratch-'));
  const setup: CopySetup = { source: testbed.source, scratch, destination: testbed.destination(scratch) };

  let timing: Timing;
  try {
    await tool.before?.(setup);
    // Every tool starts with the source in the page cache, and with no data waiting to be written. The original
    // is there already, because the check of the previous copy has read all of it.
    if (testbed.serverDataPath !== undefined) await fillPageCache(testbed.serverDataPath);
    await execute('sync', ['-f', directory]);
    timing = await measureTiming(() => tool.copy(setup));
  } finally {
    await tool.after?.(setup);
  }
  await testbed.check(setup.destination, tool.isPacked === true);
  if (!keepsCopies) await testbed.remove(setup.destination);
  return timing;
}
