import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bucketWith } from '../support/buckets.ts';
import { ledgerBreakpoint } from '../support/ledger-breakpoint.ts';
import { settingsOf } from '../support/settings.ts';
import { sharedHome } from '../support/shared-home.ts';
import { Site } from '../support/site.ts';
import { folderWith } from '../support/test-stores.ts';
import { filesIn, manyFiles, textsIn, trashIn, writeTree } from '../support/trees.ts';

const home = sharedHome();
const MIRROR = { isIncremental: true, onSourceDelete: 'trash' };
const BUCKET = {
  destType: 's3',
  destDomain: 'https://a.example',
  destBucket: 'b',
  destAccessKey: 'k',
  destSecretKey: 's',
};
const SAME_BUCKET = {
  srcType: 's3',
  srcDomain: 'https://b.example',
  srcBucket: 'b',
  srcAccessKey: 'k',
  srcSecretKey: 's',
};
const remove = (root, ...paths) => paths.forEach((path) => fs.rmSync(join(root, path), { recursive: true }));

test('what the source drops goes to the trash, which can be shown, restored and emptied', async () => {
  const site = home.site({ kept: 'a', file: 'b', 'tree/deep/file': 'c', 'empty/': '', later: 'd' });
  await site.firstRun(MIRROR);
  expect(fs.existsSync(join(site.destination, '.ferry'))).toBe(false);
  remove(site.source, 'file', 'tree', 'empty');
  expect((await site.nextRun()).files).toMatchObject({ total: 2, trashed: 2 });
  site.expectMirror();
  expect((await site.reportRows('trash_list')).map((row) => row[15])).toEqual(['trashed', 'trashed']);
  remove(site.source, 'later');
  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical', sourceMayBeDeleted: true });

  expect(trashIn(site.destination)).toEqual({ '2/file': 'b', '2/tree/deep/file': 'c', '3/later': 'd' });
  expect(fs.statSync(join(site.destination, '.ferry')).mode & 0o777).toBe(0o700);
  expect(site.rows()).toHaveLength(4);
  expect(await site.must('trash', 'job')).toMatch(
    /^In the trash: 3 files, 3 B\n {2}run 2: 2 files.*\n {2}run 3: 1 file/,
  );

  writeTree(site.destination, { file: 'someone else' });
  expect(await site.ferry('trash', 'job', '--restore', '--run', '2')).toMatchObject({
    code: 1,
    err: expect.stringMatching(/name is taken/),
  });
  expect(textsIn(site.destination)).toEqual({ kept: 'a', file: 'someone else', 'tree/deep/file': 'c' });
  await site.must('clean', 'job');
  await site.must('trash', site.destination, '--empty', '--run', '3');
  expect(trashIn(site.destination)).toEqual({ '2/file': 'b' });
});

test('a file may become a directory, and a directory a file', async () => {
  const site = home.site({ a: 'file', 'b/c/d': 'below', kept: 'k' });
  await site.firstRun(MIRROR);
  remove(site.source, 'a', 'b');
  writeTree(site.source, { 'a/new': 'one', b: 'two' });
  expect((await site.nextRun()).files).toMatchObject({ total: 3, transferred: 2, failed: 0, trashed: 2 });
  site.expectMirror();
  expect(trashIn(site.destination)).toEqual({ '2/a': 'file', '2/b/c/d': 'below' });
});

test('a large deletion waits for resume --accept, and an emptied source that comes back loses nothing', async () => {
  const site = home.site(manyFiles(300, 1, 50));
  await site.firstRun(MIRROR);
  const directories = fs.readdirSync(site.source);
  const moveAll = (from, to) => directories.forEach((name) => fs.renameSync(join(from, name), join(to, name)));
  moveAll(site.source, site.root);
  await site.must('trigger', 'job');
  await site.untilInterrupted(/300 files to the trash, and the source is empty/);
  moveAll(site.root, site.source);
  await site.must('wait', 'job');
  expect(await site.stat()).toMatchObject({ files: { total: 300, transferred: 0, trashed: 0 }, warnings: [] });

  remove(site.source, 'd0', 'd1', 'd2');
  await site.must('trigger', 'job');
  await site.untilInterrupted(/150 files to the trash, which is more than 25%/);
  const { phase, cause } = await site.stat();
  expect([phase, cause]).toEqual(['interrupted', expect.stringMatching(/allow it with ferry resume job --accept$/)]);
  expect(fs.readFileSync(/(\S+) lists them/.exec(cause)[1], 'utf8').match(/^d[012]\/f\d+$/gm)).toHaveLength(150);
  expect(filesIn(site.destination)).toHaveLength(300);
  writeTree(site.destination, { 'd0/f0': 'written meanwhile' });
  await site.must('resume', 'job', '--accept');
  await site.must('wait', 'job');
  expect(textsIn(site.destination)).toEqual({ ...textsIn(site.source), 'd0/f0': 'written meanwhile' });
  expect(Object.keys(trashIn(site.destination))).toHaveLength(149);
});

