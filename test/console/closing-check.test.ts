import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bucketWith, isListing } from '../support/buckets.ts';
import { ledgerBreakpoint } from '../support/ledger-breakpoint.ts';
import { sharedHome } from '../support/shared-home.ts';
import { Site, until } from '../support/site.ts';
import { folderStore, folderWith, sourceKeys } from '../support/test-stores.ts';
import { manyFiles, MIB, pathBuffer, temporariesIn, textsIn, trashIn, writeTree } from '../support/trees.ts';

const home = sharedHome();
const NO_DIFFERENCES = { missing: 0, different: 0, stale: 0, extra: 0, changing: 0 };

/** Calls `react` just before the mock server answers each listing of this prefix. */
function beforeListing(oss, prefix, react) {
  oss.intercept = async (request, serve) => {
    if (isListing(request) && request.query.prefix === prefix && request.query['max-keys'] > 10) await react();
    return serve();
  };
}

/** Objects that were uploaded within the last seconds are compared by content, since they might change unseen. */
function backdate({ objects }) {
  for (const versions of objects.values()) versions.at(-1).at = new Date(1e12);
}

test('finish repairs copies that were deleted, cut, or edited behind their old time', async () => {
  const site = home.site({ 'd/deleted': 'one', 'd/cut': 'two', edited: 'three', 'gone/file': 'four', fine: 'five' });
  const copy = (path) => join(site.destination, path);
  fs.utimesSync(join(site.source, 'edited'), 1e9, 1e9);
  await site.firstRun({ isIncremental: true });
  expect(await site.stat()).toMatchObject({ verdict: 'unchecked', sourceMayBeDeleted: false });

  fs.rmSync(copy('d/deleted'));
  fs.rmSync(copy('gone'), { recursive: true });
  fs.truncateSync(copy('d/cut'), 1);
  fs.writeFileSync(copy('edited'), 'THREE');
  fs.utimesSync(copy('edited'), 1e9, 1e9);
  await site.must('finish', 'job');
  expect(await site.must('wait', 'job')).toMatch(/\nVerdict: identical: .*; the source may be deleted\n$/);

  site.expectMirror();
  expect(trashIn(site.destination)).toEqual({ '2/d/cut': 't', '2/edited': 'THREE' });
  const result = {
    state: 'succeed',
    verdict: 'identical',
    differences: NO_DIFFERENCES,
    sourceMayBeDeleted: true,
    files: { total: 5, transferred: 4, skipped: 1, trashed: 2 },
  };
  expect(await site.stat()).toMatchObject(result);
  expect(await site.summary()).toMatchObject(result);
});

test('a stale file fails the last run until the operator decides, and an extra one makes a superset', async () => {
  const site = home.site({ kept: 'a', dropped: 'b' });
  writeTree(site.destination, { stranger: 'c', 'lost+found/x': 'd' });
  await site.firstRun({ isIncremental: true });
  fs.rmSync(join(site.source, 'dropped'));
  expect(await site.nextRun()).toMatchObject({ runState: 'succeed' });

  await site.must('finish', 'job');
  const { code, err } = await site.ferry('wait', 'job');
  expect(code).toBe(1);
  expect(err).toMatch(/only copies.*finish job --set onSourceDelete=trash.*finish job --set onSourceDelete=keep/);
  expect(await site.stat()).toMatchObject({ sourceMayBeDeleted: false, differences: { stale: 1, extra: 1 } });

  await site.must('finish', 'job', '--set', 'onSourceDelete=keep');
  await site.must('wait', 'job');
  expect(await site.stat()).toMatchObject({ state: 'succeed', verdict: 'superset', sourceMayBeDeleted: true });
  const listed = (await site.reportRows('extra_list')).map((row) => row[2]);
  expect(listed.sort()).toEqual([`${site.destination}/dropped`, `${site.destination}/stranger`]);
  expect(textsIn(site.destination)).toEqual({ kept: 'a', dropped: 'b', stranger: 'c', 'lost+found/x': 'd' });
});

