// Measures several workers that share one PostgreSQL ledger. Each worker has its own home, and all run on this machine.

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { HEARTBEAT_TIMEOUT_MS } from '../../src/model/member.ts';
import { KIB, MIB } from '../../src/model/units.ts';
import { groupOf } from '../chaos/operator.ts';
import { until } from '../lab/loopback.ts';
import { crashPostgres, newDatabase, startPostgres, type PostgresAccess } from '../lab/postgres.ts';
import { execute } from '../lab/programs.ts';
import { callFerry, writeJobFile } from './tools.ts';
import { makeData, type DataSet } from './data.ts';
import { sampleSizes, extremesOf, filesIn } from './limits.ts';
import { measureSeconds } from './timing.ts';
import { localFolder } from './testbed.ts';

const WORKERS = 4;
const WORKER_LIMIT = `workerMaxThroughput(KB/s)=${Math.round(20e6 / KIB)}`;
const SHARED_BYTES_PER_SECOND = 20 * MIB;

interface Scenario {
  readonly data: DataSet;
  readonly workers: number;
  readonly systemSetting?: string;
  readonly keys?: readonly string[];
}

interface RunningFleet {
  readonly destination: string;
  readonly workerPids: readonly number[];
  /** Submits the job, and waits for its end. */
  copy(): Promise<unknown>;
}

class Fleet {
  readonly #directory: string;
  readonly #postgres: PostgresAccess;

  constructor(directory: string, postgres: PostgresAccess) {
    this.#directory = directory;
    this.#postgres = postgres;
  }

  async run<Result>(scenario: Scenario, measure: (running: RunningFleet) => Promise<Result>): Promise<Result> {
    const root = mkdtempSync(join(this.#directory, 'fleet-'));
    const source = localFolder(join(root, 'source'));
    const destination = localFolder(join(root, 'copy'));
    makeData(source.path, scenario.data, 'fleet');
    await execute('sync', ['-f', root]);
    const settings = `ledgerUrl=${newDatabase(this.#postgres).url}\n${scenario.systemSetting ?? ''}`;
    const homes = Array.from({ length: scenario.workers }, (_, index) => join(root, `home-${index}`));
    const [scratch = ''] = homes;
    try {
      const workerPids: number[] = [];
      for (const home of homes) {
        mkdirSync(join(home, 'conf'), { recursive: true });
        writeFileSync(join(home, 'conf', 'sys.properties'), settings);
        const output = await callFerry(home, 'start', ...(home === scratch ? [] : ['worker']));
        workerPids.push(Number(/worker started, pid (\d+)/.exec(output)?.[1]));
      }
      const job = writeJobFile({ source, destination, scratch }, ...(scenario.keys ?? []));
      const copy = (): Promise<string> =>
        callFerry(scratch, 'submit', job).then(() => callFerry(scratch, 'wait', 'bench'));
      const result = await measure({ destination: destination.path, workerPids, copy });
      await execute('diff', ['--recursive', '--brief', source.path, destination.path]);
      return result;
    } finally {
      for (const home of homes) await callFerry(home, 'stop');
      rmSync(root, { recursive: true });
    }
  }
}

async function measureScaling(fleet: Fleet, shrink: number): Promise<string> {
  const data = { files: Math.ceil(512 / shrink), fileBytes: 4 * MIB };
  const timeOf = (workers: number): Promise<number> =>
    fleet.run({ data, workers, systemSetting: WORKER_LIMIT }, ({ copy }) => measureSeconds(copy));
  const one = await timeOf(1);
  const many = await timeOf(WORKERS);
  const times = `${one.toFixed(1)} s and ${many.toFixed(1)} s, or ${(one / many).toFixed(2)} times as fast`;
  return `| ${data.files} × 4 MiB, on 1 and ${WORKERS} workers at 20 MB/s each | ${times} |`;
}

async function measureTaskRate(fleet: Fleet, shrink: number): Promise<string> {
  const data = { files: Math.ceil(3000 / shrink), fileBytes: 0 };
  const scenario = { data, workers: WORKERS, keys: ['taskObjectCountLimit=1'] };
  const seconds = await fleet.run(scenario, ({ copy }) => measureSeconds(copy));
  return `| ${data.files} tasks of one empty file | ${(data.files / seconds).toFixed(0)} tasks a second |`;
}

async function measureSharedLimit(fleet: Fleet): Promise<string> {
  const data = { files: 100, fileBytes: 4 * MIB };
  const keys = [`maxBandwidth=${SHARED_BYTES_PER_SECOND}`, 'taskObjectCountLimit=5'];
  const samples = await fleet.run({ data, workers: WORKERS, keys }, ({ destination, copy }) =>
    sampleSizes(destination, copy(), data.files * data.fileBytes),
  );
  const extremes = extremesOf(samples, SHARED_BYTES_PER_SECOND).join(' and ');
  return `| A job's 20 MiB/s over ${WORKERS} workers: slowest and fastest 10 s | ${extremes} |`;
}

/** Times the takeover from a frozen worker. That is the slowest case, because only its missing heartbeats show it. */
async function measureTakeover(fleet: Fleet): Promise<string> {
  const scenario = {
    data: { files: 2, fileBytes: 100 * MIB },
    workers: 2,
    systemSetting: WORKER_LIMIT,
    keys: ['taskObjectCountLimit=1'],
  };
  const seconds = await fleet.run(scenario, async ({ destination, workerPids: [, frozenPid = NaN], copy }) => {
    const sizes = (): number[] => filesIn(destination).map(({ size }) => size);
    const copying = copy();
    await until('both files to be under way', () => sizes().filter((size) => size > 30 * MIB).length === 2);
    process.kill(groupOf(frozenPid), 'SIGSTOP');
    // The other worker finishes its file within 4 s. So both files pass this size only after the frozen worker's file
    // has been taken over.
    const takeoverSeconds = await measureSeconds(() =>
      until('the takeover', () => sizes().every((size) => size > 50 * MIB)),
    );
    process.kill(groupOf(frozenPid), 'SIGCONT');
    await copying;
    if (takeoverSeconds * 1000 < HEARTBEAT_TIMEOUT_MS / 2)
      throw new Error('the worker that was frozen held neither file');
    return takeoverSeconds;
  });
  return `| From a worker's freezing until another has moved its file on | ${seconds.toFixed(1)} s |`;
}

/** Resolves with the lines of a Markdown table of the results. */
export async function measureFleet(directory: string, shrink: number): Promise<string[]> {
  const [server, access] = await startPostgres();
  try {
    const fleet = new Fleet(directory, access);
    const rows = ['| Several workers | Result |', '|---|---|'];
    for (const measure of [measureScaling, measureTaskRate, measureSharedLimit, measureTakeover])
      rows.push(await measure(fleet, shrink));
    return rows;
  } finally {
    await crashPostgres(server).then(() => server.stop());
  }
}