test('a destination that seemed empty for one run still has its stale files moved to the trash', async () => {
  const site = home.site({ kept: 'a', dropped: 'b' });
  await site.firstRun(MIRROR);
  remove(site.source, 'dropped');
  for (const name of ['kept', 'dropped']) fs.renameSync(join(site.destination, name), join(site.root, name));
  await site.nextRun();
  fs.renameSync(join(site.root, 'dropped'), join(site.destination, 'dropped'));
  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical', files: { trashed: 1 } });
});

test('nothing goes to the trash for a listing that failed, or for a filter', async () => {
  const site = home.site({ 'locked/file': 'a', young: 'b', gone: 'c', kept: 'd' });
  writeTree(site.destination, { 'locked/stranger': 'e', 'x.log': 'f', stranger: 'g', 'lost+found/x': 'h' });
  for (const root of [site.source, site.destination])
    for (const path of filesIn(root)) fs.utimesSync(join(root, path), 1e9, 1e9);
  await site.firstRun({ ...MIRROR, minAge: 600, excludeRegex: '\\.log$' });
  fs.chmodSync(join(site.source, 'locked'), 0);
  writeTree(site.source, { young: 'B' });
  remove(site.source, 'gone');
  await site.must('update', 'job', '--set', 'onExtra=trash');
  await site.must('trigger', 'job');
  expect((await site.ferry('wait', 'job')).code).toBe(1);
  expect(trashIn(site.destination)).toEqual({ '2/gone': 'c', '2/stranger': 'g' });
});

test('onExtra=trash spares what another job has copied', async () => {
  const site = home.site({ mine: 'a' });
  const other = join(site.root, 'other');
  writeTree(other, { 'd/theirs': 'b' });
  writeTree(site.destination, { 'd/stranger': 'c' });
  await site.must('run', site.job({ jobName: 'other', srcPrefix: other }));
  await site.must('run', site.job({ onExtra: 'trash' }));
  expect(textsIn(site.destination)).toEqual({ mine: 'a', 'd/theirs': 'b' });
  expect(trashIn(site.destination)).toEqual({ '1/d/stranger': 'c' });
});

test.each([
  [{ onExtra: 'trash', srcPrefix: '/logs/${dateformat(yyyy)}/' }, 'date macros'],
  [{ onExtra: 'trash', ...BUCKET, destPrefix: 'backup' }, 'no final /'],
  [{ onExtra: 'trash', ...BUCKET, ...SAME_BUCKET, srcPrefix: 'data/old/', destPrefix: 'data/' }, 'trash the source'],
  [{ onSourceDelete: 'trash', symlinks: 'follow' }, 'behind a link'],
])('%j is refused', (keys, cause) => {
  expect(() => settingsOf(keys)).toThrow(cause);
});

test("onExtra=trash spares ferry's home and another job's source, if they lie in the destination", async () => {
  const site = new Site({ mine: 'a' });
  const inbox = join(site.destination, 'inbox');
  site.home = join(site.destination, 'home');
  site.ledgerDirectory = site.workdir = join(site.home, 'workdir');
  site.setSystemKeys({});
  writeTree(site.destination, { 'inbox/theirs': 'b', stranger: 'c' });
  await site.must(
    'submit',
    '--hold',
    site.job({ jobName: 'other', srcPrefix: inbox, destPrefix: join(site.root, 'x') }),
  );
  await site.firstRun({ onExtra: 'trash' });
  expect(trashIn(site.destination)).toEqual({ '1/stranger': 'c' });
});

test('onExtra=trash spares a folder that a job with date macros has yet to read', async () => {
  const site = home.site({ mine: 'a' });
  writeTree(site.destination, { 'logs/2999/theirs': 'b', stranger: 'c' });
  const nightly = { srcPrefix: `${site.destination}/logs/\${dateformat(yyyy)}/`, schedule: 'daily 2' };
  await site.must('submit', '--hold', site.job({ ...nightly, jobName: 'other', destPrefix: join(site.root, 'x') }));
  await site.must('run', site.job({ onExtra: 'trash' }));
  expect(trashIn(site.destination)).toEqual({ '1/stranger': 'c' });
});

test.each(['inbox/', 'inbox/day-${dateformat(yyyy)}/'])(
  'onExtra=trash spares the source %s of a job that has not run, and reaches it through a link',
  async (folder) => {
    const site = home.site({ mine: 'a' });
    writeTree(site.destination, { 'inbox/day-2999/theirs': 'b', stranger: 'c' });
    fs.symlinkSync(site.destination, join(site.root, 'link'));
    const other = { jobName: 'other', srcPrefix: join(site.root, 'link', folder), destPrefix: join(site.root, 'x') };
    await site.must('submit', '--hold', site.job({ ...other, schedule: 'daily 2' }));
    await site.must('run', site.job({ onExtra: 'trash' }));
    expect(trashIn(site.destination)).toEqual({ '1/stranger': 'c' });
  },
);

