// One-off jobs of two sizes and one shape: what grows with the number of files, and how soon ferry answers meanwhile.

import { closeSync, linkSync, mkdirSync, mkdtempSync, opendirSync, openSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../src/model/ferry-error.ts';
import { formatBytes, formatNumber } from '../../src/model/units.ts';
import type { JobJson } from '../../src/output/status/json-types.ts';
import { until } from '../lab/loopback.ts';
import { execute } from '../lab/programs.ts';
import { callFerry, jobFileOf, secondsOfCall } from './contenders.ts';
import { processTimes } from './cpu.ts';
import { peakBytesOf, pidsOf } from './memory.ts';
import { secondsOf } from './race.ts';
import { localPlace } from './stages.ts';

const SIZES = [500_000, 5_000_000];
const NAMES_PER_FILE = 1000;
const STAT_EVERY_MS = 5000;
const SETTLE_MS = 20_000;
/** Long enough that one collection of a heap does not decide the figure. */
const IDLE_MS = 60_000;
const SAMPLE_MS = 500;

/** The folder of each file. The deep tree has eight levels of four folders, with 100 files in each of the lowest. */
const SHAPES = {
  flat: (): string => '',
  deep: (file: number): string =>
    Math.floor(file / 100)
      .toString(4)
      .padStart(8, '0')
      .replaceAll(/./g, 'level-$&/'),
};

type Shape = keyof typeof SHAPES;

/** Hard links to empty files, which are several times quicker to make. Each becomes a file of its own in the copy. */
function makeTree(root: string, shape: Shape, files: number): void {
  let [made, original] = ['', ''];
  for (let file = 0; file < files; file += 1) {
    const folder = join(root, SHAPES[shape](file));
    if (folder !== made) mkdirSync((made = folder), { recursive: true });
    const path = `${folder}/file-${file}.bin`;
    if (file % NAMES_PER_FILE === 0) closeSync(openSync((original = path), 'w'));
    else linkSync(original, path);
  }
}

/** Stops at the first, so that looking costs the job little. */
function holdsFile(folder: string): boolean {
  let directory;
  try {
    directory = opendirSync(folder);
    for (let found; (found = directory.readSync());) {
      if (found.isDirectory() ? holdsFile(join(folder, found.name)) : found.name.startsWith('file-')) return true;
    }
    return false;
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
    this.#file = jobFileOf({ source: localPlace(source), destination: localPlace(this.copy), scratch: this.home });
  }

  call(...words: string[]): Promise<string> {
    return callFerry(this.home, ...words);
  }

  submit(): Promise<string> {
    return this.call('submit', this.#file);
  }

  async transferred(): Promise<number> {
    const { jobs } = JSON.parse(await this.call('stat', '--json')) as { jobs: JobJson[] };
    return jobs[0]!.files.transferred;
  }

  async check(files: number): Promise<void> {
    const found = Number(await execute('sh', ['-c', 'find "$0" -type f | wc -l', this.copy]));
    const counted = await this.transferred();
    if (found !== files || counted !== files)
      throw new Error(`of ${files} files, ${found} are there and ${counted} counted`);
  }
}

/** Resolves with the cells of a row. */
async function undisturbed(job: Job, files: number): Promise<string[]> {
  const stats: number[] = [];
  let [seconds, firstSeconds, isOver] = [0, 0, false];
  const poll = async (): Promise<void> => {
    while (await sleep(STAT_EVERY_MS).then(() => !isOver)) stats.push(await secondsOfCall(job.home, 'stat'));
  };
  const copy = async (): Promise<void> => {
    firstSeconds = await secondsOf(() => job.submit().then(() => until('the first file', () => holdsFile(job.copy))));
    await job.call('wait', 'bench');
  };
  await job.call('start');
  const polling = poll();
  const peakBytes = await peakBytesOf(job.home, async () => (seconds = await secondsOf(copy)), SAMPLE_MS).finally(
    () => {
      isOver = true;
      return polling.then(() => job.call('stop'));
    },
  );
  await job.check(files);
  const workdir = join(job.home, 'workdir');
  const ledger = readdirSync(workdir).filter((name) => name.startsWith('ledger.sqlite'));
  const ledgerBytes = ledger.reduce((sum, name) => sum + statSync(join(workdir, name)).size, 0);
  stats.sort((a, b) => a - b);
  const stat = [stats[stats.length >> 1], stats.at(-1)].map((each) => each?.toFixed(2) ?? '–').join(', ');
  return [seconds.toFixed(1), formatBytes(peakBytes), firstSeconds.toFixed(2), (ledgerBytes / files).toFixed(0), stat];
}

/** Resolves with the cells of a row. */
async function killedThenIdle(job: Job, files: number, isFinished: boolean): Promise<string[]> {
  await job.call('start');
  try {
    await job.submit();
    while ((await job.transferred()) < files / 4) await sleep(SAMPLE_MS);
    const pids = pidsOf(job.home);
    await execute('sh', ['-c', `kill -9 ${pids.join(' ')} || true`]);
    await until('the processes to end', () => pidsOf(job.home).length === 0);
    const before = await job.transferred();
    const resumed = await secondsOf(async () => {
      await job.call('start');
      await until('a file to be recorded', async () => (await job.transferred()) > before);
    });
    if (isFinished) await job.call('wait', 'bench').then(() => job.check(files));
    else await job.call('cancel', 'bench');

    const usedSeconds = (): number => {
      const own = new Set(pidsOf(job.home));
      return processTimes().reduce((sum, { pid, seconds }) => sum + (own.has(pid) ? seconds : 0), 0);
    };
    await sleep(SETTLE_MS);
    const usedBefore = usedSeconds();
    const idleSeconds = await secondsOf(() => sleep(IDLE_MS));
    return [resumed.toFixed(1), `${((100 * (usedSeconds() - usedBefore)) / idleSeconds).toFixed(2)}%`];
  } finally {
    await job.call('stop');
  }
}

/** Resolves with the lines of two tables. */
export async function measureScale(directory: string, shape: Shape, shrink: number): Promise<string[]> {
  const growth = [
    '| Files | Seconds | Peak memory | First file, s | Ledger, bytes a file | `stat`: median, slowest, s |',
    '|---|---|---|---|---|---|',
  ];
  const crash = ['| Files | From `start` after `kill -9` to a recorded file, s | Idle, of a core |', '|---|---|---|'];
  for (const size of SIZES) {
    const files = Math.ceil(size / shrink);
    const source = join(directory, `${shape}-${size}`);
    const rowOf = async (measure: typeof undisturbed): Promise<string> => {
      await execute('sync', ['-f', directory]);
      const row = `| ${[`${formatNumber(files)}, ${shape}`, ...(await measure(new Job(directory, source), files))].join(' | ')} |`;
      console.error(row);
      return row;
    };
    makeTree(source, shape, files);
    growth.push(await rowOf(undisturbed));
    // A second whole copy of the large tree would need nearly four million inodes more.
    crash.push(await rowOf((job) => killedThenIdle(job, files, size === SIZES[0])));
  }
  return [...growth, '', ...crash];
}
