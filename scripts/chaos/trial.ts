// One job, on a random tree between random stores, under random faults.

import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../lab/loopback.ts';
import { newDatabase, type PostgresAccess } from '../lab/postgres.ts';
import { execute } from '../lab/programs.ts';
import { complaintsAbout, versionOf, type Evidence } from './checker.ts';
import { Dice } from './dice.ts';
import { endOn, STORES, type End, type Servers, type Store } from './ends.ts';
import { Operator, PATIENCE_SECONDS, signal } from './operator.ts';
import { Saboteur, type Harm } from './saboteur.ts';
import { Tree } from './tree.ts';

const JOB = 'chaos';
const COPY_SECONDS = 8;
const PROCESSES = ['master', 'worker', 'worker', 'tracker', 'copier', 'scanner'].map((name) => `ferry-${name}`);

export interface Lab {
  readonly build: string;
  readonly directory: string;
  readonly servers: Servers;
  readonly postgres: PostgresAccess;
}

export interface Verdict {
  /** The stores, and each fault. */
  readonly story: string[];
  readonly complaints: string[];
  /** The last that was gathered. */
  evidence?: Evidence;
}

/** Each begins a fault, and resolves with what ends it. */
type Fault = () => Promise<(() => unknown) | void>;

export class Trial {
  readonly #seed: number;
  readonly #dice: Dice;
  readonly #lab: Lab;
  readonly #root: string;
  readonly #mounts: string[] = [];
  readonly #operators: Operator[] = [];
  readonly #saboteurs = [new Saboteur(), new Saboteur()] as const;
  readonly #verdict: Verdict = { story: [], complaints: [] };

  constructor(seed: number, lab: Lab) {
    this.#seed = seed;
    this.#dice = new Dice(String(seed));
    this.#lab = lab;
    this.#root = fs.mkdtempSync(join(lab.directory, `${seed}-`));
  }

