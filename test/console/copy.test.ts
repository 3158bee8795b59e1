import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { crc32c } from '@node-rs/crc32';
import { expect, test } from 'vitest';
import { sharedHome } from '../support/shared-home.ts';
import { Site } from '../support/site.ts';
import { filesIn, KIB, manyFiles, MIB, NOT_UTF8_NAMES, ODD_NAMES, snapshot, writeTree } from '../support/trees.ts';

const home = sharedHome();

const setTime = (path, time) => execFileSync('touch', ['-d', time, path]);

test('a tree arrives with its names, times and empty directories, and the source is only read', async () => {
  const names = [...ODD_NAMES, ...NOT_UTF8_NAMES, 'n'.repeat(255)];
  const site = new Site({
    ...Object.fromEntries(names.map((name) => [`${name}/${name}`, 10])),
    'empty/deeper/': '',
    nothing: 0,
    chunk: 512 * KIB,
    'chunk-and-one': 512 * KIB + 1,
    old: 1,
    float: 1,
  });
  setTime(join(site.source, 'old'), '1960-01-01 00:00:00 UTC');
  setTime(join(site.source, 'float'), '@1713037251.360');
  setTime(join(site.source, 'empty'), '@1000000000.123456');
  const before = snapshot(site.source);

  expect(await site.must('run', site.job())).toContain('job job: succeed');
  await site.expectPerfectCopy();
  expect(snapshot(site.source)).toEqual(before);
  expect(new Set(site.rows().map((row) => row.length - 1))).toEqual(new Set([16]));
});

test.each([
  [{ auditMode: 'simple' }, 'size', 'size'],
  [{}, 'size+time', 'size+time'],
  [{ auditMode: 'detailed' }, 'read-back', 'read-back'],
  [{ auditMode: 'detailed', isAuditAfterImport: false }, 'size', 'size'],
  [{ auditMode: 'detailed', lastModify: 1500000000 }, 'read-back', 'size'],
])('%j verifies an old file by %s and a new one by %s', async (keys, old, recent) => {
  const site = home.site({ old: 3 * MIB + 1, recent: 100 });
  setTime(join(site.source, 'old'), '@1500000000');
  await site.must('run', site.job(keys));
  await site.expectPerfectCopy();
  expect(Object.fromEntries(site.rows().map((row) => [row[4].split('/').pop(), row[15]]))).toEqual({ old, recent });
});

test.each([
  [false, (data) => `CRC32C:${crc32c(data).toString(16).padStart(8, '0')}`],
  [true, (data) => `MD5:${createHash('md5').update(data).digest('hex')}`],
])('with workerRecordMd5=%s, the log has the checksum of a file that was read in parts', async (md5, checksumOf) => {
  const site = new Site({ large: 5 * MIB + 77, small: 9, empty: 0 });
  site.setSystemKeys({ workerRecordMd5: md5 });
  const parts = { multipartUploadThreshold: '1m', multipartUploadPartSize: '700k', uploadThreadNumPerLargeFile: 3 };
  await site.must('run', site.job({ ...parts, auditMode: 'detailed' }));
  await site.expectPerfectCopy();
  for (const row of site.rows()) expect(row[14]).toBe(checksumOf(fs.readFileSync(row[4])));
});

test('isSkipExistFile skips only a copy of equal size that is not older, and logs no line for it', async () => {
  const site = home.site({ same: 'new', older: 'new', longer: 'new', missing: 'new' });
  writeTree(site.destination, { same: 'old', older: 'old', longer: 'old!', stranger: 'kept' });
  setTime(join(site.destination, 'older'), '2001-01-01');
  setTime(join(site.source, 'same'), '2001-01-01');
  await site.must('run', site.job({ isSkipExistFile: true }));

  const contents = filesIn(site.destination).map((name) => [
    name,
    fs.readFileSync(join(site.destination, name), 'utf8'),
  ]);
  expect(Object.fromEntries(contents)).toEqual({
    same: 'old',
    older: 'new',
    longer: 'new',
    missing: 'new',
    stranger: 'kept',
  });
  // The closing check has compared the copy that was skipped, because its time is not that of its source.
  expect(await site.stat()).toMatchObject({
    files: { total: 4, transferred: 3, skipped: 1 },
    skips: { 'exists-different': 1 },
    verdict: 'differs',
  });
  expect(site.rows()).toHaveLength(3);
});