test("a job's copy stays its own after an extra file of that name in its second folder went to the trash", async () => {
  const site = home.site({ file: 'only copy', other: 'a' });
  const second = join(site.root, 'second');
  await site.firstRun({ isIncremental: true, onExtra: 'trash', destOverflowPrefix: second });
  remove(site.source, 'file');
  writeTree(second, { file: 'stranger' });
  await site.nextRun();
  expect(trashIn(second)).toEqual({ '2/file': 'stranger' });

  writeTree(join(site.root, 'more'), { more: 'b' });
  await site.must('run', site.job({ jobName: 'other', srcPrefix: join(site.root, 'more'), onExtra: 'trash' }));
  expect(textsIn(site.destination)).toEqual({ file: 'only copy', other: 'a', more: 'b' });
});

test('an object that is replaced by one of its size while its deletion waits is not moved', async () => {
  const { store } = await bucketWith();
  const folder = folderWith({ file: 'old' });
  const site = home.copySite(folder, store, { ...MIRROR, closingCheck: false });
  await site.expectSuccess();
  remove(folder.root, 'file');
  await site.must('trigger', 'job');
  await site.untilInterrupted(/the source is empty/);
  await store.put({ file: 'new' });
  await site.must('resume', 'job', '--accept');
  await site.must('wait', 'job');
  expect(Object.keys(await store.readFiles())).toEqual(['file']);
});

test("a .ferry folder is data unless it has ferry's format file, and then cannot hold the trash", async () => {
  const site = home.site({ 'plain/.ferry/notes': 'a', '.ferry/ferry-format': '1\n', '.ferry/trash/x': 'b', gone: 'c' });
  await site.firstRun(MIRROR);
  expect(filesIn(site.destination).sort()).toEqual(['gone', 'plain/.ferry/notes']);

  writeTree(site.destination, { '.ferry/notes': 'not ours' });
  remove(site.source, 'gone');
  await site.must('trigger', 'job');
  expect(await site.ferry('wait', 'job')).toMatchObject({
    code: 1,
    err: expect.stringMatching(/cannot hold ferry's own files/),
  });
  expect(filesIn(site.destination).sort()).toEqual(['.ferry/notes', 'gone', 'plain/.ferry/notes']);
});

test('a crash between the moves and their record loses nothing, and counts each file once', async () => {
  const site = new Site({ ...manyFiles(40, 10, 10), renamed: 'content' });
  await site.firstRun(MIRROR);
  remove(site.source, 'd0');
  fs.renameSync(join(site.source, 'renamed'), join(site.source, 'd1/moved'));
  for (const kind of ['move', 'trash']) {
    const isOfKind = `(select kind from tasks where id = new.task_id) = '${kind}'`;
    await site.kill('master', 'worker', 'tracker');
    const breakpoint = await ledgerBreakpoint(site, `before insert on outcomes when ${isOfKind}`);
    if (kind === 'move') await site.must('finish', 'job');
    await site.must('start');
    await breakpoint.untilHit();
    await site.kill('master', 'worker', 'tracker');
    breakpoint.remove();
    if (site.database) site.sql('drop function ledger_breakpoint cascade');
  }
  await site.must('start');
  await site.must('wait', 'job');
  site.expectMirror();
  expect(Object.keys(trashIn(site.destination))).toHaveLength(10);
  expect(await site.stat()).toMatchObject({ verdict: 'identical', files: { transferred: 0, moved: 1, trashed: 10 } });
});

test.each([false, true])('in an OSS bucket with versioning %s, the trash keeps objects whole', async (isVersioned) => {
  const { store } = await bucketWith({}, isVersioned);
  const folder = folderWith({ kept: 'a', 'd/a b+c': 'b' });
  const site = home.copySite(folder, store, { ...MIRROR, storageClass: 'IA' });
  await site.expectSuccess();
  const { content, headers } = store.objects.get('data/d/a b+c').at(-1);
  remove(folder.root, 'd');
  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical', files: { trashed: 1 } });
  const inTrash = isVersioned
    ? []
    : ['.ferry/ferry-format', expect.stringMatching(/^.ferry\/trash\/.*\/2\/d\/a b\+c$/)];
  expect(Object.keys(await store.readFiles()).sort()).toEqual([...inTrash, 'kept']);

  expect(await site.must('trash', 'job', '--restore')).toContain('Restored: 1 file');
  expect(store.objects.get('data/d/a b+c').at(-1)).toMatchObject({ content, headers });
});
