import fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { mount, mountTmpfs, unmount } from '../support/mounts.ts';
import { Site, until } from '../support/site.ts';
import { copiesIn, filesIn, KIB, manyFiles, MIB, snapshot, snapshotOfCopies, writeTree } from '../support/trees.ts';

test('a full destination interrupts the job, which goes on by itself once there is room', async () => {
  const site = new Site({ ...manyFiles(200, 20 * KIB), large: 8 * MIB });
  mountTmpfs(site.destination, '3m');
  const running = site.ferry('run', site.job());
  await until('the interruption', () => /interrupted.*no space left/.test(running.outputSoFar()));
  expect(await site.stat()).toMatchObject({ state: 'running', files: { failed: 0 } });

  mount('-o', 'remount,size=32m', site.destination);
  expect((await running).code).toBe(0);
  await site.expectPerfectCopy();
});

test.each(['source', 'destination'])('a %s that is unmounted is waited for, though its folder stays', async (side) => {
  const site = new Site();
  const pool = join(site.root, 'pool');
  mountTmpfs(pool, '32m');
  fs.mkdirSync(site.destination);
  mount('--bind', pool, site[side]);
  writeTree(site.source, manyFiles(300, 4 * KIB));
  site.limitBandwidth(50 * KIB);
  const running = site.ferry('run', site.job());
  await site.untilRun((run) => run.files.transferred > 0);

  unmount(site[side]);
  await until('the interruption', () => /interrupted.*put the mount back/.test(running.outputSoFar()));
  expect(await site.stat()).toMatchObject({ state: 'running', files: { failed: 0, skipped: 0 } });
  expect(filesIn(site[side])).toEqual([]);

  mount('--bind', pool, site[side]);
  onTestFinished(() => unmount(site[side]));
  site.setSystemKeys({});
  expect((await running).code).toBe(0);
  await site.expectPerfectCopy();
});

function poolIn(site, name, size) {
  const path = join(site.root, name);
  mountTmpfs(path, size);
  return path;
}

const freeBytes = (path) => fs.statfsSync(path).bavail * fs.statfsSync(path).bsize;

test('a pool that is not mounted, or is full, is waited for and not written to', async () => {
  const site = new Site(manyFiles(100, 100 * KIB));
  const pool = join(site.root, 'pool');
  fs.mkdirSync(pool);
  site.destination = join(pool, 'data');
  site.setSystemKeys({ storagePools: pool, poolReserve: '25%' });
  const running = site.ferry('run', site.job());
  await until('the interruption', () => /interrupted.*is not mounted/.test(running.outputSoFar()));
  expect(await site.must('stat')).toContain(`Pool ${pool}/:not mounted`);
  expect(fs.readdirSync(pool)).toEqual([]);

  mountTmpfs(pool, '8m');
  await until('the interruption', () => /interrupted.*is full.*reserve of 2.0 MiB/.test(running.outputSoFar()));
  expect((await site.status()).pools).toMatchObject([{ totalBytes: 8 * MIB }]);
  // The pool may dip below its reserve, because each thread may notice another thread's write one write too late.
  expect(freeBytes(pool)).toBeGreaterThan(2 * MIB - 400 * KIB);
  mount('-o', 'remount,size=32m', pool);
  expect((await running).code).toBe(0);
  site.expectMirror();
});

test('a source larger than its pool overflows, a file stays where it landed, and the logs say where', async () => {
  const site = new Site({ ...manyFiles(120, 100 * KIB, 10), large: 9 * MIB, 'empty/': '' });
  const pools = [poolIn(site, 'one', '8m'), poolIn(site, 'two', '8m'), poolIn(site, 'three', '32m')];
  const folders = pools.map((pool) => join(pool, 'data'));
  site.setSystemKeys({ storagePools: pools.join(', '), poolReserve: '1m' });
  await site.must('start');
  await site.must('submit', site.job({ destPrefix: folders[0], destOverflowPrefix: folders[1], isIncremental: true }));
  await until('the interruption', async () => (await site.stat()).cause?.includes('--set destOverflowPrefix='));
  await site.must('update', 'job', '--set', `destOverflowPrefix=${folders[2]}`);
  await site.must('wait', 'job');

  const copyPaths = () => folders.flatMap((folder) => copiesIn(folder).map((path) => join(folder, path))).sort();
  const firstPaths = copyPaths();
  expect(folders.map((folder) => copiesIn(folder).length > 0)).toEqual([true, true, true]);
  expect(
    site
      .rows()
      .map((row) => row[5])
      .sort(),
  ).toEqual(firstPaths);
  expect(snapshotOfCopies(...folders)).toEqual(snapshot(site.source));
  const report = (await site.must('report', 'job')).trim();
  const rows = fs
    .readFileSync(join(report, 'total_list', fs.readdirSync(join(report, 'total_list'))[0]), 'utf8')
    .split('\n');
  expect(
    rows
      .slice(1, -1)
      .map((row) => row.split(',')[1])
      .sort(),
  ).toEqual(firstPaths);

  for (const pool of pools) mount('-o', 'remount,size=64m', pool);
  writeTree(site.source, manyFiles(120, 99 * KIB, 10));
  await site.must('finish', 'job');
  await site.must('wait', 'job');
  expect(copyPaths()).toEqual(firstPaths);
  const audit = site.job({
    jobName: 'audit',
    jobType: 'audit',
    destPrefix: folders[0],
    destOverflowPrefix: folders.slice(1),
  });
  expect(await site.must('run', audit)).toContain('121 the same, 0 skipped, 0 failed\n');
});
