import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { freePorts } from '../../scripts/lab/loopback.ts';
import { sharedHome } from '../support/shared-home.ts';
import { Site, until } from '../support/site.ts';
import { filesIn, KIB, manyFiles, snapshot, temporariesIn, writeTree } from '../support/trees.ts';

const home = sharedHome();

const failedTasks = (site) => join(site.workdir, 'master/jobs/job/failed_tasks');
const inodes = (root) => filesIn(root).map((path) => `${path} ${fs.statSync(join(root, path)).ino}`);

test('an unreadable file fails the job with its cause, and retry copies that file alone', async () => {
  const site = home.site({ ...manyFiles(50, KIB), 'd0/secret, too': 5 });
  const secret = join(site.source, 'd0/secret, too');
  fs.chmodSync(secret, 0);
  await site.must('submit', site.job());

  const { code, out, err } = await site.ferry('wait', 'job');
  expect(code).toBe(1);
  expect(err).toBe(`Error: 1 of 51 files failed; the first: cannot read ${secret}: permission denied (EACCES)\n`);
  expect(out).toContain('retry job');
  const failed = site.rows().filter((row) => row[12] === 'failed');
  expect(failed.map((row) => decodeURIComponent(row[4]))).toEqual([secret]);
  expect(failed[0][13]).toContain('permission denied');
  const readTaskFile = (name) => fs.readFileSync(join(failedTasks(site), failed[0][8], name), 'utf8');
  expect(readTaskFile('error.list')).toBe('d0/secret, too\n');
  expect(readTaskFile('audit.log')).toContain('permission denied');
  expect(site.log('job_status.log').at(-1)).toMatch(/Cause:1 of 51 files failed$/);

  await site.must('retry', 'job');
  expect((await site.ferry('wait', 'job')).code).toBe(1);

  const before = inodes(site.destination);
  fs.chmodSync(secret, 0o644);
  await site.must('retry');
  await site.must('wait', 'job');
  expect(snapshot(site.destination)).toEqual(snapshot(site.source));
  expect(inodes(site.destination)).toEqual(expect.arrayContaining(before));
  expect(
    site
      .rows()
      .slice(51)
      .map((row) => row[12]),
  ).toEqual(['failed', 'succeed']);
  expect(await site.stat()).toMatchObject({ run: 1, files: { total: 51, transferred: 51, failed: 0 } });
  expect(fs.readdirSync(failedTasks(site))).toEqual([]);
});

test('a directory that cannot be listed is a failure, and retry lists it', async () => {
  const site = home.site({ 'open/a': 1, 'closed/b': 1, 'closed/deeper/c': 1 });
  fs.chmodSync(join(site.source, 'closed'), 0);
  await site.must('submit', site.job());
  const { code, err } = await site.ferry('wait', 'job');
  fs.chmodSync(join(site.source, 'closed'), 0o755);
  expect([code, err]).toEqual([1, expect.stringContaining(`cannot list ${site.source}/closed: permission denied`)]);

  await site.must('retry', 'job');
  await site.must('wait', 'job');
  expect(snapshot(site.destination)).toEqual(snapshot(site.source));
  expect((await site.stat()).files).toMatchObject({ total: 3, transferred: 3, failed: 0 });
});

test('a new run that succeeds leaves no error.list of the run before', async () => {
  const site = home.site({ taken: 1 });
  writeTree(site.destination, { 'taken/inside': 1 });
  expect((await site.ferry('run', site.job())).err).toContain('a directory there has the same name');
  expect(temporariesIn(site.destination)).toEqual([]);
  expect(filesIn(failedTasks(site))).toHaveLength(2);

  fs.rmSync(join(site.destination, 'taken'), { recursive: true });
  await site.must('run', site.job());
  expect(await site.stat()).toMatchObject({ run: 2, state: 'succeed' });
  expect(filesIn(failedTasks(site))).toEqual([]);
});

