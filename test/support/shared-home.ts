// Starting three daemons takes longer than the jobs of most tests. So the tests of one file can use the same home, one
// after another, while its daemons keep running.

import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, inject, onTestFinished } from 'vitest';
import { newDatabase } from '../../scripts/lab/postgres.ts';
import { loadValidContext } from '../../src/app/context.ts';
import { waitForTasksReleased } from '../../src/app/jobs/stop-transfers.ts';
import { openStatus } from '../../src/app/status/stat.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import { ROLES } from '../../src/model/member.ts';
import { statusJson } from '../../src/output/status/status-json.ts';
import { CopySite } from './copy-site.ts';
import { killDaemons, livingDaemons, runConsole } from './processes.ts';
import { LEDGER_SECRET, Site, writeSystemFile } from './site.ts';

/**
 * Creates the shared home of a test file, which must call this only once. A test may use the home if it neither stops a
 * daemon, nor changes `sys.properties` or the daemons' environment.
 */
export function sharedHome() {
  const home = new SharedHome();
  beforeAll(() => home.start());
  afterAll(() => home.stop());
  return home;
}

class SharedHome {
  directory;
  database;
  ledger;
  /** The context that the use cases in `src/app/` take as their first argument. */
  #context;
  #daemons;
  #site;

  site(files) {
    return this.#lendTo(new Site(files, { sharedHome: this }));
  }

  copySite(source, destination, keys) {
    return this.#lendTo(new CopySite(source, destination, keys, { sharedHome: this }));
  }

  /** Returns what `stat JOB --json` would print, without the cost of a process. */
  async status(job) {
    const readStatus = await openStatus(this.#context, { jobs: [job], includesPools: false });
    return JSON.parse(JSON.stringify(statusJson(await readStatus())));
  }

  async start() {
    this.directory = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'ferry-test-')));
    const postgres = inject('postgres');
    this.database = postgres && newDatabase(postgres);
    writeSystemFile(this.directory, this.database, LEDGER_SECRET);
    expect(await runConsole(['start'], { home: this.directory })).toMatchObject({ code: 0 });
    const context = await loadValidContext({ homeDirectory: this.directory, environment: {}, warn: expect.fail });
    this.ledger = await Ledger.open(context.home.ledgerLocation);
    this.#context = { ...context, ledger: this.ledger };
    this.#daemons = livingDaemons(this.#workdir, ROLES);
  }

  async stop() {
    await killDaemons(this.#workdir, ROLES);
    await this.ledger?.close();
    fs.rmSync(this.directory, { recursive: true, maxRetries: 5 });
  }

  get #workdir() {
    return join(this.directory, 'workdir');
  }

  #lendTo(site) {
    expect(this.#site, 'a test can have only one site in the shared home').toBeUndefined();
    this.#site = site;
    onTestFinished(async ({ task }) => {
      let isReusable = false;
      try {
        // A test that has failed may have left anything behind, so the next test gets a new home.
        if (task.result.state === 'fail') return;
        await this.#forgetJobs();
        isReusable = true;
      } finally {
        this.#site = undefined;
        if (!isReusable) await this.stop().then(() => this.start());
      }
    });
    return site;
  }

  /** Does what `clean --all` does to the ledger. It writes no reports, and leaves the stores to their own clean-up. */
  async #forgetJobs() {
    expect(livingDaemons(this.#workdir, ROLES), 'a shared daemon has ended').toEqual(this.#daemons);
    expect(this.#site.environment, "the shared daemons do not see a site's environment").toEqual({});
    for (const { id, job } of await this.ledger.runs.latest()) {
      await this.ledger.jobs.beginDeleting(job.id);
      this.ledger.wakeup.notify('master', 'worker');
      expect(await waitForTasksReleased(this.ledger, id)).toBe(true);
      await this.ledger.jobs.forget(job.id);
    }
    for (const folder of ['reports', 'master/jobs'])
      fs.rmSync(join(this.#workdir, folder), { recursive: true, force: true });
  }
}
