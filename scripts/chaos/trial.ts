// A trial runs one job that copies a random tree between random stores, under random faults.

import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../lab/loopback.ts';
import { newDatabase, type PostgresAccess } from '../lab/postgres.ts';
import { execute } from '../lab/programs.ts';
import { findViolations, versionOf, type Snapshot } from './checker.ts';
import { SeededRandom } from './seeded-random.ts';
import { createTrialStore, STORE_TYPES, type TrialStore, type Servers, type StoreType } from './trial-store.ts';
import { Operator, HANG_TIMEOUT_SECONDS, signal } from './operator.ts';
import { FaultProxy, type NetworkFault } from './fault-proxy.ts';
import { SourceTree } from './source-tree.ts';

const JOB = 'chaos';
const COPY_SECONDS = 8;
const PROCESSES = ['master', 'worker', 'worker', 'tracker', 'copier', 'scanner'].map((name) => `ferry-${name}`);

export interface Lab {
  readonly build: string;
  readonly directory: string;
  readonly servers: Servers;
  readonly postgres: PostgresAccess;
}

export interface TrialResult {
  /** The trial's stores and settings, and then each fault in the order of injection. */
  readonly events: string[];
  readonly violations: string[];
  /** The latest snapshot that was checked. It is missing if the trial ended before the first check. */
  snapshot?: Snapshot;
}

/** Starts a fault. If the fault has to be ended, it resolves with the function that ends it. */
type Fault = () => Promise<(() => unknown) | void>;

export class Trial {
  readonly #seed: number;
  readonly #random: SeededRandom;
  readonly #lab: Lab;
  readonly #root: string;
  readonly #mounts: string[] = [];
  readonly #operators: Operator[] = [];
  readonly #proxies = [new FaultProxy(), new FaultProxy()] as const;
  readonly #result: TrialResult = { events: [], violations: [] };

  constructor(seed: number, lab: Lab) {
    this.#seed = seed;
    this.#random = new SeededRandom(String(seed));
    this.#lab = lab;
    this.#root = fs.mkdtempSync(join(lab.directory, `${seed}-`));
  }