test('a wrong srcPrefix gives one message, makes nothing, and can be retried', async () => {
  const site = new Site();
  const missing = join(site.root, 'missing');
  const { code, err } = await site.ferry('run', site.job({ srcPrefix: missing }));
  expect(code).toBe(1);
  expect(err).toBe(
    `Error: job job failed: cannot read the source folder ${missing}/: no such file or directory (ENOENT); the nearest folder that exists is ${site.root}\n`,
  );
  expect(fs.existsSync(site.destination)).toBe(false);

  writeTree(missing, { file: 1 });
  await site.must('retry', 'job');
  await site.must('start');
  await site.must('wait', 'job');
  expect(filesIn(site.destination)).toEqual(['file']);
});

test('a wrong port gives one message', async () => {
  const site = home.site();
  const [port] = await freePorts(1);
  const { code, err } = await site.ferry('run', site.job({ srcType: 'hdfs', srcDomain: `hdfs://127.0.0.1:${port}` }));
  expect(code).toBe(1);
  expect(err).toMatch(new RegExp(`^Error: .*127.0.0.1:${port}: connection refused; srcDomain takes .*\n$`));
});

test('a mistyped key gives one message, and submits nothing', async () => {
  const site = new Site();
  const file = site.job({ destPrefix: undefined, destPrefx: site.destination });
  expect(await site.ferry('submit', file)).toEqual({
    code: 2,
    out: '',
    err: `Error: ${file}:4: unknown key destPrefx; did you mean destPrefix?\n`,
  });
  expect((await site.status()).jobs).toEqual([]);
});

test('a destination that a link puts inside the source is refused', async () => {
  const site = home.site({ file: 1 });
  fs.symlinkSync(site.source, join(site.root, 'alias'));
  const { code, err } = await site.ferry('run', site.job({ destPrefix: join(site.root, 'alias/copy') }));
  expect([code, err]).toEqual([1, expect.stringContaining('one inside the other')]);
  expect(fs.readdirSync(site.source)).toEqual(['file']);
});

test.each(['source', 'destination'])('a %s that goes away interrupts the job, and fails no file', async (side) => {
  const site = new Site(manyFiles(300, 4 * KIB));
  site.limitBandwidth(50 * KIB);
  const running = site.ferry('run', site.job());
  await site.untilRun((run) => run.files.transferred > 0);
  fs.renameSync(site[side], join(site.root, 'away'));
  await until('the console to say so', () => running.outputSoFar().includes('is interrupted'));
  expect(await site.stat()).toMatchObject({ state: 'running', phase: 'interrupted', files: { failed: 0, skipped: 0 } });
  expect(fs.existsSync(site[side])).toBe(false);

  site.setSystemKeys({});
  fs.renameSync(join(site.root, 'away'), site[side]);
  expect((await running).code).toBe(0);
  await site.expectPerfectCopy();
});

test('a name with line ends and escape codes forges no line of a log, a report or the console', async () => {
  const name = 'a\nFORGED\rFORGED\u001b[2J';
  const site = new Site({ [`${name}.good`]: 1, [`${name}.bad`]: 1, [`${name}.closed/file`]: 1 });
  for (const suffix of ['bad', 'closed']) fs.chmodSync(join(site.source, `${name}.${suffix}`), 0);
  const results = [await site.ferry('run', site.job({ logPush: 'all' })), await site.ferry('check', site.job())];
  for (const command of ['stat', 'errors', 'history', 'report']) results.push(await site.ferry(command, 'job'));
  fs.chmodSync(join(site.source, `${name}.closed`), 0o755);

  const written = filesIn(site.workdir).filter((path) => /^(logs|reports|master)\//.test(path));
  const texts = [
    ...results.map(({ out, err }) => out + err),
    ...written.map((path) => fs.readFileSync(join(site.workdir, path), 'utf8')),
  ];
  expect(texts.filter((text) => text.includes('FORGED')).length).toBeGreaterThan(6);
  expect(texts.filter((text) => /^FORGED/m.test(text) || text.includes('\u001b'))).toEqual([]);
});