  /** Keeps the logs of one that goes wrong. */
  async run(): Promise<Verdict> {
    const { complaints, story } = this.#verdict;
    try {
      await this.#play();
    } catch (error) {
      complaints.push(String(error));
    }
    for (const operator of this.#operators) signal(operator.pids(), 'SIGKILL');
    for (const saboteur of this.#saboteurs) saboteur.close();
    if (complaints.length > 0) {
      const kept = fs.mkdtempSync(join(tmpdir(), `ferry-chaos-seed-${this.#seed}-`));
      story.push(`see ${kept}`);
      await execute('cp', ['-a', join(this.#root, 'homes'), kept]).catch(() => {});
    }
    for (const mount of this.#mounts) await execute('umount', ['--lazy', mount]);
    fs.rmSync(this.#root, { recursive: true, force: true });
    return this.#verdict;
  }

  async #play(): Promise<void> {
    const [dice, { story }] = [this.#dice, this.#verdict];
    const stores = [dice.pick(STORES), dice.pick(STORES)] as const;
    const [auditMode, isShared] = [dice.pick(['simple', 'general', 'detailed']), dice.below(5) === 0];
    story.push(`${stores.join(' to ')}, ${auditMode}${isShared ? ', two workers' : ''}`);
    const [homes, pool] = [await this.#mount('homes'), await this.#mount('destination')];
    const [source, destination] = [await this.#endOn(stores[0], 0), await this.#endOn(stores[1], 1)];
    const tree = new Tree(dice, source);
    await tree.plant();

    const shared = isShared ? [`ledgerUrl=${newDatabase(this.#lab.postgres).url}`, `ledgerSecret=${homes}`] : [];
    fs.mkdirSync(join(this.#root, 'tmp'));
    for (const name of isShared ? ['first', 'second'] : ['first'])
      this.#operators.push(new Operator(this.#lab.build, join(homes, name), join(this.#root, 'tmp'), shared));
    const operator = this.#operators[0]!;
    // Between folders, small files take a shorter way when no bandwidth limit is in force.
    const isByFiles = stores.every((store) => store === 'local') && this.#seed % 2 === 1;
    const [limit, total] = isByFiles ? ['maxFilesPerSecond', tree.originals.size] : ['maxBandwidth', tree.sizeBytes];
    story.push(limit);
    const keys = [
      ...[`jobName=${JOB}`, `auditMode=${auditMode}`, `${limit}=${Math.ceil(total / COPY_SECONDS)}`],
      ...[`taskObjectCountLimit=${dice.pick([3, 20, 2000])}`, `overwriteMode=${dice.pick(['always', 'never'])}`],
      ...['multipartUploadThreshold=5m', 'multipartUploadPartSize=5m'],
      ...Object.entries({ src: source, dest: destination }).flatMap(([side, end]) =>
        Object.entries(end.keys).map(([key, value]) => `${side}${key}=${value}`),
      ),
    ];
    fs.writeFileSync(join(this.#root, 'job.cfg'), keys.join('\n'));
    await this.#start('must');
    await operator.must('submit', join(this.#root, 'job.cfg'));
    // Most faults should strike the copy, and some its beginning.
    const masterLog = join(operator.home, 'workdir', 'logs', 'master.log');
    if (dice.below(4) > 0) await until('the scan', () => fs.readFileSync(masterLog, 'utf8').includes('is scanned'));

    await this.#strike({
      ...this.#processFaults(),
      ...this.#networkFaults(stores, auditMode),
      ...Object.fromEntries((['change', 'shrink', 'vanish'] as const).map((how) => [how, () => tree.disturb(how)])),
      'fill the working directory': async () => fill(homes),
      ...(stores[1] !== 's3' && { 'fill the destination': async () => fill(pool) }),
    });
    await this.#start('must');
    await operator.try('update', JOB, '--set', `${limit}=off`);
    // With the faults over, a retry must mend whatever failed.
    if (!(await this.#judge(tree, destination))) {
      story.push('retry');
      await operator.must('retry', JOB);
      if (!(await this.#judge(tree, destination)))
        throw new Error(`it failed again after a retry: ${await operator.must('errors', JOB)}`);
    }
    for (const each of this.#operators) await each.must('stop');
    await until('all processes to end', () => this.#operators.every((each) => each.pids().length === 0));
  }

  /** They overlap. */
  async #strike(faults: Record<string, Fault>): Promise<void> {
    const [dice, endings] = [this.#dice, [] as Promise<unknown>[]];
    const blows = (): number => this.#saboteurs[0].blows + this.#saboteurs[1].blows;
    for (let count = 4 + dice.below(5); count > 0; count -= 1) {
      await sleep(dice.below(900));
      const [name, fault] = dice.pick(Object.entries(faults));
      this.#verdict.story.push(name);
      endings.push(sleep(100 + dice.below(2500)).then((await fault()) ?? undefined));
    }
    await Promise.all(endings);
    this.#verdict.story.push(`${blows()} blows on the network`);
  }

  #processFaults(): Record<string, Fault> {
    const victims = (): number[] => this.#dice.pick(this.#operators).pids(this.#dice.pick(PROCESSES));
    const kill = async (pids: number[]): ReturnType<Fault> => {
      signal(pids, 'SIGKILL');
      // The disk may be full just then.
      return () => this.#start('try');
    };
    return {
      kill: () => kill(victims()),
      'kill all': () => kill(this.#operators.flatMap((operator) => operator.pids())),
      async freeze() {
        const pids = victims();
        signal(pids, 'SIGSTOP');
        return () => signal(pids, 'SIGCONT');
      },
    };
  }

  #networkFaults(stores: readonly Store[], auditMode: string): Record<string, Fault> {
    const faults = stores.flatMap((store, side) => {
      if (store === 'local') return [];
      // Plain FTP has no checksum, so only reading a copy back can show a flipped byte.
      const isGuarded = store !== 'ftp' || (side === 1 && auditMode === 'detailed');
      const harms = ['cut', 'stall', 'truncate', isGuarded && 'flip', store === 's3' && 'storm'];
      const saboteur = this.#saboteurs[side]!;
      return (harms.filter(Boolean) as Harm[]).map((harm): [string, Fault] => [
        `${harm} the ${side === 0 ? 'source' : 'destination'}`,
        async () => {
          saboteur.harm = harm;
          return () => (saboteur.harm = undefined);
        },
      ]);
    });
    return Object.fromEntries(faults);
  }

  /** Waits for the job's end, and has the checker look. True if the job succeeded. */
  async #judge(tree: Tree, destination: End): Promise<boolean> {
    const operator = this.#operators[0]!;
    const { code, output, errors } = await operator.try('wait', JOB, '--timeout', String(PATIENCE_SECONDS));
    if (code > 1) throw new Error(`the job hangs: ${output}${errors}${await operator.must('stat')}`);
    const [report, held] = [(await operator.must('report', JOB)).trim(), await destination.read()];
    const linesOf = (...path: string[]): string[] =>
      fs.existsSync(join(...path))
        ? fs
            .readFileSync(join(...path), 'latin1')
            .split('\n')
            .slice(0, -1)
        : [];
    const list = join(report, 'total_list');
    const evidence: Evidence = {
      source: tree.originals,
      destination: new Map(
        [...held].flatMap(([path, bytes]) => (path.endsWith('/') ? [] : [[path, versionOf(bytes)]])),
      ),
      missingDirectories: tree.emptyDirectories.filter((path) => !held.has(path)),
      leftovers: [...(await destination.uploads()), ...fs.readdirSync(join(this.#root, 'tmp'))],
      exitCode: code,
      stat: (JSON.parse(await operator.must('stat', JOB, '--json')) as { jobs: Evidence['stat'][] }).jobs[0]!,
      summary: JSON.parse(fs.readFileSync(join(report, 'summary.json'), 'utf8')) as Evidence['summary'],
      reportLines: fs.readdirSync(list).flatMap((name) => linesOf(list, name).slice(1)),
      logLines: linesOf(operator.home, 'workdir', 'logs', 'fileStatusForSls_v1.log'),
    };
    this.#verdict.evidence = evidence;
    this.#verdict.complaints.push(...complaintsAbout(evidence));
    return code === 0;
  }

  async #start(manner: 'try' | 'must'): Promise<void> {
    for (const [at, operator] of this.#operators.entries())
      await operator[manner]('start', ...(at === 0 ? [] : ['worker']));
  }

  #endOn(store: Store, side: 0 | 1): Promise<End> {
    const name = side === 0 ? 'source' : 'destination';
    const place = { folder: join(this.#root, name), name: `${name}-${this.#seed}` };
    return endOn(store, place, this.#lab.servers, this.#saboteurs[side]);
  }

  async #mount(name: string): Promise<string> {
    const path = join(this.#root, name);
    fs.mkdirSync(path);
    await execute('mount', ['-t', 'tmpfs', '-o', 'size=64m', 'tmpfs', path]);
    this.#mounts.push(path);
    return path;
  }
}

/** Returns what makes room again. */
function fill(mount: string): () => void {
  const path = join(mount, 'ballast');
  try {
    fs.appendFileSync(path, Buffer.alloc(64 * 1024 ** 2));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOSPC') throw error;
  }
  return () => fs.rmSync(path, { force: true });
}