test('what a job leaves out is counted and listed, and the source may then not be deleted', async () => {
  const site = home.site({ file: 'a', 'x.tmp': 'b', '_temporary/0/part': 'c' });
  fs.symlinkSync('file', join(site.source, 'link'));
  const { out } = await site.firstRun({ excludeRegex: ['\\.tmp$', '/_temporary/'], symlinks: 'skip' });
  expect(out).toContain('left out: 1 file by filters, 1 excluded directory, 1 symbolic link; deleting the source');
  expect(await site.stat()).toMatchObject({ verdict: 'identical', sourceMayBeDeleted: false });
  const listed = (await site.reportRows('left_out_list')).map((row) => row[1].slice(site.source.length));
  expect(listed.sort()).toEqual(['/_temporary/', '/link', '/x.tmp']);
});

test('without a closing check the verdict is unchecked, and an audit job gives one of its own', async () => {
  const site = home.site({ same: 'a', changed: 'b', deleted: 'c' });
  await site.firstRun({ closingCheck: false });
  expect(await site.stat()).toMatchObject({ state: 'succeed', verdict: 'unchecked', sourceMayBeDeleted: false });
  await site.must('run', site.job({ jobName: 'audit', jobType: 'audit' }));
  expect(await site.stat('audit')).toMatchObject({ verdict: 'identical', sourceMayBeDeleted: true });

  writeTree(site.destination, { changed: 'B', extra: 'd' });
  fs.rmSync(join(site.destination, 'deleted'));
  await site.ferry('run', site.job({ jobName: 'audit', jobType: 'audit' }));
  expect(await site.stat('audit')).toMatchObject({
    verdict: 'differs',
    differences: { missing: 1, different: 1, extra: 1 },
    sourceMayBeDeleted: false,
  });
});

test('a directory that moves into one that is listed already loses no file', async () => {
  const { oss, store } = await bucketWith({ 'late/inbox/letter': 'text', 'late/other': 'more' });
  backdate(store);
  beforeListing(oss, 'data/late/', () => {
    if (!store.objects.has('data/late/inbox/letter')) return;
    store.objects.set('data/archive/letter', store.objects.get('data/late/inbox/letter'));
    store.objects.delete('data/late/inbox/letter');
  });
  const site = home.copySite(store, folderStore());
  await site.expectSuccess();
  expect(await site.stat()).toMatchObject({ verdict: 'identical', closingCheck: { number: 2 }, files: { total: 2 } });
});

test('a directory that is renamed during the check makes it check again', async () => {
  const { oss, store } = await bucketWith({ 'old/file': 'a', kept: 'b' });
  backdate(store);
  const destination = folderStore();
  const site = home.copySite(store, destination, { onSourceDelete: 'trash' });
  beforeListing(oss, 'data/old/', () => {
    if (!store.objects.has('data/old/file') || !fs.existsSync(join(destination.root, 'old/file'))) return;
    store.objects.set('data/new/file', store.objects.get('data/old/file'));
    store.objects.delete('data/old/file');
  });
  await site.must('run', site.jobFile);
  expect(textsIn(destination.root)).toEqual({ 'new/file': 'a', kept: 'b' });
});

test('a directory that was made, but had vanished when it was to be listed, goes too', async () => {
  const { oss, store } = await bucketWith({ 'a/sub/file': 'a', kept: 'b' });
  beforeListing(oss, 'data/a/sub/', async () => {
    if (store.objects.delete('data/a/sub/file')) await store.put({ a: 'now a file' });
    backdate(store);
  });
  const destination = folderStore();
  const site = home.copySite(store, destination, { onSourceDelete: 'trash' });
  await site.must('run', site.jobFile);
  expect(textsIn(destination.root)).toEqual({ a: 'now a file', kept: 'b' });
});

