// Several workers on one PostgreSQL. Each has a home of its own, and all share this machine.

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { HEARTBEAT_TIMEOUT_MS } from '../../src/model/member.ts';
import { KIB, MIB } from '../../src/model/units.ts';
import { groupOf } from '../chaos/operator.ts';
import { until } from '../lab/loopback.ts';
import { crashPostgres, newDatabase, startPostgres, type PostgresAccess } from '../lab/postgres.ts';
import { execute } from '../lab/programs.ts';
import { callFerry, jobFileOf } from './contenders.ts';
import { makeData, type DataSet } from './data.ts';
import { bySize, extremesOf, filesIn } from './limits.ts';
import { secondsOf } from './race.ts';
import { localPlace } from './stages.ts';

const WORKERS = 4;
const CAP = `workerMaxThroughput(KB/s)=${Math.round(20e6 / KIB)}`;
const SHARED_BYTES_PER_SECOND = 20 * MIB;

interface Trial {
  readonly data: DataSet;
  readonly workers: number;
  readonly system?: string;
  readonly keys?: readonly string[];
}

interface Running {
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

  async try<Result>(trial: Trial, measure: (running: Running) => Promise<Result>): Promise<Result> {
    const root = mkdtempSync(join(this.#directory, 'fleet-'));
    const [source, destination] = [localPlace(join(root, 'source')), localPlace(join(root, 'copy'))];
    makeData(source.path, trial.data, 'fleet');
    await execute('sync', ['-f', root]);
    const settings = `ledgerUrl=${newDatabase(this.#postgres).url}\n${trial.system ?? ''}`;
    const homes = Array.from({ length: trial.workers }, (_, at) => join(root, `home-${at}`));
    const [scratch = ''] = homes;
    try {
      const workerPids: number[] = [];
      for (const home of homes) {
        mkdirSync(join(home, 'conf'), { recursive: true });
        writeFileSync(join(home, 'conf', 'sys.properties'), settings);
        const said = await callFerry(home, 'start', ...(home === scratch ? [] : ['worker']));
        workerPids.push(Number(/worker started, pid (\d+)/.exec(said)?.[1]));
      }
      const job = jobFileOf({ source, destination, scratch }, ...(trial.keys ?? []));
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

async function scaling(fleet: Fleet, shrink: number): Promise<string> {
  const data = { files: Math.ceil(512 / shrink), fileBytes: 4 * MIB };
  const timeOf = (workers: number): Promise<number> =>
    fleet.try({ data, workers, system: CAP }, ({ copy }) => secondsOf(copy));
  const [one, many] = [await timeOf(1), await timeOf(WORKERS)];
  const times = `${one.toFixed(1)} s and ${many.toFixed(1)} s, or ${(one / many).toFixed(2)} times as fast`;
  return `| ${data.files} × 4 MiB, on 1 and ${WORKERS} workers at 20 MB/s each | ${times} |`;
}

async function taskRate(fleet: Fleet, shrink: number): Promise<string> {
  const data = { files: Math.ceil(3000 / shrink), fileBytes: 0 };
  const trial = { data, workers: WORKERS, keys: ['taskObjectCountLimit=1'] };
  const seconds = await fleet.try(trial, ({ copy }) => secondsOf(copy));
  return `| ${data.files} tasks of one empty file | ${(data.files / seconds).toFixed(0)} tasks a second |`;
}

async function sharedLimit(fleet: Fleet): Promise<string> {
  const data = { files: 100, fileBytes: 4 * MIB };
  const keys = [`maxBandwidth=${SHARED_BYTES_PER_SECOND}`, 'taskObjectCountLimit=5'];
  const samples = await fleet.try({ data, workers: WORKERS, keys }, ({ destination, copy }) =>
    bySize(destination, copy(), data.files * data.fileBytes),
  );
  const extremes = extremesOf(samples, SHARED_BYTES_PER_SECOND).join(' and ');
  return `| A job's 20 MiB/s over ${WORKERS} workers: slowest and fastest 10 s | ${extremes} |`;
}

/** A frozen worker takes longest to give up, since nothing but its silence tells. */
async function takeover(fleet: Fleet): Promise<string> {
  const trial = { data: { files: 2, fileBytes: 100 * MIB }, workers: 2, system: CAP, keys: ['taskObjectCountLimit=1'] };
  const seconds = await fleet.try(trial, async ({ destination, workerPids: [, frozen = NaN], copy }) => {
    const sizes = (): number[] => filesIn(destination).map(({ size }) => size);
    const copying = copy();
    await until('both files to be under way', () => sizes().filter((size) => size > 30 * MIB).length === 2);
    process.kill(groupOf(frozen), 'SIGSTOP');
    // The other file ends within 4 s, so only the successor takes both past this size.
    const taken = await secondsOf(() => until('the takeover', () => sizes().every((size) => size > 50 * MIB)));
    process.kill(groupOf(frozen), 'SIGCONT');
    await copying;
    if (taken * 1000 < HEARTBEAT_TIMEOUT_MS / 2) throw new Error('the worker that was frozen held neither file');
    return taken;
  });
  return `| From a worker's freezing until another has moved its file on | ${seconds.toFixed(1)} s |`;
}

/** Resolves with the lines of a table. */
export async function measureFleet(directory: string, shrink: number): Promise<string[]> {
  const [server, access] = await startPostgres();
  try {
    const fleet = new Fleet(directory, access);
    const rows = ['| Several workers | Result |', '|---|---|'];
    for (const measure of [scaling, taskRate, sharedLimit, takeover]) rows.push(await measure(fleet, shrink));
    return rows;
  } finally {
    await crashPostgres(server).then(() => server.stop());
  }
}
