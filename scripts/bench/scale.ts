// Runs one-off jobs of two sizes on one shape of tree. It measures what grows with the number of files, and how soon
// ferry answers while it copies.

import { closeSync, linkSync, mkdirSync, mkdtempSync, opendirSync, openSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../src/model/ferry-error.ts';
import { formatBytes, formatNumber } from '../../src/model/units.ts';
import type { JobJson } from '../../src/output/status/json-types.ts';
import { until } from '../lab/loopback.ts';
import { execute } from '../lab/programs.ts';
import { callFerry, writeJobFile, timeFerryCall } from './tools.ts';
import { processTimes } from './cpu.ts';
import { measurePeakBytes, pidsOf } from './memory.ts';
import { measureSeconds } from './timing.ts';
import { localFolder } from './testbed.ts';

const SIZES = [500_000, 5_000_000];
const LINKS_PER_FILE = 1000;
const STAT_EVERY_MS = 5000;
const IDLE_DELAY_MS = 20_000;
/** Idle CPU use is measured for this long, so that a single garbage collection does not decide the figure. */
const IDLE_MS = 60_000;
const SAMPLE_MS = 500;

/**
 * Each function maps a file's number to its directory. The deep tree has eight levels of four directories, with 100
 * files in each directory of the lowest level.
 */
const SHAPES = {
  flat: (): string => '',
  deep: (file: number): string =>
    Math.floor(file / 100)
      .toString(4)
      .padStart(8, '0')
      .replaceAll(/./g, 'level-$&/'),
};

type Shape = keyof typeof SHAPES;

/**
 * Makes a tree of hard links to empty files, which is several times faster than making files. The job does not keep
 * them, so each link becomes a separate file in the copy.
 */
function makeTree(root: string, shape: Shape, files: number): void {
  let lastFolder = '';
  let linkTarget = '';
  for (let file = 0; file < files; file += 1) {
    const folder = join(root, SHAPES[shape](file));
    if (folder !== lastFolder) {
      mkdirSync(folder, { recursive: true });
      lastFolder = folder;
    }
    const path = `${folder}/file-${file}.bin`;
    if (file % LINKS_PER_FILE === 0) {
      closeSync(openSync(path, 'w'));
      linkTarget = path;
    } else {
      linkSync(linkTarget, path);
    }
  }
}

/** Returns true as soon as it finds one copied file, so that the search hardly slows down the job. */
function containsFile(folder: string): boolean {
  let directory;
  try {
    directory = opendirSync(folder);
    while (true) {
      const entry = directory.readSync();
      if (entry === null) return false;
      if (entry.isDirectory() ? containsFile(join(folder, entry.name)) : entry.name.startsWith('file-')) return true;
    }
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return false;
    throw error;
  } finally {
    directory?.closeSync();
  }
}

class Job {
  readonly home: string;
  readonly copy: string;
  readonly #file: string;

  constructor(directory: string, source: string) {
    this.home = mkdtempSync(join(directory, 'scale-'));
    this.copy = join(this.home, 'copy');
    const setup = { source: localFolder(source), destination: localFolder(this.copy), scratch: this.home };
    this.#file = writeJobFile(setup, 'preserve=mode,owner,acl,xattr,sparse', 'manifest=true');
  }

  call(...args: string[]): Promise<string> {
    return callFerry(this.home, ...args);
  }

  submit(): Promise<string> {
    return this.call('submit', this.#file);
  }

  async transferred(): Promise<number> {
    const { jobs } = JSON.parse(await this.call('stat', '--json')) as { jobs: JobJson[] };
    return jobs[0]!.files.transferred;
  }

  async check(files: number): Promise<void> {
    const found = Number(
      await execute('sh', ['-c', 'find "$0" -path "$0/.ferry" -prune -o -type f -print | wc -l', this.copy]),
    );
    const counted = await this.transferred();
    if (found !== files || counted !== files)
      throw new Error(`of ${files} files, ${found} are there and ${counted} counted`);
  }
}

/** Measures a copy that runs without faults, and resolves with the cells of its table row. */
async function measureCopy(job: Job, files: number): Promise<string[]> {
  const statSeconds: number[] = [];
  let seconds = 0;
  let firstFileSeconds = 0;
  let isOver = false;
  const poll = async (): Promise<void> => {
    while (await sleep(STAT_EVERY_MS).then(() => !isOver)) statSeconds.push(await timeFerryCall(job.home, 'stat'));
  };
  const copy = async (): Promise<void> => {
    firstFileSeconds = await measureSeconds(() =>
      job.submit().then(() => until('the first file', () => containsFile(job.copy))),
    );
    await job.call('wait', 'bench');
  };
  await job.call('start');
  const polling = poll();
  const timeCopy = async (): Promise<void> => {
    seconds = await measureSeconds(copy);
  };
  const peakBytes = await measurePeakBytes(job.home, timeCopy, SAMPLE_MS).finally(() => {
    isOver = true;
    return polling.then(() => job.call('stop'));
  });
  await job.check(files);
  const workdir = join(job.home, 'workdir');
  const ledger = readdirSync(workdir).filter((name) => name.startsWith('ledger.sqlite'));
  const ledgerBytes = ledger.reduce((sum, name) => sum + statSync(join(workdir, name)).size, 0);
  statSeconds.sort((a, b) => a - b);
  const stat = [statSeconds[statSeconds.length >> 1], statSeconds.at(-1)]
    .map((each) => each?.toFixed(2) ?? '–')
    .join(', ');
  return [
    seconds.toFixed(1),
    formatBytes(peakBytes),
    firstFileSeconds.toFixed(2),
    (ledgerBytes / files).toFixed(0),
    stat,
  ];
}

/**
 * Kills ferry after a quarter of the files and times its recovery. Then measures its idle CPU use, after the job has
 * ended or been cancelled. Resolves with the cells of a table row.
 */
async function measureCrashAndIdle(job: Job, files: number, runsToEnd: boolean): Promise<string[]> {
  await job.call('start');
  try {
    await job.submit();
    while ((await job.transferred()) < files / 4) await sleep(SAMPLE_MS);
    const pids = pidsOf(job.home);
    await execute('sh', ['-c', `kill -9 ${pids.join(' ')} || true`]);
    await until('the processes to end', () => pidsOf(job.home).length === 0);
    const before = await job.transferred();
    const resumeSeconds = await measureSeconds(async () => {
      await job.call('start');
      await until('a file to be recorded', async () => (await job.transferred()) > before);
    });
    if (runsToEnd) await job.call('wait', 'bench').then(() => job.check(files));
    else await job.call('cancel', 'bench');

    const usedSeconds = (): number => {
      const own = new Set(pidsOf(job.home));
      return processTimes().reduce((sum, { pid, seconds }) => sum + (own.has(pid) ? seconds : 0), 0);
    };
    await sleep(IDLE_DELAY_MS);
    const usedBefore = usedSeconds();
    const idleSeconds = await measureSeconds(() => sleep(IDLE_MS));
    return [resumeSeconds.toFixed(1), `${((100 * (usedSeconds() - usedBefore)) / idleSeconds).toFixed(2)}%`];
  } finally {
    await job.call('stop');
  }
}

/** Resolves with the lines of a Markdown table for the plain copies and, with `hasCrash`, of one for the crashes. */
export async function measureScale(
  directory: string,
  shape: Shape,
  { shrink, hasCrash }: { shrink: number; hasCrash: boolean },
): Promise<string[]> {
  const growth = [
    '| Files | Seconds | Peak memory | First file, s | Ledger, bytes a file | `stat`: median, slowest, s |',
    '|---|---|---|---|---|---|',
  ];
  const crash = ['| Files | From `start` after `kill -9` to a recorded file, s | Idle, of a core |', '|---|---|---|'];
  for (const size of SIZES) {
    const files = Math.ceil(size / shrink);
    const source = join(directory, `${shape}-${size}`);
    const rowOf = async (measure: typeof measureCopy): Promise<string> => {
      await execute('sync', ['-f', directory]);
      const cells = await measure(new Job(directory, source), files);
      const row = `| ${[`${formatNumber(files)}, ${shape}`, ...cells].join(' | ')} |`;
      console.error(row);
      return row;
    };
    makeTree(source, shape, files);
    growth.push(await rowOf(measureCopy));
    // Only the small job runs to its end. Finishing the large one again would need nearly four million more inodes.
    if (hasCrash) crash.push(await rowOf((job) => measureCrashAndIdle(job, files, size === SIZES[0])));
  }
  return hasCrash ? [...growth, '', ...crash] : growth;
}
