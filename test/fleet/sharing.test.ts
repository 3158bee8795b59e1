import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { decodeEntries } from '../../src/ledger/codecs/batches.ts';
import { CopySite } from '../support/copy-site.ts';
import { addMachine, codeLoadedIn, untilCopying } from '../support/fleet.ts';
import { MockOss } from '../support/mock-oss.ts';
import { stopAfterTest } from '../support/server-lifetime.ts';
import { Site, until } from '../support/site.ts';
import { folderWith, ossStore } from '../support/test-stores.ts';
import { KIB, manyFiles, MIB } from '../support/trees.ts';

const workersIn = (site) => new Set(site.rows().map((row) => row[2]));

test("a job's limits hold for all workers together, and the master's file for each of them", async () => {
  const site = new Site(manyFiles(400, 16 * KIB));
  site.limitBandwidth(0);
  await site.must('start');
  // The other machines have no limit in their own `sys.properties`, so only the master's limit can stop their workers.
  const others = await Promise.all([addMachine(site, ['worker']), addMachine(site, ['worker'])]);
  await site.must('submit', site.job({ taskObjectCountLimit: 20, maxBandwidth: '512k' }));
  await site.untilRun((run) => run.scanFinished);
  expect(await site.stat()).toMatchObject({ files: { transferred: 0 }, limitBytesPerSecond: 0 });

  /** Asserts only an upper bound on the rate, so a slow machine cannot fail the test. */
  const expectAtMost = async (filesPerSecond, change) => {
    const sinceMs = performance.now();
    await change();
    const before = (await site.untilRun(() => true)).files.transferred;
    const { files } = await site.untilRun((run) => run.files.transferred >= before + 90);
    expect((files.transferred - before) / ((performance.now() - sinceMs) / 1000)).toBeLessThan(1.1 * filesPerSecond);
  };
  await expectAtMost(32, () => site.setSystemKeys({}));
  await site.must('pause', 'job');
  await site.must('update', 'job', '--set', 'maxBandwidth=off', '--set', 'maxFilesPerSecond=25');
  await expectAtMost(25, () => site.must('resume', 'job'));

  // Stop the transfers, because on a slow machine the job could otherwise end before the update.
  site.limitBandwidth(0);
  await others[0].must('stop');
  await site.must('update', 'job', '--set', 'maxFilesPerSecond=off');
  site.setSystemKeys({});
  await site.must('wait', 'job');
  await site.expectPerfectCopy();
  expect(workersIn(site).size).toBe(3);
});

test('a worker that joins late gets some of the last tasks, within maxConcurrentTasks', async () => {
  const site = new Site({ a: 30 * MIB, b: 30 * MIB, c: 30 * MIB });
  site.setSystemKeys({ maxConcurrentTasks: 2, 'workerMaxThroughput(KB/s)': 2000 });
  await site.must('start');
  await site.must('submit', site.job({ taskObjectCountLimit: 1 }));
  await untilCopying(site);
  await untilCopying(await addMachine(site, ['worker']));
  expect((await site.stat()).tasks.running).toBeLessThanOrEqual(2);
  site.setSystemKeys({ maxConcurrentTasks: 2 });
  await site.must('wait', 'job');
  await site.expectPerfectCopy();
});

test("a worker that joins late gets one of a folder's two files", async () => {
  const site = new Site({ 'folder/a': 30 * MIB, 'folder/b': 30 * MIB });
  site.setSystemKeys({ 'workerMaxThroughput(KB/s)': 500 });
  await site.must('start');
  await site.must('submit', site.job({ taskObjectCountLimit: 1 }));
  await untilCopying(site);
  await untilCopying(await addMachine(site, ['worker']));
  site.setSystemKeys({});
  await site.must('wait', 'job');
  await site.expectPerfectCopy();
  expect(workersIn(site).size).toBe(2);
});

test('a worker that has another folder under the same path says so, and takes no task', async () => {
  const site = new Site(manyFiles(200, 4 * KIB));
  site.limitBandwidth(0);
  await site.must('start');
  fs.mkdirSync(site.destination);
  // This folder is on the same disk as the destination, so only the folder's identity shows that they differ.
  const own = join(site.root, 'own');
  fs.mkdirSync(own);
  const script = `hostname other && mount --bind ${own} ${site.destination} && exec "$@"`;
  const wronglyMounted = await addMachine(site, ['worker'], {
    launcher: ['unshare', '--uts', '--mount', 'sh', '-c', script, 'sh'],
  });
  await site.must('submit', site.job({ taskObjectCountLimit: 10 }));
  const { warnings, phase } = await until('the warning', () =>
    site.stat().then((job) => job.warnings.length > 0 && job),
  );
  expect(warnings).toEqual([
    expect.stringMatching(/the worker other:\d+ copies none of it: the destination .* is not the folder that/),
  ]);
  expect([phase, wronglyMounted.log('worker.log').join()]).toEqual([
    'migrating',
    expect.stringContaining('mount the same share'),
  ]);

  await site.must('stop', 'worker');
  expect((await site.untilRun((run) => run.copyOutage)).copyOutage).toContain('is not the folder');
  site.setSystemKeys({});
  await site.must('start');
  await site.must('wait', 'job');
  await site.expectPerfectCopy();
  expect([workersIn(site).size, fs.readdirSync(own), site.sql('select max(epoch) from tasks')]).toEqual([1, [], '1']);
});

