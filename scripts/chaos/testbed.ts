// What one trial runs on: two stores with a random tree in the source, one or two homes, and one job.

import fs from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { until } from '../lab/loopback.ts';
import { newDatabase } from '../lab/postgres.ts';
import { FaultProxy } from './fault-proxy.ts';
import type { Lab } from './lab.ts';
import { HANG_TIMEOUT_SECONDS, Operator, signal } from './operator.ts';
import type { SeededRandom } from './seeded-random.ts';
import { SourceTree } from './source-tree.ts';
import { createTrialStore, type StoreType, type TrialStore } from './trial-store.ts';
import { Volume } from './volume.ts';

export const JOB = 'chaos';
const HOMES_MEBIBYTES = 64;
/** The destination must have room for the trash too. */
const STORE_MEBIBYTES = 128;
const WAIT_SECONDS = 5;

export interface TrialPlan {
  readonly kind: 'one-off' | 'recurring';
  readonly stores: readonly [source: StoreType, destination: StoreType];
  readonly auditMode: string;
  readonly workers: number;
  readonly filesPerTask: number;
  /** The job's `packBelow`, or `off` for a job without packs. */
  readonly packBelow: string;
}

/** The part of `stat --json` that a trial reads. */
export interface JobStatus {
  readonly run: number;
  readonly state: string;
  readonly runState: string;
  readonly phase: string;
  readonly cause: string | null;
  readonly files: Readonly<Record<'total' | 'transferred' | 'skipped' | 'failed' | 'moved' | 'trashed', number>>;
  readonly bytes: { readonly transferred: number };
  readonly verdict: string;
  readonly sourceMayBeDeleted: boolean;
  readonly closingCheck: { readonly number: number } | null;
}

export interface Side {
  readonly name: 'source' | 'destination';
  readonly type: StoreType;
  readonly store: TrialStore;
  /** A bucket does not use its volume. */
  readonly volume: Volume;
  readonly proxy: FaultProxy;
}

export class Testbed {
  readonly plan: TrialPlan;
  readonly random: SeededRandom;
  /** The trial's settings, and then everything that it does to the job, in order. */
  readonly events: string[] = [];
  readonly root: string;
  readonly operators: Operator[] = [];
  /** `setUp` fills these four. */
  homes!: Volume;
  source!: Side;
  destination!: Side;
  tree!: SourceTree;
  readonly #lab: Lab;
  readonly #volumes: Volume[] = [];
  readonly #proxies: FaultProxy[] = [];
  readonly #oneAtATime = pLimit(1);

  constructor(plan: TrialPlan, random: SeededRandom, lab: Lab, root: string) {
    this.plan = plan;
    this.random = random;
    this.#lab = lab;
    this.root = root;
  }

  get operator(): Operator {
    return this.operators[0]!;
  }

  get hasPacks(): boolean {
    return this.plan.packBelow !== 'off';
  }

  get hasScanned(): boolean {
    return this.log('master.log').join().includes('is scanned');
  }

  get temporaryFolder(): string {
    return join(this.root, 'tmp');
  }

  async setUp(): Promise<void> {
    const { stores, workers } = this.plan;
    this.homes = await this.#addVolume('homes', HOMES_MEBIBYTES);
    this.source = await this.#addSide('source', stores[0]);
    this.destination = await this.#addSide('destination', stores[1]);
    this.tree = new SourceTree(this.random, this.source.store);
    await this.tree.generate();
    const shared = workers > 1 ? [`ledgerUrl=${newDatabase(this.#lab.postgres).url}`, `ledgerSecret=${this.root}`] : [];
    fs.mkdirSync(this.temporaryFolder);
    for (let number = 1; number <= workers; number += 1) {
      const home = join(this.homes.mountPoint, `home-${number}`);
      this.operators.push(new Operator(this.#lab.build, home, this.temporaryFolder, shared));
    }
  }

  async tearDown(): Promise<void> {
    for (const proxy of this.#proxies) proxy.close();
    for (const volume of this.#volumes) await volume.remove();
    fs.rmSync(this.root, { recursive: true, force: true });
  }

  killAll(): void {
    for (const operator of this.operators) signal(operator.pids(), 'SIGKILL');
  }

  start(method: 'try' | 'must'): Promise<void> {
    return this.#oneAtATime(async () => {
      for (const [index, operator] of this.operators.entries())
        await operator[method]('start', ...(index === 0 ? [] : ['worker']));
    });
  }

  /** Kills all processes, and lets none start until `work` is done. */
  async whileDown(work: () => Promise<void>): Promise<void> {
    await this.#oneAtATime(async () => {
      await until('all processes to end', () => {
        this.killAll();
        return this.operators.every((operator) => operator.pids().length === 0);
      });
      await work();
    });
    await this.start('try');
  }

