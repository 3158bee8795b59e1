// Tests `pack=tar`. GNU tar and rsync judge the result.

import fs from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ledgerBreakpoint } from '../support/ledger-breakpoint.ts';
import { manifestIn, rewriteManifest } from '../support/manifests.ts';
import { looseFilesIn, memberNamesIn, packsIn, unpackedCopyOf } from '../support/gnu-tar.ts';
import { rsyncDifferences } from '../support/rsync.ts';
import { settingsOf } from '../support/settings.ts';
import { sharedHome } from '../support/shared-home.ts';
import { Site } from '../support/site.ts';
import {
  corrupt,
  filesIn,
  KIB,
  manyFiles,
  MIB,
  NOT_UTF8_NAMES,
  ODD_NAMES,
  textsIn,
  trashIn,
  writeTree,
} from '../support/trees.ts';

const home = sharedHome();
const PACKED = { pack: 'tar' };
const MIRROR = { ...PACKED, isIncremental: true, onSourceDelete: 'trash' };
const IDENTICAL = { state: 'succeed', verdict: 'identical', sourceMayBeDeleted: true };
const remove = (root, ...paths) => paths.forEach((path) => fs.rmSync(join(root, path), { recursive: true }));
const expectUnpacksAsSource = (site) =>
  expect(rsyncDifferences(site.source, unpackedCopyOf([site.destination]))).toEqual([]);
const damage = (pack, text) => corrupt(pack, fs.readFileSync(pack).indexOf(text));

async function secondLeg(site, keys = {}) {
  const target = join(site.root, 'second');
  const job = site.job({ jobName: 'second', srcPrefix: site.destination, destPrefix: target, ...keys });
  return { target, ...(await site.ferry('run', job)) };
}

test('small files of any name go into private packs, and each has its own log line and report row', async () => {
  const names = [...ODD_NAMES, ...NOT_UTF8_NAMES].flatMap((name) => [`odd/${name}`, `${'long/'.repeat(30)}${name}`]);
  const small = { ...Object.fromEntries(names.map((name) => [name, 10])), empty: 0, block: 512, last: MIB - 1 };
  const site = home.site({ ...small, large: MIB, 'empty directory/': '' });
  fs.utimesSync(join(site.source, 'block'), new Date(-1500), new Date(-1500));
  await site.firstRun({ ...PACKED, auditMode: 'detailed' });

  const count = Object.keys(small).length + 1;
  expect(await site.stat()).toMatchObject({ ...IDENTICAL, files: { total: count, transferred: count } });
  expect(looseFilesIn(site.destination)).toEqual(['large']);
  expect(new Set(packsIn(site.destination).map((pack) => fs.statSync(pack).mode & 0o777))).toEqual(new Set([0o600]));
  expectUnpacksAsSource(site);
  expect([site.rows().length, (await site.reportRows('total_list')).length]).toEqual([count, count]);
  expect(await site.must('verify', site.destination)).toContain(`${count} files verified`);
  const { target, code } = await secondLeg(site);
  expect([code, rsyncDifferences(site.source, target)]).toEqual([0, []]);
});

test('catch-up runs send only changes, and the last run leaves no dead member', async () => {
  const kept = manyFiles(20, 10);
  const site = home.site({
    ...kept,
    edited: 'old',
    grows: 'small',
    shrinks: 2 * KIB,
    mode: 'm',
    linked: 'l',
    'gone/deep/file': 'g',
    moved: 'v',
    kind: 'k',
  });
  await site.firstRun({ ...MIRROR, packBelow: '1k' });
  expect((await site.nextRun()).files).toMatchObject({ transferred: 0 });

  remove(site.source, 'gone', 'kind');
  writeTree(site.source, { edited: 'new', grows: 2 * KIB, shrinks: 'small', added: 'a', 'kind/file': 'f' });
  fs.chmodSync(join(site.source, 'mode'), 0o600);
  fs.linkSync(join(site.source, 'linked'), join(site.source, 'other name'));
  fs.renameSync(join(site.source, 'moved'), join(site.source, 'renamed'));
  expect((await site.nextRun()).files).toMatchObject({ transferred: 9, trashed: 3, failed: 0 });
  expect(trashIn(site.destination)).toEqual({ '3/gone/deep/file': 'g', '3/moved': 'v', '3/kind': 'k' });
  expect(memberNamesIn(site.destination).filter((path) => path === 'edited')).toHaveLength(2);
  const { target } = await secondLeg(site);
  expect(rsyncDifferences(site.source, target)).toEqual([]);

  expect(await site.nextRun('finish')).toMatchObject({ ...IDENTICAL, files: { transferred: 0 } });
  expect(looseFilesIn(site.destination)).toEqual(['grows', 'linked', 'other name', 'shrinks']);
  expect(memberNamesIn(site.destination)).toEqual(
    [...Object.keys(kept), 'added', 'edited', 'kind/file', 'mode', 'renamed'].sort(),
  );
  expectUnpacksAsSource(site);
  await site.must('verify', site.destination);
  expect(Object.keys(trashIn(site.destination))).toHaveLength(3);
});