test('links are kept, and pipes are skipped with a warning and never opened', async () => {
  const site = home.site({ file: 1 });
  fs.symlinkSync('nowhere', join(site.source, 'dangling'));
  fs.symlinkSync('.', join(site.source, 'loop'));
  execFileSync('mkfifo', [join(site.source, 'pipe')]);
  const { code, err } = await site.ferry('run', site.job());
  expect([code, err]).toEqual([0, 'Warning: the destination lacks entries that were skipped: 1 special\n']);
  expect(filesIn(site.destination).sort()).toEqual(['dangling', 'file', 'loop']);
  expect(fs.readlinkSync(join(site.destination, 'dangling'))).toBe('nowhere');
});

test('a link at the destination causes no write outside it', async () => {
  const site = home.site({ 'folder/file': 1, file: 'new' });
  const outside = join(site.root, 'outside');
  writeTree(outside, { target: 'untouched' });
  writeTree(site.destination, {});
  fs.symlinkSync(outside, join(site.destination, 'folder'));
  fs.symlinkSync(join(outside, 'target'), join(site.destination, 'file'));
  const before = snapshot(outside);

  expect((await site.ferry('run', site.job())).code).toBe(1);
  expect(snapshot(outside)).toEqual(before);
  expect(site.rows().find((row) => row[4].endsWith('folder/file'))[13]).toContain('symbolic link');
  expect(fs.readFileSync(join(site.destination, 'file'), 'utf8')).toBe('new');
});

test.each([
  [{ taskObjectCountLimit: 10, scanThreadCount: 4, maxMultiThreadScanDepth: 1 }, {}, 30],
  [{ taskObjectSizeLimit: '20k' }, { workerTaskThreadNum: 1 }, 15],
])('%j creates more tasks, and copies the same', async (keys, system, leastTasks) => {
  const site = new Site(manyFiles(300, KIB));
  site.setSystemKeys(system);
  await site.must('run', site.job(keys));
  await site.expectPerfectCopy();
  expect((await site.stat()).tasks.succeed).toBeGreaterThanOrEqual(leastTasks);
});

test('an empty source succeeds with a warning', async () => {
  const site = home.site();
  expect(await site.ferry('run', site.job())).toMatchObject({
    code: 0,
    err: expect.stringContaining('source is empty'),
  });
});

test('a file that changes while it is copied is copied again, whole', async () => {
  const site = new Site({ file: 8 * MIB });
  site.limitBandwidth(MIB);
  const running = site.ferry('run', site.job());
  await site.untilRun((run) => run.bytes.partial > 0);
  fs.writeFileSync(join(site.source, 'file'), 'changed at the start', { flag: 'r+' });
  site.setSystemKeys({});
  expect((await running).code).toBe(0);
  await site.expectPerfectCopy();
  expect(site.rows()[0][11]).toBe('2');
});

test('a file that vanishes or grows after the scan is recorded as it was found', async () => {
  const site = new Site({ gone: 10, grown: 10 });
  await site.must('start', 'master');
  await site.must('submit', site.job());
  await site.untilRun((run) => run.scanFinished);
  fs.rmSync(join(site.source, 'gone'));
  fs.appendFileSync(join(site.source, 'grown'), 'more');
  await site.must('start');
  expect((await site.ferry('wait', 'job')).err).toContain('1 vanished');
  expect(snapshot(site.destination)).toEqual(snapshot(site.source));
  expect(await site.stat()).toMatchObject({ state: 'succeed', files: { transferred: 1 }, bytes: { transferred: 14 } });
});

test('a deep chain of directories is copied whole, and one that cannot be listed fails by name', async () => {
  const chain = Array.from({ length: 100 }, (_, depth) => 'd/'.repeat(depth + 1));
  const site = home.site(
    Object.fromEntries(
      chain.flatMap((path) => [
        [`${path}file`, 1],
        [`${path}side/file`, 1],
      ]),
    ),
  );
  const closed = join(site.source, chain[49], 'side');
  fs.chmodSync(closed, 0);
  expect(await site.ferry('run', site.job())).toMatchObject({ code: 1, err: expect.stringContaining(closed) });
  fs.chmodSync(closed, 0o755);
  await site.must('retry', 'job');
  await site.must('wait', 'job');
  expect(snapshot(site.destination)).toEqual(snapshot(site.source));
});
