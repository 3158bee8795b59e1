import fs from 'node:fs';
import { join } from 'node:path';
import { expect, inject, onTestFinished } from 'vitest';
import { until } from '../../scripts/lab/loopback.ts';
import { newDatabase, psql } from '../../scripts/lab/postgres.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import { killDaemons, livingDaemons, runConsole, UNPRIVILEGED } from './processes.ts';
import { properties } from './settings.ts';
import { filesIn, scratchDirectory, snapshot, writeTree } from './trees.ts';

export { until };

export const LEDGER_SECRET = 'the secret of the ledger';

export function writeSystemFile(home, database, ledgerSecret, keys = {}) {
  fs.mkdirSync(join(home, 'conf'), { recursive: true });
  const ledgerKeys = database ? { ledgerUrl: database.url, ledgerSecret } : {};
  fs.writeFileSync(join(home, 'conf', 'sys.properties'), properties({ ...ledgerKeys, ...keys }));
}

/** A home, a source and a destination, used as an operator would. All is stopped and removed after the test. */
export class Site {
  root = scratchDirectory();
  source = join(this.root, 'source');
  destination = join(this.root, 'destination');
  environment = {};
  ledgerSecret = LEDGER_SECRET;
  /** Put before each call of the console. */
  launcher = UNPRIVILEGED;
  #consoles = [];
  #sharedHome;
  #ledger;

  /**
   * With `postgres`, the ledger is a new database there, unless `database` names one. Only `shared-home.ts` passes
   * `sharedHome`.
   */
  constructor(files = {}, { postgres = inject('postgres'), database, sharedHome } = {}) {
    this.#sharedHome = sharedHome;
    this.home = sharedHome?.directory ?? join(this.root, 'home');
    this.workdir = join(this.home, 'workdir');
    this.ledgerDirectory = this.workdir;
    this.postgres = postgres;
    this.database = database ?? sharedHome?.database ?? (postgres ? newDatabase(postgres) : undefined);
    writeTree(this.source, files);
    if (sharedHome === undefined) {
      fs.mkdirSync(join(this.home, 'conf'), { recursive: true });
      if (this.database) this.setSystemKeys({});
    }
    onTestFinished(async () => {
      for (const child of this.#consoles) child.kill('SIGKILL');
      if (sharedHome === undefined) await this.kill('master', 'worker', 'tracker');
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

  setSystemKeys(keys) {
    expect(this.#sharedHome, 'a test that changes sys.properties needs a home of its own').toBeUndefined();
    writeSystemFile(this.home, this.database, this.ledgerSecret, keys);
  }

  /** Limits the whole machine at all hours. 0 holds transfers. */
  limitBandwidth(bytesPerSecond) {
    this.setSystemKeys({ jobNetFlowLimiter: `worker-level-netflow-policy,000000:235959:${bytesPerSecond}` });
  }

  /** Runs the console. See `runConsole` for the result. */
  ferry(...args) {
    const { home, root, launcher, environment } = this;
    const running = runConsole(args, { home, cwd: root, launcher, environment });
    this.#consoles.push(running.child);
    return running;
  }

  /** A command that must exit with 0. Resolves with what it printed. */
  async must(...args) {
    const { code, out, err } = await this.ferry(...args);
    expect(code, `ferry ${args.join(' ')}\n${out}${err}`).toBe(0);
    return out;
  }

  /** Has the job make one more run, and resolves with its status once that has succeeded. */
  async nextRun(command = 'trigger') {
    await this.must(command, 'job');
    await this.must('wait', 'job');
    return this.stat();
  }

  /** Runs a job with daemons that stay up afterwards, and resolves with what the console says of its first run. */
  async firstRun(keys) {
    if (this.#sharedHome === undefined) await this.must('start');
    return this.ferry('run', this.job(keys));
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
    const status = (await this.#sharedHome?.status(name)) ?? JSON.parse(await this.must('stat', name, '--json'));
    return status.jobs[0];
  }

  async ledger() {
    if (this.#sharedHome !== undefined) return this.#sharedHome.ledger;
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
    return livingDaemons(this.ledgerDirectory, roles);
  }

  /** Watches the ledger itself, which is quicker than asking `stat` again and again. */
  untilRun(condition, name = 'job') {
    return until(`job ${name} to reach ${condition}`, async () => {
      const [run] = await (await this.ledger()).runs.latest(name);
      return run !== undefined && condition(run) && run;
    });
  }

  kill(...roles) {
    return killDaemons(this.ledgerDirectory, roles);
  }

  /** Returns the lines of a log. In a shared home, it leaves out those of earlier tests. */
  log(name) {
    const path = join(this.workdir, 'logs', name);
    const firstLine = this.#sharedHome?.earlierLineCount(name) ?? 0;
    return fs.existsSync(path) ? fs.readFileSync(path, 'utf8').split('\n').slice(firstLine, -1) : [];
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