test('a stale member that the job keeps outlives its directory, a rewritten pack and a lost catalogue', async () => {
  const site = home.site({ 'dropped/deep/only': 'the only copy', edited: 'old', kept: 'k' });
  await site.firstRun({ ...PACKED, isIncremental: true });
  for (const root of [site.source, site.destination]) remove(root, 'dropped');
  writeTree(site.source, { edited: 'newer' });
  await site.must('finish', 'job');
  expect(await site.ferry('wait', 'job')).toMatchObject({ code: 1 });
  expect(await site.stat()).toMatchObject({ differences: { stale: 1 } });
  expect(textsIn(unpackedCopyOf([site.destination]))).toEqual({
    'dropped/deep/only': 'the only copy',
    edited: 'newer',
    kept: 'k',
  });

  const [{ job }] = await (await site.ledger()).runs.latest('job');
  const catalogues = filesIn(site.workdir).filter((path) => path.includes(`${job.id}.sqlite`));
  expect(catalogues).not.toEqual([]);
  remove(site.workdir, ...catalogues);
  await site.must('finish', 'job', '--set', 'onSourceDelete=trash');
  await site.must('wait', 'job');
  expect(await site.stat()).toMatchObject({ ...IDENTICAL, files: { transferred: 0, trashed: 1 } });
  expect(trashIn(site.destination)).toEqual({ '3/dropped/deep/only': 'the only copy' });
  expect(memberNamesIn(site.destination)).toEqual(['edited', 'kept']);
});

describe('the closing check copies again what lay in a pack that was', () => {
  test.each([
    ['removed', (pack) => fs.rmSync(pack), 0],
    ['cut short', (pack) => fs.truncateSync(pack, 2000), 1],
    ['edited, with its size and time kept', (pack) => damage(pack, 'second text'), 0],
  ])('%s', async (_, spoil, trashedCount) => {
    const site = home.site({ a: 'first text', b: 'second text' });
    await site.firstRun(MIRROR);
    spoil(packsIn(site.destination)[0]);
    expect(await site.nextRun('finish')).toMatchObject(IDENTICAL);
    expect(memberNamesIn(site.destination)).toEqual(['a', 'b']);
    expectUnpacksAsSource(site);
    expect(Object.keys(trashIn(site.destination))).toHaveLength(trashedCount);
  });
});

test('a pack whose time has changed is written again, and keeps the members that the source no longer has', async () => {
  const site = home.site({ stale: 'the only copy', kept: 'k' });
  await site.firstRun({ ...MIRROR, onSourceDelete: 'keep', onExtra: 'trash' });
  fs.utimesSync(packsIn(site.destination)[0], 1e9, 1e9);
  remove(site.source, 'stale');
  await site.nextRun();
  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'superset', differences: { stale: 1 } });
  expect(textsIn(unpackedCopyOf([site.destination]))).toEqual({ stale: 'the only copy', kept: 'k' });
});