  async stop(): Promise<void> {
    for (const operator of this.operators) await operator.must('stop');
    await until('all processes to end', () => this.operators.every((operator) => operator.pids().length === 0));
  }

  /** Starts the daemons, and submits the job with these further keys. */
  async submit(keys: readonly string[]): Promise<void> {
    this.events.push(keys.join(' '));
    const lines = [
      `jobName=${JOB}`,
      `auditMode=${this.plan.auditMode}`,
      `taskObjectCountLimit=${this.plan.filesPerTask}`,
      'multipartUploadThreshold=5m',
      'multipartUploadPartSize=5m',
      ...(this.hasPacks ? ['pack=tar', `packBelow=${this.plan.packBelow}`] : []),
      ...keys,
      ...Object.entries({ src: this.source, dest: this.destination }).flatMap(([side, { store }]) =>
        Object.entries(store.keys).map(([key, value]) => `${side}${key}=${value}`),
      ),
    ];
    fs.writeFileSync(join(this.root, 'job.cfg'), lines.join('\n'));
    await this.start('must');
    await this.operator.must('submit', join(this.root, 'job.cfg'));
  }

  /**
   * Returns a key that makes the first run take about this long. Between local folders, small files take a faster code
   * path if there is no bandwidth limit. Half of those trials test that path, by limiting the files per second instead.
   */
  limitFor(seconds: number): { name: string; key: string } {
    const limitsFiles = this.plan.stores.every((store) => store === 'local') && this.random.below(2) === 0;
    const name = limitsFiles ? 'maxFilesPerSecond' : 'maxBandwidth';
    const total = limitsFiles ? this.tree.histories.size : this.tree.sizeBytes;
    return { name, key: `${name}=${Math.ceil(total / seconds)}` };
  }

  async stat(): Promise<JobStatus> {
    return (JSON.parse(await this.operator.must('stat', JOB, '--json')) as { jobs: JobStatus[] }).jobs[0]!;
  }

  /** Resolves with the exit code of `wait`. Meanwhile it accepts each interruption whose cause `mayAccept`. */
  async wait(mayAccept = (_cause: string): boolean => false): Promise<number> {
    const deadlineMs = Date.now() + HANG_TIMEOUT_SECONDS * 1000;
    for (;;) {
      const { code, output, errors } = await this.operator.try('wait', JOB, '--timeout', String(WAIT_SECONDS));
      if (code <= 1) return code;
      if (Date.now() > deadlineMs)
        throw new Error(`the job hangs: ${output}${errors}${await this.operator.must('stat')}`);
      const { cause } = await this.stat();
      if (cause?.includes('--accept') && mayAccept(cause)) {
        this.events.push('accept');
        await this.operator.try('resume', JOB, '--accept');
      }
    }
  }

  /** Writes the report of the latest run. `rowsOf` gives the lines of one of its lists, without the header lines. */
  async report(): Promise<{ summary: JobStatus; rowsOf(list: string): string[] }> {
    const folder = (await this.operator.must('report', JOB)).trim();
    const partsOf = (list: string): string[] =>
      fs.existsSync(join(folder, list)) ? fs.readdirSync(join(folder, list)) : [];
    return {
      summary: JSON.parse(fs.readFileSync(join(folder, 'summary.json'), 'utf8')) as JobStatus,
      rowsOf: (list) => partsOf(list).flatMap((name) => linesOf(join(folder, list, name)).slice(1)),
    };
  }

  log(name: string): string[] {
    return linesOf(join(this.operator.home, 'workdir', 'logs', name));
  }

  async #addSide(name: Side['name'], type: StoreType): Promise<Side> {
    const volume = await this.#addVolume(name, STORE_MEBIBYTES);
    const proxy = new FaultProxy();
    this.#proxies.push(proxy);
    const bucket = `${name}-${this.root.split('/').at(-1)!.toLowerCase()}`;
    const store = await createTrialStore(type, { volume, name: bucket }, this.#lab.servers, proxy);
    return { name, type, store, volume, proxy };
  }

  async #addVolume(name: string, sizeMebibytes: number): Promise<Volume> {
    const volume = await Volume.create(join(this.root, name), sizeMebibytes);
    this.#volumes.push(volume);
    return volume;
  }
}

function linesOf(path: string): string[] {
  return fs.existsSync(path) ? fs.readFileSync(path, 'latin1').split('\n').slice(0, -1) : [];
}