test('a second run does not take a copy that is in doubt for equal, whatever its size and time', async () => {
  const site = home.site({ source: 'aaa', copy: 'bbb', fine: 'ccc' });
  const edit = (root, path) => {
    writeTree(root, { [path]: 'new' });
    fs.utimesSync(join(root, path), 1e9, 1e9);
  };
  for (const path of ['source', 'copy']) fs.utimesSync(join(site.source, path), 1e9, 1e9);
  await site.firstRun({ isSkipExistFile: true });
  edit(site.source, 'source');
  edit(site.destination, 'copy');
  expect(await site.nextRun()).toMatchObject({ verdict: 'identical', files: { transferred: 2, skipped: 1 } });
  site.expectMirror();
});

test('a job that is not incremental also compares a file that was copied soon after its last change', async () => {
  const site = home.site({ file: 'a' });
  await site.must('submit', site.job({ isSkipExistFile: true, schedule: 'daily 2', startAt: '2999-01-01' }));
  await site.nextRun();
  await site.nextRun('finish');
  expect((await site.reportRows('skipped_list')).map((row) => row[17])).toEqual(['compared']);
});

/** A job with date macros, whose run for 2020 has failed for one file that is readable now. Its last run has ended. */
async function siteWithFailedNight() {
  const year = new Date().getFullYear();
  const site = home.site({ '2020/index': 'old', '2020/locked': 'a', [`${year}/index`]: 'new' });
  fs.chmodSync(join(site.source, '2020/locked'), 0);
  const nightly = { srcPrefix: `${site.source}/\${dateformat(yyyy)}/`, schedule: 'daily 2', startAt: '2999-01-01' };
  await site.must('submit', site.job({ ...nightly, overwriteMode: 'always' }));
  await site.must('trigger', 'job', '--at', '2020-06-01');
  await site.ferry('wait', 'job');
  await site.must('finish', 'job');
  expect((await site.ferry('wait', 'job')).code).toBe(1);
  fs.chmodSync(join(site.source, '2020/locked'), 0o644);
  return site;
}

test("the retry of an older night is followed by the last night's check, and makes none of its own", async () => {
  const site = await siteWithFailedNight();
  expect(await site.nextRun('retry')).toMatchObject({
    run: 2,
    verdict: 'superset',
    differences: { extra: 1 },
    verdictText: expect.stringContaining(`${site.source}/${new Date().getFullYear()}/`),
  });
  expect(textsIn(site.destination)).toEqual({ index: 'new', locked: 'a' });
});

test('the check that follows such a retry obeys an update', async () => {
  const site = await siteWithFailedNight();
  writeTree(site.destination, { index: 'edited by someone' });
  await site.must('update', 'job', '--set', 'overwriteMode=never');
  await site.must('retry', 'job');
  await site.ferry('wait', 'job');
  expect(textsIn(site.destination)).toEqual({ index: 'edited by someone', locked: 'a' });
  expect(await site.stat()).toMatchObject({ verdict: 'differs' });
});

test('a retry that is cancelled before that check leaves no verdict', async () => {
  const site = await siteWithFailedNight();
  expect(await site.stat()).toMatchObject({ verdict: 'identical' });
  await site.must('update', 'job', '--set', 'maxBandwidth=1k');
  writeTree(site.source, { '2020/locked': MIB });
  await site.must('retry', 'job');
  await site.must('cancel', 'job');
  await site.ferry('wait', 'job');
  expect(await site.stat()).toMatchObject({ run: 2, verdict: 'unchecked' });
});

test('a source that never comes to rest gives the verdict differs, and leaves the state alone', async () => {
  const { oss, store } = await bucketWith({ first: 'a' });
  beforeListing(oss, 'data/', async () => {
    await store.put({ [`file${store.objects.size}`]: 'b' });
    backdate(store);
  });
  const site = home.copySite(store, folderStore());
  expect((await site.run()).out).toMatch(/Verdict: differs: .*\(1 changing\); do not delete the source\n$/);
  expect(await site.stat()).toMatchObject({ state: 'succeed', closingCheck: { number: 4 }, sourceMayBeDeleted: false });
  expect(await site.reportRows('changing_list')).toHaveLength(1);
});