test('without a closing check, a damaged pack stays and fails the run', async () => {
  const site = home.site({ damaged: 'some text', edited: 'old' });
  await site.firstRun({ ...MIRROR, closingCheck: false, onSourceDelete: 'keep' });
  damage(packsIn(site.destination)[0], 'some text');
  remove(site.source, 'damaged');
  writeTree(site.source, { edited: 'newer' });
  await site.must('finish', 'job');
  expect(await site.ferry('wait', 'job')).toMatchObject({ code: 1 });
  expect([(await site.stat()).cause, trashIn(site.destination)]).toEqual([expect.stringContaining('is damaged'), {}]);
  await site.must('finish', 'job', '--set', 'closingCheck=true');
  await site.must('wait', 'job');
  expect(memberNamesIn(site.destination)).toEqual(['edited']);
});

test('a kept member whose name a directory has taken makes the verdict differs, until it goes to the trash', async () => {
  const site = home.site({ name: 'file', kept: 'k' });
  await site.firstRun({ ...MIRROR, onSourceDelete: 'keep' });
  remove(site.source, 'name');
  writeTree(site.source, { 'name/below': 'b' });
  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'differs', sourceMayBeDeleted: false });
  await site.must('finish', 'job', '--set', 'onSourceDelete=trash');
  await site.must('wait', 'job');
  expect([(await site.stat()).verdict, trashIn(site.destination)]).toEqual(['identical', { '3/name': 'file' }]);
});

test.each(['a/b', 'a/b/small'])('a job that would read %s below the packs is refused', async (path) => {
  const site = home.site({ 'a/b/small': 's', 'a/b/large': MIB });
  await site.firstRun(PACKED);
  const { code, out, err } = await secondLeg(site, { srcPrefix: join(site.destination, path) });
  expect([code, out + err]).toEqual([
    1,
    expect.stringContaining(`lies below ${site.destination}/, whose packs may hold`),
  ]);
});

test('a recurring job is refused from the run on that finds packs above its folder', async () => {
  const site = home.site({ 'a/small': 's' });
  writeTree(site.destination, { 'a/': '' });
  const keys = { srcPrefix: join(site.destination, 'a'), isIncremental: true };
  await site.must('submit', site.job({ jobName: 'second', destPrefix: join(site.root, 'second'), ...keys }));
  await site.must('wait', 'second');
  await site.firstRun(PACKED);
  await site.must('finish', 'second');
  const { code, out, err } = await site.ferry('wait', 'second');
  expect([code, out + err]).toEqual([1, expect.stringContaining('whose packs may hold')]);
});

test('a later line that removes a directory does not hide the packed files below it', async () => {
  const site = home.site({ 'd/deep/file': 'text' });
  await site.firstRun(PACKED);
  remove(site.destination, 'd');
  const removals = ['d/deep', 'd'].map((path) => ({ path, removed: 'directory', recordedMs: Date.now() }));
  rewriteManifest(site.destination, (lines) => [...lines, ...removals]);
  expect(textsIn((await secondLeg(site)).target)).toEqual({ 'd/deep/file': 'text' });
});

test('a damaged member is not carried into a rewritten pack', async () => {
  const site = home.site({ stale: 'stale text', edited: 'old', kept: 'k' });
  await site.firstRun({ ...MIRROR, onSourceDelete: 'keep' });
  const [pack] = packsIn(site.destination);
  damage(pack, 'stale text');
  remove(site.source, 'stale');
  writeTree(site.source, { edited: 'newer' });
  expect((await site.nextRun('finish')).warnings).toEqual([expect.stringContaining('a pack was damaged')]);
  expect(memberNamesIn(site.destination)).toEqual(['edited', 'kept']);
  expect(Object.keys(trashIn(site.destination)).map((path) => basename(path))).toEqual([basename(pack)]);
});

test('verify, an audit and a second leg name each file of a damaged or missing pack', async () => {
  const site = home.site({ damaged: 'first text', lost: 'second text', good: 'third text', extra: 'fourth text' });
  await site.firstRun({ ...PACKED, taskObjectCountLimit: 1 });
  const packOf = (path) => join(site.destination, manifestIn(site.destination).lines[path].pack[0]);
  damage(packOf('damaged'), 'first text');
  fs.rmSync(packOf('lost'));
  remove(site.source, 'extra');

  const { code, out, err } = await site.ferry('verify', site.destination);
  expect([code, out + err]).toEqual([1, expect.stringMatching(/damaged: it has another checksum/)]);
  expect(out + err).toMatch(/lost: it is missing: the source lacks its pack/);
  expect(await site.ferry('run', site.job({ jobName: 'audit', jobType: 'audit' }))).toMatchObject({ code: 1 });
  expect(await site.stat('audit')).toMatchObject({
    verdict: 'differs',
    differences: { missing: 1, different: 1, extra: 1 },
  });
  const second = await secondLeg(site);
  expect([second.code, textsIn(second.target)]).toEqual([1, { good: 'third text', extra: 'fourth text' }]);
});