test('credentials are encrypted in the ledger, and a machine without the secret can do everything except use them', async () => {
  const oss = await stopAfterTest(Object.assign(new MockOss(), { token: 'session-token' }).start());
  const site = new CopySite(folderWith({ file: 1 }), ossStore(oss));
  const withoutSecret = await addMachine(site, [], { keys: { ledgerSecret: '' } });
  expect(await withoutSecret.ferry('submit', site.jobFile)).toMatchObject({
    code: 2,
    err: expect.stringContaining('ledgerSecret'),
  });

  withoutSecret.setSystemKeys({ ledgerSecret: 'some other secret, quite as long' });
  for (const [where, role] of [
    [site, 'master'],
    [site, 'tracker'],
    [withoutSecret, 'worker'],
  ])
    await where.must('start', role);
  await site.must('submit', site.jobFile);
  expect((await site.untilRun((run) => run.copyOutage)).copyOutage).toContain('ledgerSecret cannot decrypt');
  await withoutSecret.must('update', 'job', '--priority', 'HIGH');
  await site.expectSuccess();

  const { directory, port, password } = site.postgres;
  const dump = execFileSync('pg_dump', ['-h', directory, '-p', port, '-U', 'ferry', site.database.name], {
    encoding: 'utf8',
  });
  expect(dump).toContain('ferry-sealed');
  const logs = [site, withoutSecret].flatMap((each) =>
    ['master', 'worker', 'tracker'].map((role) => each.log(`${role}.log`)),
  );
  for (const secret of [oss.secret, oss.token, 'secret of the ledger', password])
    expect(dump + logs).not.toContain(secret);
});

test('a ledger that is unreachable is named without its password, and stop still works', async () => {
  const site = new Site();
  await site.must('start');
  site.setSystemKeys({ ledgerUrl: site.database.url.replace(/:\d+\//, ':1/') });
  const { code, err } = await site.ferry('stat');
  expect([code, err]).toEqual([
    1,
    expect.stringMatching(/^Error: the ledger at 127.0.0.1:1\/\w+ does not answer: .*REFUSED.*\n$/),
  ]);
  expect(await site.must('stop')).toContain('worker stopped');
  site.setSystemKeys({ ledgerUrl: 'mysql://me:hush@db/ferry' });
  expect(await site.ferry('stat')).toMatchObject({
    code: 2,
    err: expect.stringMatching(/^(?!.*hush).*must be postgres:/),
  });
});

test('only a shared ledger loads its libraries, and several hosts need one', async () => {
  for (const site of [new Site({ file: 1 }), new Site({ file: 1 }, { postgres: null })]) {
    site.environment = { NODE_V8_COVERAGE: join(site.root, 'loaded') };
    await site.must('run', site.job());
    const loaded = codeLoadedIn(join(site.root, 'loaded'));
    // A bundle keeps the paths of CommonJS modules only, so BullMQ is known by one of its classes.
    const found = { pg: loaded.includes('node_modules/pg/'), bullmq: loaded.includes('WaitingChildrenError') };
    expect(found).toEqual({ pg: Boolean(site.database), bullmq: Boolean(site.database) });
    if (site.database) continue;
    fs.writeFileSync(join(site.home, 'conf', 'workers'), 'one.example\ntwo.example\n');
    expect(await site.ferry('deploy')).toMatchObject({
      code: 2,
      err: expect.stringContaining('set ledgerUrl=postgres://'),
    });
  }
});

test("a list's signed URLs are encrypted in the ledger, and refused without ledgerSecret", async () => {
  const server = createServer(({ url }, reply) => reply.writeHead(url.endsWith('hush') ? 200 : 403).end('content'));
  await stopAfterTest(once(server.listen(0, '127.0.0.1'), 'listening').then(() => server));
  const site = new Site();
  const httpListFilePath = join(site.root, 'list');
  fs.writeFileSync(httpListFilePath, `http://127.0.0.1:${server.address().port}/file?signature=hush\tfile\n`);
  const keys = { srcType: 'http', srcPrefix: undefined, httpListFilePath };
  await site.must('run', site.job(keys));
  expect(fs.readFileSync(join(site.destination, 'file'), 'utf8')).toBe('content');
  const ledger = await site.ledger();
  const [{ id, profiles }] = await ledger.runs.latest('job');
  const entries = decodeEntries((await ledger.outcomes.tasksOf(id).next()).value.entries);
  expect(entries).toMatchObject([{ path: 'file', locator: expect.not.stringContaining('hush') }]);
  expect(site.sql('select anchors from runs')).not.toContain(profiles.source.secretKey);

  site.setSystemKeys({ ledgerSecret: '' });
  const refused = await site.ferry('run', site.job({ ...keys, jobName: 'open' }));
  expect(refused).toMatchObject({ code: 1, err: expect.stringContaining('set the same ledgerSecret') });
});
