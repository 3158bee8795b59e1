// Jobs that name their files, with `filesFrom` or as a single file.

import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bucketWith } from '../support/buckets.ts';
import { sharedHome } from '../support/shared-home.ts';
import { folderStore } from '../support/test-stores.ts';
import { copiesIn, manyFiles, trashIn, utf8 } from '../support/trees.ts';

const home = sharedHome();

function writeList(site, text) {
  const path = join(site.root, 'files.txt');
  fs.writeFileSync(path, text);
  return path;
}

test('a list as people save it takes its files and folders, and nothing else is walked', async () => {
  const named = ['a/one', 'a/b/two', 'whole/x', 'whole/deep/y', 'blank ', 'c,d', '#hash', utf8('中'), 'last'];
  const site = home.site({ ...Object.fromEntries(named.map((path) => [path, 1])), 'a/other': 1, 'closed/secret': 1 });
  fs.chmodSync(join(site.source, 'closed'), 0);
  const lines = [
    '\uFEFFa/one',
    '',
    `  ${site.source}/a/b/two\t`,
    './whole/',
    'whole/x',
    'blank ',
    '"c,d"',
    '#hash',
    '# a note',
    '/中',
    'a//one',
    'last',
  ];
  const job = site.job({ filesFrom: writeList(site, lines.join('\r\n')) });
  expect(JSON.parse(await site.must('check', job, '--json')).copied.files).toBe(named.length);
  expect(await site.must('run', job)).toContain(
    'left out: 1 file by filesFrom and filters, 1 excluded directory; deleting the source would lose',
  );
  expect(copiesIn(site.destination).sort()).toEqual(named.sort());
  expect(await site.stat()).toMatchObject({
    files: { total: named.length },
    verdict: 'identical',
    sourceMayBeDeleted: false,
  });
  await site.must('run', job, '--set', 'jobName=audit', '--set', 'jobType=audit');
  expect(await site.stat('audit')).toMatchObject({ files: { total: named.length }, sourceMayBeDeleted: false });
});

test('a path that does not exist fails until the list is corrected, and a file that leaves the list is not stale', async () => {
  const site = home.site({ file: 1, dropped: 1 });
  const job = site.job({
    filesFrom: writeList(site, 'file\ndropped\nno/such/file\nfile/below\n'),
    onSourceDelete: 'trash',
  });
  expect(await site.ferry('check', job)).toMatchObject({ code: 1, err: expect.stringContaining('2 paths would fail') });
  const { code, out } = await site.ferry('run', job);
  expect([code, Object.keys(site.failureCauses).sort()]).toEqual([
    1,
    [`${site.source}/file/below`, `${site.source}/no/such/file`],
  ]);
  expect(out).toContain('Verdict: differs');
  expect(await site.must('errors', 'job')).toMatch(/filesFrom names it.*\n.*\n.*files.txt.*ferry finish job/);
  expect(fs.readdirSync(site.destination).sort()).toEqual(['dropped', 'file']);

  writeList(site, 'file\n');
  expect(await site.nextRun('finish')).toMatchObject({
    state: 'succeed',
    differences: { stale: 0 },
    sourceMayBeDeleted: false,
  });
  expect(trashIn(site.destination)).toEqual({});
  writeList(site, 'file\ndropped\n');
  expect(await site.nextRun('finish')).toMatchObject({ files: { transferred: 0 }, sourceMayBeDeleted: true });
});

test('a file that has failed still counts after the list has been rewritten without it, until it is dismissed', async () => {
  const site = home.site({ monday: 1, tuesday: 1 });
  fs.chmodSync(join(site.source, 'monday'), 0);
  await site.firstRun({ filesFrom: writeList(site, 'monday\n') });
  writeList(site, 'tuesday\n');
  await site.must('trigger', 'job');
  expect((await site.ferry('wait', 'job')).code).toBe(1);
  expect(await site.stat()).toMatchObject({ decision: 'failed-runs', dismissibleRuns: 1 });
  await site.must('resume', 'job', '--accept');
  expect(await site.stat()).toMatchObject({ state: 'succeed', sourceMayBeDeleted: false });
});

test('the copies below a directory that has become a skipped link do not go to the trash', async () => {
  const site = home.site({ 'a/x': 1, other: 1 });
  const keys = { filesFrom: writeList(site, 'a/x\nother\n'), symlinks: 'skip', onSourceDelete: 'trash' };
  await site.firstRun({ ...keys, isIncremental: true });
  fs.renameSync(join(site.source, 'a'), join(site.root, 'moved'));
  fs.symlinkSync(join(site.root, 'moved'), join(site.source, 'a'));
  await site.must('trigger', 'job');
  await site.ferry('wait', 'job');
  expect(copiesIn(site.destination)).toEqual(['a/x', 'other']);
});

test.each([
  ['a line that leads out of the source', 'file\na/../../x\n', /files.txt:2: a path with \.\./],
  ['UTF-16', Buffer.from('\uFEFFfile\r\n', 'utf16le'), /files.txt:1: .*save it as UTF-8/],
])('a list with %s fails the run before anything is made', async (_, text, message) => {
  const site = home.site({ file: 1 });
  expect(await site.firstRun({ filesFrom: writeList(site, text) })).toMatchObject({
    code: 1,
    err: expect.stringMatching(message),
  });
  expect(fs.existsSync(site.destination)).toBe(false);
});

test('a named file is found in a pack, and in a bucket without a listing of its neighbours', async () => {
  const { oss, store } = await bucketWith({ ...manyFiles(1200, 1, 2000), 'e/x': 1 });
  const packed = folderStore();
  const site = home.copySite(store, packed, { pack: 'tar', closingCheck: false });
  const listedPrefixes = [];
  oss.intercept = (request, serve) => {
    listedPrefixes.push(request.query.prefix);
    return serve();
  };
  await site.must('run', site.jobFile, '--set', `filesFrom=${writeList(site, 'd0/f77\ne\n')}`);
  expect(listedPrefixes).toContain('data/d0/f77');
  expect((await site.stat()).files).toMatchObject({ total: 2, transferred: 2 });

  await site.must('copy', packed.root, site.destination, '--set', `filesFrom=${writeList(site, 'd0/f77\n')}`);
  expect(copiesIn(site.destination)).toEqual(['d0/f77']);
});

test('copy takes a single file, also into a folder beside it, and --dry-run writes nothing', async () => {
  const site = home.site({ 'a #1.txt': 5, other: 1 });
  const [file, beside] = [join(site.source, 'a #1.txt'), join(site.source, 'backup')];
  expect(await site.must('copy', '--dry-run', file, beside)).toBe('added\ta #1.txt\n');
  expect(fs.existsSync(beside)).toBe(false);
  await site.must('copy', file, beside);
  expect(copiesIn(beside)).toEqual(['a #1.txt']);

  fs.symlinkSync(site.source, join(site.root, 'alias'));
  const { ino } = fs.statSync(file);
  for (const same of [site.source, join(site.root, 'alias')])
    expect((await site.ferry('copy', file, same)).code).not.toBe(0);
  expect(fs.statSync(file).ino).toBe(ino);
  const audit = site.job({ jobType: 'audit', srcFile: 'other', destPrefix: join(site.root, 'alias') });
  expect((await site.ferry('run', audit)).code).not.toBe(0);
});