test('a manifest cannot name a pack outside its folder of packs', async () => {
  const site = home.site({ file: 'text' });
  await site.firstRun(PACKED);
  rewriteManifest(site.destination, ([line]) => [{ ...line, pack: [`../${line.pack[0]}`, 0, 2048] }]);
  const { code, out, err } = await site.ferry('verify', site.destination);
  expect([code, out + err]).toEqual([1, expect.stringContaining('its field pack is missing or invalid')]);
});

test('with srcManifest=ignore, the packs are copied as they lie', async () => {
  const site = home.site({ file: 'text' });
  await site.firstRun(PACKED);
  const { target } = await secondLeg(site, { srcManifest: 'ignore' });
  expect(memberNamesIn(target)).toEqual(['file']);
});

test('a file whose name is in use is replaced, and is not packed beside the other', async () => {
  const site = home.site({ 'd/taken': 'new', 'd/free': 'f' });
  writeTree(site.destination, { 'd/taken': 'old' });
  await site.firstRun(PACKED);
  expect([memberNamesIn(site.destination), textsIn(site.destination)['d/taken']]).toEqual([['d/free'], 'new']);
});

test.each([[PACKED], [{}], [{ overwriteMode: 'never' }]])(
  "another job with %j neither hides nor trashes a job's members",
  async (keys) => {
    const site = home.site({ shared: 'first', own: 'o' });
    await site.firstRun(PACKED);
    const other = join(site.root, 'other');
    writeTree(other, { shared: 'second', more: 'm' });
    await site.ferry('run', site.job({ jobName: 'other', srcPrefix: other, onExtra: 'trash', ...keys }));
    expect(site.failureCauses).toEqual({
      [`${other}/shared`]: expect.stringContaining('the job job has copied a file of this name'),
    });
    expect(textsIn(unpackedCopyOf([site.destination]))).toEqual({ shared: 'first', own: 'o', more: 'm' });
  },
);

test('a pack that a crash has left unrecorded goes to the trash, and its files are copied again', async () => {
  const site = new Site({ a: 'a', b: 'b' });
  const breakpoint = await ledgerBreakpoint(site, 'before insert on outcomes');
  await site.must('start');
  await site.must('submit', site.job(PACKED));
  await site.untilRun(() => packsIn(site.destination).length > 0);
  await breakpoint.untilHit();
  await site.kill('worker');
  breakpoint.remove();
  // Until the manifest is whole, a second leg takes a pack that no line names for data.
  expect(memberNamesIn((await siteReading(site.destination)).destination)).toEqual(['a', 'b']);

  await site.must('start');
  await site.must('wait', 'job');
  expect(await site.stat()).toMatchObject({ ...IDENTICAL, files: { transferred: 2 } });
  expect([memberNamesIn(site.destination), Object.keys(trashIn(site.destination)).length]).toEqual([['a', 'b'], 1]);
});

async function siteReading(folder) {
  const site = home.site();
  await site.firstRun({ srcPrefix: folder });
  return site;
}

test('a pack is closed when it is full', async () => {
  const site = home.site(manyFiles(20, MIB - 1));
  await site.firstRun(PACKED);
  expect(packsIn(site.destination).map((pack) => Math.round(fs.statSync(pack).size / MIB))).toEqual([16, 4]);
});

test.each([
  [{ manifest: false }, /manifest.*pack=tar needs it/],
  [{ overwriteMode: 'never' }, /overwriteMode.*with pack=tar, leave it out/],
  [{ packBelow: '5m' }, /packBelow.*over 4\.0 MiB, the limit/],
])('pack=tar refuses %j', (keys, message) => {
  expect(() => settingsOf({ ...PACKED, ...keys })).toThrow(message);
});