test('a copy that keeps disappearing fails by name after three repairs, and retry checks again', async () => {
  const { oss, store } = await bucketWith();
  beforeListing(oss, 'data/', () => store.objects.delete('data/lost'));
  const site = home.copySite(folderWith({ lost: 'a', fine: 'b' }), store);
  expect((await site.run()).code).toBe(1);
  expect(oss.requests.filter(({ method, key }) => method === 'PUT' && key === 'data/lost')).toHaveLength(4);
  expect(Object.keys(site.failureCauses)).toEqual([expect.stringMatching(/\/lost$/)]);
  expect(await site.stat()).toMatchObject({
    verdict: 'differs',
    differences: { missing: 1 },
    files: { total: 2, transferred: 1, failed: 1 },
  });

  beforeListing(oss, 'data/', () => {});
  expect(await site.nextRun('retry')).toMatchObject({ verdict: 'identical', files: { total: 2, transferred: 2 } });
  await site.expectSame();
});

test('at a bucket the check costs listings, and sees an object that was replaced by one of its size', async () => {
  const { oss, store } = await bucketWith();
  const folder = folderWith({ ...manyFiles(60, 10, 30), victim: 'right' });
  const site = home.copySite(folder, store, { overwriteMode: 'always' });
  let checkStart;
  beforeListing(oss, 'data/', async () => {
    if (checkStart !== undefined) return;
    checkStart = oss.requests.length;
    await store.put({ victim: 'wrong' });
  });
  await site.expectSuccess();
  const keys = oss.requests.slice(checkStart).map(({ key }) => key);
  expect(keys.filter((key) => /\/f\d+$/.test(key))).toEqual([]);
  expect(keys).toContain('data/victim');
});

test('a check shows its progress, and goes on after kill -9 without counting anything twice', async () => {
  const site = new Site(manyFiles(3000, 1, 20));
  await site.firstRun({ isIncremental: true });
  for (const path of ['d0/f0', 'd149/f2999']) fs.rmSync(join(site.destination, path));
  writeTree(site.destination, { 'd3/extra': 'a', 'd140/extra': 'b' });
  const breakpoint = await ledgerBreakpoint(
    site,
    'before insert on findings when (select count(*) from findings) > 0',
    { hangs: false },
  );
  await site.must('finish', 'job');
  await site.untilInterrupted(/ledger_breakpoint/);
  expect(await site.must('stat', 'job')).toMatch(/^ClosingCheck:.*has compared [\d,]+ of about 3,000 files$/m);
  await site.kill('master', 'worker', 'tracker');
  breakpoint.remove();

  await site.must('start');
  await site.must('wait', 'job');
  expect(await site.stat()).toMatchObject({
    verdict: 'superset',
    differences: { ...NO_DIFFERENCES, extra: 2 },
    closingCheck: { files: 3000 },
    files: { total: 3000, transferred: 2, skipped: 2998 },
  });
  expect(await site.reportRows('extra_list')).toHaveLength(2);
});

test('a temporary that is cut while it is being written does not become the copy', async () => {
  const site = home.site({ large: 4 * MIB });
  await site.must('submit', site.job({ maxBandwidth: '1m', auditMode: 'simple' }));
  const temporary = await until('a temporary with content', () =>
    temporariesIn(site.destination)
      .map((path) => pathBuffer(site.destination, path))
      .find((path) => fs.statSync(path, { throwIfNoEntry: false })?.size > 100_000),
  );
  fs.truncateSync(temporary, 0);
  await site.must('update', 'job', '--set', 'maxBandwidth=off');
  await site.must('wait', 'job');
  await site.expectPerfectCopy();
});

test('finish waits for a source that is down when its run begins', async () => {
  const { oss, store } = await bucketWith({ file: 'text' });
  const site = home.site();
  await site.firstRun({ ...sourceKeys(store), isIncremental: true });

  oss.intercept = () => ({ cutAt: 0 });
  await site.must('finish', 'job');
  await site.untilInterrupted(/./);
  oss.intercept = (_request, serve) => serve();
  await site.must('wait', 'job');
  expect(await site.stat()).toMatchObject({ verdict: 'identical' });
});
