// Renames that a job follows, and the rules of an unset `overwriteMode`.

import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sharedHome } from '../support/shared-home.ts';
import { filesIn, manyFiles, textsIn, trashIn, writeTree } from '../support/trees.ts';

const home = sharedHome();
const MIRROR = { isIncremental: true, onSourceDelete: 'trash' };
const rename = (root, from, to) => fs.renameSync(join(root, from), join(root, to));

test('a renamed file or directory is moved at the destination, and no number of moves is held', async () => {
  const site = home.site({ ...manyFiles(150, 100, 150), file: 'a', 'stays/': '' });
  await site.firstRun(MIRROR);
  const inodeOf = (path) => fs.statSync(join(site.destination, path)).ino;
  const inodes = ['d0/f7', 'file'].map(inodeOf);
  rename(site.source, 'd0', 'stays/d1');
  rename(site.source, 'file', 'stays/other');
  expect(await site.nextRun()).toMatchObject({
    files: { total: 151, transferred: 0, moved: 151, trashed: 0 },
    bytes: { transferred: 0 },
  });
  site.expectMirror();
  expect(['stays/d1/f7', 'stays/other'].map(inodeOf)).toEqual(inodes);
  expect(await site.reportRows('moved_list')).toHaveLength(151);
  expect(site.rows()).toHaveLength(151);

  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical', files: { transferred: 0 } });
  const names = (await site.reportRows('total_list', '--full')).map((row) => row[2].slice(site.destination.length + 1));
  expect(names.sort()).toEqual(filesIn(site.source).sort());
});

test('a rename is not followed if either side was edited, or if the old name is still in use', async () => {
  const site = home.site({ edited: 'aaa', damaged: 'bbb', linked: 'ccc', one: 'ddd', two: 'eee' });
  const setTimes = (root, ...paths) => paths.forEach((path) => fs.utimesSync(join(root, path), 1e9, 1e9));
  setTimes(site.source, ...filesIn(site.source));
  await site.firstRun(MIRROR);
  writeTree(site.source, { edited: 'AAA' });
  writeTree(site.destination, { damaged: 'BBB' });
  setTimes(site.source, 'edited');
  setTimes(site.destination, 'damaged');
  for (const name of ['edited', 'damaged', 'one']) rename(site.source, name, `${name}.new`);
  rename(site.source, 'two', 'one');
  rename(site.source, 'one.new', 'two');
  fs.linkSync(join(site.source, 'linked'), join(site.source, 'second'));

  expect((await site.nextRun()).files).toMatchObject({ moved: 0, failed: 0 });
  site.expectMirror();
  expect(trashIn(site.destination)).toEqual({ '2/edited': 'aaa', '2/damaged': 'BBB' });
});

test('an old copy that the overwrite policy has kept is not moved as if it were current', async () => {
  const site = home.site({ 'd/file': 'one', kept: 'a' });
  await site.firstRun({ overwriteMode: 'never', onSourceDelete: 'trash' });
  writeTree(site.source, { 'd/file': 'two' });
  await site.nextRun();
  rename(site.source, 'd', 'e');
  await site.nextRun('finish');
  site.expectMirror();
});

test.each([false, true])(
  'with isIncremental=%s, a differing file that isSkipExistFile kept stays until the operator removes it',
  async (isIncremental) => {
    const site = home.site({ file: 'AAAA' });
    writeTree(site.destination, { file: 'BBBB' });
    const tomorrow = new Date(Date.now() + 86_400_000);
    fs.utimesSync(join(site.destination, 'file'), tomorrow, tomorrow);
    await site.firstRun({ isIncremental, isSkipExistFile: true });
    await site.nextRun('finish');
    expect(textsIn(site.destination)).toEqual({ file: 'BBBB' });
    expect((await site.stat()).verdict).toBe('differs');
    fs.rmSync(join(site.destination, 'file'));
    await site.nextRun('finish');
    site.expectMirror();
  },
);

test.each([
  [{}, { '2/edited': 'by hand' }],
  [{ overwriteMode: 'always' }, {}],
])('with %j, replacing copies leaves %j in the trash', async (keys, trash) => {
  const site = home.site({ edited: 'old', untouched: 'old' });
  await site.firstRun({ isIncremental: true, ...keys });
  writeTree(site.destination, { edited: 'by hand' });
  writeTree(site.source, { edited: 'newer', untouched: 'newer' });
  await site.nextRun();
  site.expectMirror();
  expect(trashIn(site.destination)).toEqual(trash);
});

test("two jobs that write the same names at once do not replace each other's files", async () => {
  const site = home.site();
  const names = Object.keys(manyFiles(300, 1));
  const jobs = ['one', 'two'].map((jobName) => {
    const srcPrefix = join(site.root, jobName);
    writeTree(srcPrefix, Object.fromEntries([...names, `only-${jobName}`].map((name) => [name, jobName])));
    return site.job({ jobName, srcPrefix, taskObjectCountLimit: 20 });
  });
  await site.must('submit', ...jobs);
  for (const job of ['one', 'two']) await site.ferry('wait', job);

  const texts = Object.values(textsIn(site.destination));
  expect(texts).toHaveLength(302);
  for (const job of ['one', 'two']) {
    const transferred = texts.filter((text) => text === job).length;
    expect((await site.stat(job)).files).toMatchObject({ transferred, failed: 301 - transferred });
  }
  const causes = site.rows().flatMap((row) => (row[12] === 'failed' ? unescape(row[13]) : []));
  expect(causes).toEqual(names.map(() => expect.stringMatching(/the job (one|two) has copied a file of this name/)));
});

test('a second job may replace the files of another if it has the same source, or an overwriteMode', async () => {
  const site = home.site({ file: 'first' });
  await site.firstRun();
  writeTree(site.source, { file: 'second' });
  await site.must('run', site.job({ jobName: 'again' }));
  writeTree(join(site.root, 'other'), { file: 'third' });
  const other = site.job({ jobName: 'other', srcPrefix: join(site.root, 'other') });
  expect((await site.ferry('run', other)).code).toBe(1);
  expect(textsIn(site.destination)).toEqual({ file: 'second' });
  await site.must('update', 'other', '--set', 'overwriteMode=always');
  await site.must('retry', 'other');
  await site.must('wait', 'other');
  expect(textsIn(site.destination)).toEqual({ file: 'third' });
});
