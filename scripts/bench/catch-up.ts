// Times an incremental run that finds nothing to do, and rsync on the same two trees. It also measures how much memory
// the run and its report use as the job grows.

import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { formatBytes, formatNumber } from '../../src/model/units.ts';
import { execute } from '../lab/programs.ts';
import { callFerry, writeJobFile } from './tools.ts';
import { makeData } from './data.ts';
import { measurePeakBytes } from './memory.ts';
import { timingTable, measureTiming, type Timing } from './timing.ts';
import { localFolder } from './testbed.ts';

const SIZES = [1000, 100_000, 1_000_000];

interface Measurement {
  readonly times: Map<string, Timing[]>;
  readonly memoryRow: string;
}

async function measure(directory: string, files: number, runs: number): Promise<Measurement> {
  const scratch = mkdtempSync(join(directory, 'catch-up-'));
  const path = join(scratch, 'source');
  const destination = join(scratch, 'copy');
  const call = (...args: string[]): Promise<string> => callFerry(scratch, ...args);
  const catchUp = (): Promise<string> => call('trigger', 'bench').then(() => call('wait', 'bench'));
  const tools = { ferry: catchUp, rsync: () => execute('rsync', ['-a', `${path}/`, destination]) };
  const times = new Map<string, Timing[]>();
  const peaks: number[] = [];
  makeData(path, { files, fileBytes: 0 }, 'catch-up');
  await call('start');
  try {
    await call(
      'run',
      writeJobFile({ source: localFolder(path), destination: localFolder(destination), scratch }, 'isIncremental=true'),
    );
    for (let run = 0; run < runs; run += 1) {
      for (const [name, copy] of Object.entries(tools)) {
        // `du` reads both trees' inodes, so that each tool starts with them in the cache.
        await execute('du', ['-s', path, destination]);
        times.set(name, [...(times.get(name) ?? []), await measureTiming(copy)]);
      }
    }
    peaks.push(await measurePeakBytes(scratch, catchUp));
    const { jobs } = JSON.parse(await call('stat', '--json')) as { jobs: { skips: { unchanged?: number } }[] };
    if (jobs[0]?.skips.unchanged !== files) throw new Error('the catch-up run did not find every file unchanged');
  } finally {
    await call('stop');
  }
  for (const flag of ['--run=1', '--full'])
    peaks.push(await measurePeakBytes(scratch, () => call('report', 'bench', flag)));
  return { times, memoryRow: `| ${[formatNumber(files), ...peaks.map(formatBytes)].join(' | ')} |` };
}

/** Resolves with the lines of two Markdown tables: the speed for the largest job, and the memory for each job. */
export async function measureCatchUp(directory: string, runs: number, shrink: number): Promise<string[]> {
  const memory = ['| Files | Catch-up run | `report` | `report --full` |', '|---|---|---|---|'];
  let speed: string[] = [];
  for (const files of SIZES.map((size) => Math.ceil(size / shrink))) {
    const { times, memoryRow } = await measure(directory, files, runs);
    speed = timingTable(`${formatNumber(files)} unchanged files`, times, files);
    memory.push(memoryRow);
  }
  return [...speed, '', ...memory];
}
