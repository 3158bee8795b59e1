import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, inject, onTestFinished } from 'vitest';
import { until } from '../../scripts/lab/loopback.ts';
import { newDatabase, psql } from '../../scripts/lab/postgres.ts';
import { PLAIN_NODE } from '../../scripts/lab/programs.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import { Processes } from '../../src/ledger/sqlite/processes.ts';
import { isAlive } from '../../src/system/process-identity.ts';
import { properties } from './settings.ts';
import { filesIn, plant, scratch, snapshot } from './trees.ts';

export { until };

/** Root may read any file, so it gives that power up: permissions then work as they do for anyone else. */
const UNPRIVILEGED = process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override,-dac_read_search'] : [];

/** A home, a source and a destination, used as an operator would. All is stopped and removed after the test. */
export class Site {
  root = scratch();
  home = join(this.root, 'home');
  source = join(this.root, 'source');
  destination = join(this.root, 'destination');
  workdir = join(this.home, 'workdir');
  ledgerDirectory = this.workdir;
  environment = {};
  ledgerSecret = 'the secret of the ledger';
  /** Put before each call of the console. */
  launcher = UNPRIVILEGED;
  #consoles = [];
  #ledger;

  /** With `postgres`, its ledger is a new database there, unless it is given one. */
  constructor(files = {}, postgres = inject('postgres'), database = postgres && newDatabase(postgres)) {
    Object.assign(this, { postgres, database });
    fs.mkdirSync(join(this.home, 'conf'), { recursive: true });
    plant(this.source, files);
    if (database) this.system({});
    onTestFinished(async () => {
      for (const child of this.#consoles) child.kill('SIGKILL');
      await this.kill('master', 'worker', 'tracker');
      await this.#ledger?.then((ledger) => ledger.close());
    });
  }

  /** Writes a job file, and returns its path. An array gives its key once for each value. */
  job(keys = {}) {
    const all = { jobName: 'job', srcType: 'local', srcPrefix: this.source, destPrefix: this.destination, ...keys };
    const path = join(this.home, 'conf', `${all.jobName}.cfg`);
    fs.writeFileSync(path, properties(all));
    return path;
  }

  system(keys) {
    fs.writeFileSync(
      join(this.home, 'conf', 'sys.properties'),
      properties({ ...(this.database && { ledgerUrl: this.database.url, ledgerSecret: this.ledgerSecret }), ...keys }),
    );
  }

  /** Limits the whole machine at all hours. 0 holds transfers. */
  limit(bytesPerSecond) {
    this.system({ jobNetFlowLimiter: `worker-level-netflow-policy,000000:235959:${bytesPerSecond}` });
  }

  /** Resolves with the exit code and output. The promise also has the `child`, and what it has `said` so far. */
  ferry(...words) {
    const [program, ...before] = [...this.launcher, process.execPath, join(inject('build'), 'console.js')];
    const env = { ...process.env, ...PLAIN_NODE, FERRY_HOME: this.home, ...this.environment };
    const child = spawn(program, [...before, ...words], { cwd: this.root, env, stdio: ['ignore', 'pipe', 'pipe'] });
    this.#consoles.push(child);
    const output = { out: '', err: '' };
    child.stdout.setEncoding('utf8').on('data', (text) => (output.out += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (output.err += text));
    const ended = new Promise((resolve) => child.on('close', (code) => resolve({ code, ...output })));
    return Object.assign(ended, { child, said: () => output.out });
  }

  /** A command that must exit with 0. Resolves with what it printed. */
  async must(...words) {
    const { code, out, err } = await this.ferry(...words);
    expect(code, `ferry ${words.join(' ')}\n${out}${err}`).toBe(0);
    return out;
  }

  /** Has the job make one more run, and resolves with its status once that has succeeded. */
  async nextRun(command = 'trigger') {
    await this.must(command, 'job');
    await this.must('wait', 'job');
    return this.stat();
  }

  /** Starts the daemons and a job, and resolves with what `wait` says of its first run. */
  async firstRun(keys) {
    await this.must('start');
    await this.must('submit', this.job(keys));
    return this.ferry('wait', 'job');
  }

  untilInterrupted(cause) {
    return this.untilRun((run) => cause.test(run.copyOutage ?? run.scanOutage ?? ''));
  }

  async summary(...options) {
    const folder = (await this.must('report', 'job', ...options)).trim();
    return JSON.parse(fs.readFileSync(join(folder, 'summary.json'), 'utf8'));
  }

  async status() {
    return JSON.parse(await this.must('stat', '--json'));
  }

  async stat(name = 'job') {
    return JSON.parse(await this.must('stat', name, '--json')).jobs[0];
  }

  ledger() {
    fs.mkdirSync(this.ledgerDirectory, { recursive: true });
    return (this.#ledger ??= Ledger.open({
      directory: this.ledgerDirectory,
      url: this.database?.localUrl,
      secret: this.ledgerSecret,
    }));
  }

  /** On a shared ledger. */
  sql(statements) {
    return psql(this.postgres, this.database.name, `set search_path = ferry; ${statements}`);
  }

  async daemons(...roles) {
    fs.mkdirSync(this.ledgerDirectory, { recursive: true });
    const processes = Processes.open(this.ledgerDirectory);
    const living = processes.living().filter(({ role }) => roles.includes(role));
    processes.close();
    return living;
  }

  /** Watches the ledger itself, which is quicker than asking `stat` again and again. */
  untilRun(isThere, name = 'job') {
    return until(`job ${name} to reach ${isThere}`, async () => {
      const [run] = await (await this.ledger()).runs.latest(name);
      return run !== undefined && isThere(run) && run;
    });
  }

  async kill(...roles) {
    const daemons = await this.daemons(...roles);
    for (const { pid } of daemons) process.kill(pid, 'SIGKILL');
    await until('the daemons to die', () => !daemons.some(isAlive));
  }

  log(name) {
    const path = join(this.workdir, 'logs', name);
    return fs.existsSync(path) ? fs.readFileSync(path, 'utf8').split('\n').slice(0, -1) : [];
  }

  /** A comma-separated log. Each row is indexed from 1, as `cut -f` is. */
  rows(name = 'fileStatusForSls_v1.log') {
    return this.log(name).map((line) => [line, ...line.split(',')]);
  }

  /** The copy is identical, the counts are exact, each file has one log line, and nothing else is left. */
  async expectPerfectCopy({ name = 'job', prefix = this.source, times = true } = {}) {
    expect(snapshot(this.destination, { times })).toEqual(snapshot(this.source, { times }));
    const files = filesIn(this.source);
    const rows = this.rows().filter((row) => row[6] === name);
    const logged = rows.map((row) => `${row[12]} ${unescape(Buffer.from(row[4]).toString('latin1'))}`);
    expect(logged.sort()).toEqual(files.map((path) => `succeed ${prefix}/${path}`).sort());
    const bytes = rows.reduce((sum, row) => sum + Number(row[16]), 0);
    expect(await this.stat(name)).toMatchObject({
      state: 'succeed',
      files: { total: files.length, transferred: files.length, skipped: 0, failed: 0 },
      bytes: { total: bytes, transferred: bytes, partial: 0 },
      tasks: { pending: 0, dispatched: 0, failed: 0 },
    });
  }
}