  /** Runs the trial and cleans up. If there are violations, the homes and their logs are kept in a temporary folder. */
  async run(): Promise<TrialResult> {
    const { violations, events } = this.#result;
    try {
      await this.#runJob();
    } catch (error) {
      violations.push(String(error));
    }
    for (const operator of this.#operators) signal(operator.pids(), 'SIGKILL');
    for (const proxy of this.#proxies) proxy.close();
    if (violations.length > 0) {
      const keptFolder = fs.mkdtempSync(join(tmpdir(), `ferry-chaos-seed-${this.#seed}-`));
      events.push(`see ${keptFolder}`);
      await execute('cp', ['-a', join(this.#root, 'homes'), keptFolder]).catch(() => {});
    }
    for (const mount of this.#mounts) await execute('umount', ['--lazy', mount]);
    fs.rmSync(this.#root, { recursive: true, force: true });
    return this.#result;
  }

  async #runJob(): Promise<void> {
    const random = this.#random;
    const { events } = this.#result;
    const stores = [random.pick(STORE_TYPES), random.pick(STORE_TYPES)] as const;
    const auditMode = random.pick(['simple', 'general', 'detailed']);
    const isShared = random.below(5) === 0;
    events.push(`${stores.join(' to ')}, ${auditMode}${isShared ? ', two workers' : ''}`);
    const homes = await this.#mount('homes');
    const destinationMount = await this.#mount('destination');
    const source = await this.#createStore(stores[0], 0);
    const destination = await this.#createStore(stores[1], 1);
    const tree = new SourceTree(random, source);
    await tree.generate();

    const shared = isShared ? [`ledgerUrl=${newDatabase(this.#lab.postgres).url}`, `ledgerSecret=${homes}`] : [];
    fs.mkdirSync(join(this.#root, 'tmp'));
    for (const name of isShared ? ['first', 'second'] : ['first'])
      this.#operators.push(new Operator(this.#lab.build, join(homes, name), join(this.#root, 'tmp'), shared));
    const operator = this.#operators[0]!;
    // Between local folders, small files take a faster code path if there is no bandwidth limit. Odd seeds test that
    // path, by limiting the files per second instead.
    const limitsFiles = stores.every((store) => store === 'local') && this.#seed % 2 === 1;
    const [limit, total] = limitsFiles ? ['maxFilesPerSecond', tree.histories.size] : ['maxBandwidth', tree.sizeBytes];
    events.push(limit);
    const keys = [
      `jobName=${JOB}`,
      `auditMode=${auditMode}`,
      `${limit}=${Math.ceil(total / COPY_SECONDS)}`,
      `taskObjectCountLimit=${random.pick([3, 20, 2000])}`,
      `overwriteMode=${random.pick(['always', 'never'])}`,
      'multipartUploadThreshold=5m',
      'multipartUploadPartSize=5m',
      ...Object.entries({ src: source, dest: destination }).flatMap(([side, store]) =>
        Object.entries(store.keys).map(([key, value]) => `${side}${key}=${value}`),
      ),
    ];
    fs.writeFileSync(join(this.#root, 'job.cfg'), keys.join('\n'));
    await this.#start('must');
    await operator.must('submit', join(this.#root, 'job.cfg'));
    // Three trials in four wait for the scan, so that most faults hit the copying and some hit the start of the job.
    const masterLog = join(operator.home, 'workdir', 'logs', 'master.log');
    if (random.below(4) > 0) await until('the scan', () => fs.readFileSync(masterLog, 'utf8').includes('is scanned'));

    await this.#injectFaults({
      ...this.#processFaults(),
      ...this.#networkFaults(stores, auditMode),
      ...Object.fromEntries(
        (['change', 'shrink', 'vanish'] as const).map((mutation) => [mutation, () => tree.mutate(mutation)]),
      ),
      'fill the working directory': async () => fillDisk(homes),
      ...(stores[1] !== 's3' && { 'fill the destination': async () => fillDisk(destinationMount) }),
    });
    await this.#start('must');
    await operator.try('update', JOB, '--set', `${limit}=off`);
    // All faults have ended, so a retry must repair whatever failed.
    if (!(await this.#waitAndCheck(tree, destination))) {
      events.push('retry');
      await operator.must('retry', JOB);
      if (!(await this.#waitAndCheck(tree, destination)))
        throw new Error(`it failed again after a retry: ${await operator.must('errors', JOB)}`);
    }
    for (const each of this.#operators) await each.must('stop');
    await until('all processes to end', () => this.#operators.every((each) => each.pids().length === 0));
  }

  /** Injects four to eight random faults, which may overlap in time. Resolves when all of them have ended. */
  async #injectFaults(faults: Record<string, Fault>): Promise<void> {
    const random = this.#random;
    const faultEnds: Promise<unknown>[] = [];
    for (let count = 4 + random.below(5); count > 0; count -= 1) {
      await sleep(random.below(900));
      const [name, fault] = random.pick(Object.entries(faults));
      this.#result.events.push(name);
      const duration = sleep(100 + random.below(2500));
      const endFault = await fault();
      faultEnds.push(duration.then(endFault ?? undefined));
    }
    await Promise.all(faultEnds);
    const faultCount = this.#proxies[0].faultCount + this.#proxies[1].faultCount;
    this.#result.events.push(`${faultCount} network faults injected`);
  }

  #processFaults(): Record<string, Fault> {
    const pickPids = (): number[] => this.#random.pick(this.#operators).pids(this.#random.pick(PROCESSES));
    const kill = async (pids: number[]): ReturnType<Fault> => {
      signal(pids, 'SIGKILL');
      // The restart is allowed to fail, because another fault may have filled the disk.
      return () => this.#start('try');
    };
    return {
      kill: () => kill(pickPids()),
      'kill all': () => kill(this.#operators.flatMap((operator) => operator.pids())),
      async freeze() {
        const pids = pickPids();
        signal(pids, 'SIGSTOP');
        return () => signal(pids, 'SIGCONT');
      },
    };
  }

  #networkFaults(stores: readonly StoreType[], auditMode: string): Record<string, Fault> {
    const faults = stores.flatMap((store, side) => {
      if (store === 'local') return [];
      // Plain FTP has no checksum, so only reading a copy back can show a flipped byte.
      const canDetectFlip = store !== 'ftp' || (side === 1 && auditMode === 'detailed');
      const kinds = ['cut', 'stall', 'truncate', canDetectFlip && 'flip', store === 's3' && 'throttle'];
      const proxy = this.#proxies[side]!;
      return (kinds.filter(Boolean) as NetworkFault[]).map((fault): [string, Fault] => [
        `${fault} the ${side === 0 ? 'source' : 'destination'}`,
        async () => {
          proxy.fault = fault;
          return () => {
            proxy.fault = undefined;
          };
        },
      ]);
    });
    return Object.fromEntries(faults);
  }

  /** Waits for the job to end, and records the violations that the checker finds. Returns true if the job succeeded. */
  async #waitAndCheck(tree: SourceTree, destination: TrialStore): Promise<boolean> {
    const operator = this.#operators[0]!;
    const { code, output, errors } = await operator.try('wait', JOB, '--timeout', String(HANG_TIMEOUT_SECONDS));
    if (code > 1) throw new Error(`the job hangs: ${output}${errors}${await operator.must('stat')}`);
    const report = (await operator.must('report', JOB)).trim();
    const contents = await destination.read();
    const linesOf = (...path: string[]): string[] =>
      fs.existsSync(join(...path))
        ? fs
            .readFileSync(join(...path), 'latin1')
            .split('\n')
            .slice(0, -1)
        : [];
    const list = join(report, 'total_list');
    const snapshot: Snapshot = {
      source: tree.histories,
      destination: new Map(
        [...contents].flatMap(([path, bytes]) => (path.endsWith('/') ? [] : [[path, versionOf(bytes)]])),
      ),
      missingDirectories: tree.emptyDirectories.filter((path) => !contents.has(path)),
      leftovers: [...(await destination.unfinishedUploads()), ...fs.readdirSync(join(this.#root, 'tmp'))],
      exitCode: code,
      stat: (JSON.parse(await operator.must('stat', JOB, '--json')) as { jobs: Snapshot['stat'][] }).jobs[0]!,
      summary: JSON.parse(fs.readFileSync(join(report, 'summary.json'), 'utf8')) as Snapshot['summary'],
      reportLines: fs.readdirSync(list).flatMap((name) => linesOf(list, name).slice(1)),
      logLines: linesOf(operator.home, 'workdir', 'logs', 'fileStatusForSls_v1.log'),
    };
    this.#result.snapshot = snapshot;
    this.#result.violations.push(...findViolations(snapshot));
    return code === 0;
  }

  async #start(method: 'try' | 'must'): Promise<void> {
    for (const [index, operator] of this.#operators.entries())
      await operator[method]('start', ...(index === 0 ? [] : ['worker']));
  }

  #createStore(type: StoreType, side: 0 | 1): Promise<TrialStore> {
    const name = side === 0 ? 'source' : 'destination';
    const location = { folder: join(this.#root, name), name: `${name}-${this.#seed}` };
    return createTrialStore(type, location, this.#lab.servers, this.#proxies[side]);
  }

  async #mount(name: string): Promise<string> {
    const path = join(this.#root, name);
    fs.mkdirSync(path);
    await execute('mount', ['-t', 'tmpfs', '-o', 'size=64m', 'tmpfs', path]);
    this.#mounts.push(path);
    return path;
  }
}

/** Fills the file system at `mount`, and returns a function that frees the space again. */
function fillDisk(mount: string): () => void {
  const path = join(mount, 'filler');
  try {
    fs.appendFileSync(path, Buffer.alloc(64 * 1024 ** 2));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOSPC') throw error;
  }
  return () => fs.rmSync(path, { force: true });
}
