// Tests that a copy has its source's hard links and holes, in the first run and as the source changes.

import fs from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { SeededRandom } from '../../scripts/chaos/seeded-random.ts';
import { rsyncDifferences } from '../support/rsync.ts';
import { sharedHome } from '../support/shared-home.ts';
import { Site } from '../support/site.ts';
import {
  allocatedBytesOf,
  filesIn,
  inodesIn,
  KIB,
  manyFiles,
  MIB,
  temporariesIn,
  textsIn,
  writeSparseFile,
  writeTree,
} from '../support/trees.ts';

const home = sharedHome();

const link = (root, from, to) => fs.linkSync(join(root, from), join(root, to));
const expectFaithful = (site) => expect(rsyncDifferences(site.source, site.destination)).toEqual([]);

test('the names of a file are linked across tasks and runs, and its bytes are sent once', async () => {
  const site = home.site({ ...manyFiles(30, KIB, 10), 'all/': '', 'later/': '' });
  for (const path of filesIn(site.source)) link(site.source, path, `all/${path.slice(3)}`);
  fs.symlinkSync('d0/f0', join(site.source, 'symlink'));
  link(site.source, 'symlink', 'all/symlink');
  await site.firstRun({ isIncremental: true, taskObjectCountLimit: 4 });
  expectFaithful(site);
  expect(await site.stat()).toMatchObject({ files: { transferred: 62 }, notKept: {} });
  expect((await site.summary()).verification).toMatchObject({ 'hard-link': 31 });

  const before = inodesIn(site.destination);
  writeTree(site.source, { single: KIB });
  link(site.source, 'd1/f10', 'later/third');
  await site.nextRun();
  link(site.source, 'single', 'later/second');
  const { single } = inodesIn(site.destination);
  expect(await site.nextRun('finish')).toMatchObject({ verdict: 'identical' });
  expectFaithful(site);
  expect(inodesIn(site.destination)).toMatchObject({ ...before, single, 'later/second': single });
});

test('a name that is given a file of its own leaves the copies of the other names as they are', async () => {
  const site = home.site({ first: 'shared' });
  for (const name of ['second', 'third']) link(site.source, 'first', name);
  await site.firstRun({ isIncremental: true });
  fs.rmSync(join(site.source, 'first'));
  fs.writeFileSync(join(site.source, 'first'), 'its own', { mode: 0o600 });
  await site.nextRun();
  expectFaithful(site);
  fs.appendFileSync(join(site.source, 'third'), ' and edited');
  await site.nextRun();
  expect(textsIn(site.destination)).toEqual({
    first: 'its own',
    second: 'shared and edited',
    third: 'shared and edited',
  });
  expectFaithful(site);
});

test.each([1, 2, 3])('seed %i: each run follows links that are made, broken, edited and renamed', async (seed) => {
  const random = new SeededRandom(`${seed}`);
  const site = home.site(manyFiles(12, 10, 4));
  const pick = () => join(site.source, random.pick(filesIn(site.source)));
  const newPath = () => join(site.source, `d${random.below(3)}/n${random.below(1e9)}`);
  const replaceWith = (make) => {
    const [path, temporary] = [pick(), newPath()];
    make(temporary, path);
    fs.renameSync(temporary, path);
    fs.rmSync(temporary, { force: true });
  };
  const changes = [
    () => fs.linkSync(pick(), newPath()),
    () => fs.linkSync(pick(), newPath()),
    () => fs.appendFileSync(pick(), 'more'),
    () => fs.chmodSync(pick(), random.pick([0o600, 0o640, 0o755])),
    () => fs.renameSync(pick(), newPath()),
    () => fs.rmSync(pick()),
    () => replaceWith((temporary) => fs.linkSync(pick(), temporary)),
    () => replaceWith((temporary, path) => fs.cpSync(path, temporary, { preserveTimestamps: true })),
  ];
  for (let count = 0; count < 8; count += 1) changes[0]();
  await site.firstRun({ isIncremental: true, onSourceDelete: 'trash', maxDeletePercent: 100, taskObjectCountLimit: 3 });
  for (const command of ['trigger', 'trigger', 'finish']) {
    for (let count = 0; count < 8; count += 1) random.pick(changes)();
    await site.nextRun(command);
    expectFaithful(site);
  }
  expect((await site.stat()).verdict).toBe('identical');
});

test('copies that were made without their links are joined, and an audit names them until then', async () => {
  const site = home.site({ first: 'shared' });
  link(site.source, 'first', 'second');
  await site.firstRun({ isIncremental: true, preserve: 'mode' });
  expect(new Set(Object.values(inodesIn(site.destination))).size).toBe(2);
  const audit = () => site.ferry('run', site.job({ jobName: 'audit', jobType: 'audit' }));
  expect(await audit()).toMatchObject({ code: 1, err: expect.stringContaining('hard link') });
  await site.must('update', 'job', '--set', 'preserve=mode,hardlinks');
  await site.nextRun('finish');
  expectFaithful(site);
  expect(await audit()).toMatchObject({ code: 0 });
});

test.each([0, 1])('a copy with %i further names and one in a snapshot is not changed in place', async (count) => {
  const site = home.site({ file: 'content' });
  if (count > 0) link(site.source, 'file', 'other');
  await site.firstRun({ isIncremental: true });
  link(site.root, 'destination/file', 'snapshot');
  const { mode } = fs.statSync(join(site.root, 'snapshot'));
  fs.chmodSync(join(site.source, 'file'), 0o700);
  await site.nextRun('finish');
  expectFaithful(site);
  expect(fs.statSync(join(site.root, 'snapshot')).mode).toBe(mode);
});

test("isSkipExistFile neither replaces someone's file for a link, nor gives it set-id bits", async () => {
  const site = home.site({ linked: 'source', program: 'source' });
  link(site.root, 'source/linked', 'backup');
  fs.chmodSync(join(site.source, 'program'), 0o4755);
  writeTree(site.destination, { linked: 'theirs', program: 'theirs' });
  for (const root of [site.source, site.destination]) fs.utimesSync(join(root, 'program'), 1e9, 1e9);
  await site.firstRun({ isSkipExistFile: true });
  expect(textsIn(site.destination)).toEqual({ linked: 'theirs', program: 'theirs' });
  expect(fs.statSync(join(site.destination, 'program')).mode & 0o6000).toBe(0);
  expect(await site.stat()).toMatchObject({ skips: { 'exists-different': 2 }, verdict: 'differs' });
});

test('links are whole after kill -9 in any phase', async () => {
  const site = new Site({ ...manyFiles(20, KIB, 10), 'all/': '' });
  for (const path of filesIn(site.source)) link(site.source, path, `all/${path.slice(3)}`);
  await site.must('start');
  await site.must('submit', site.job({ taskObjectCountLimit: 4, maxFilesPerSecond: 10 }));
  for (const count of [5, 25]) {
    await site.untilRun((run) => run.files.transferred >= count);
    await site.kill('master', 'worker');
    await site.must('start');
  }
  await site.must('wait', 'job');
  expectFaithful(site);
  expect([(await site.stat()).files.transferred, temporariesIn(site.destination)]).toEqual([40, []]);
});

test.each(['simple', 'detailed'])('with auditMode=%s, holes stay holes wherever they lie', async (auditMode) => {
  const site = home.site();
  const shapes = {
    empty: [40 * MIB, []],
    ends: [40 * MIB, [0, 40 * MIB - 100]],
    middle: [40 * MIB + 1, [17 * MIB - 50]],
    small: [100 * KIB, [50 * KIB]],
  };
  for (const [name, shape] of Object.entries(shapes)) writeSparseFile(join(site.source, name), ...shape);
  await site.must('run', site.job({ auditMode }));
  expectFaithful(site);
  for (const name of Object.keys(shapes))
    expect(allocatedBytesOf(join(site.destination, name)), name).toBeLessThan(32 * KIB);
});

test('a terabyte of holes is neither read, nor limited, nor counted as needed space', async () => {
  const site = home.site();
  writeSparseFile(join(site.source, 'image'), MIB * MIB, [0, 500_000 * MIB]);
  const job = site.job({ auditMode: 'detailed', maxBandwidth: '1m' });
  expect(JSON.parse(await site.must('check', job, '--json')).neededBytes).toBeLessThan(MIB);
  await site.must('run', job);
  const copy = join(site.destination, 'image');
  expect([fs.statSync(copy).size, allocatedBytesOf(copy) < MIB]).toEqual([MIB * MIB, true]);
});

test('an audit finds data in the copy where its source has a hole', async () => {
  const site = home.site();
  writeSparseFile(join(site.source, 'image'), 40 * MIB, [0]);
  writeTree(site.destination, {});
  writeSparseFile(join(site.destination, 'image'), 40 * MIB, [0, 30 * MIB]);
  for (const root of [site.source, site.destination]) fs.utimesSync(join(root, 'image'), 1e9, 1e9);
  const ended = await site.ferry('run', site.job({ jobType: 'audit', auditMode: 'detailed' }));
  expect(ended).toMatchObject({ code: 1, err: expect.stringContaining('image') });
});

test('a sparse copy goes on after kill -9, and has the checksum of its dense twin', async () => {
  const site = new Site();
  const offsets = Array.from({ length: 400 }, (_, index) => index * 256 * KIB);
  writeSparseFile(join(site.source, 'sparse'), 110 * MIB, offsets);
  site.limitBandwidth(300 * KIB);
  await site.must('start');
  await site.must('submit', site.job({ isIncremental: true, auditMode: 'detailed' }));
  await site.untilRun((run) => run.bytes.partial > 0);
  await site.kill('worker');
  site.setSystemKeys({});
  await site.must('start');
  await site.must('wait', 'job');
  expectFaithful(site);
  expect(allocatedBytesOf(join(site.destination, 'sparse'))).toBeLessThan(4 * MIB);
  fs.writeFileSync(join(site.source, 'dense'), fs.readFileSync(join(site.source, 'sparse')));
  await site.nextRun();
  const [dense, sparse] = (await site.reportRows('total_list', '--full')).map((row) => /CRC\w+:\w+/.exec(row[0])[0]);
  expect(sparse).toBe(dense);
});

test('a link does not replace the file that it leads to', async () => {
  const site = new Site({ file: 1 });
  const moved = { absolute: 'a', relative: 'r', indirect: 'i' };
  writeTree(site.destination, { ...moved, other: 'o' });
  fs.symlinkSync(site.destination, join(site.root, 'alias'));
  const links = {
    absolute: join(site.destination, 'absolute'),
    relative: '../destination/relative',
    indirect: '../alias/indirect',
    other: 'file',
  };
  for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, join(site.source, name));
  expect((await site.ferry('run', site.job({ symlinks: 'preserve' }))).code).toBe(1);
  for (const [name, text] of Object.entries(moved))
    expect(fs.readFileSync(join(site.destination, name), 'utf8')).toBe(text);
  expect(fs.readlinkSync(join(site.destination, 'other'))).toBe('file');
});

test('nor does it by a rename, as a further name of another link, or through the trash', async () => {
  const site = new Site({ file: 1, 'directory/inside': 'i' });
  const linkTo = (name, link) => fs.symlinkSync(join(site.destination, name), join(site.source, link));
  linkTo('renamed', 'old-name');
  linkTo('second', 'first');
  writeTree(site.destination, { renamed: 'r', second: 's' });
  await site.firstRun({ onSourceDelete: 'trash', overwriteMode: 'always', isIncremental: true });
  fs.renameSync(join(site.source, 'old-name'), join(site.source, 'renamed'));
  fs.linkSync(join(site.source, 'first'), join(site.source, 'second'));
  fs.rmSync(join(site.source, 'directory'), { recursive: true });
  linkTo('directory', 'directory');
  await site.must('finish', 'job');
  expect((await site.ferry('wait', 'job')).code).toBe(1);
  const texts = ['renamed', 'second', 'directory/inside'].map((path) =>
    fs.readFileSync(join(site.destination, path), 'utf8'),
  );
  expect(texts).toEqual(['r', 's', 'i']);
});

test('links that lead to each other through the destination, or through its link of that name, replace nothing', async () => {
  const site = new Site({ file: 1 });
  writeTree(site.destination, { a: 'a', b: 'b', v1: 'v1' });
  fs.symlinkSync('v1', join(site.destination, 'current'));
  for (const [link, name] of Object.entries({ a: 'b', b: 'a', current: 'current', sound: 'file' }))
    fs.symlinkSync(join(site.destination, name), join(site.source, link));
  expect((await site.ferry('run', site.job())).code).toBe(1);
  expect(
    Object.keys(site.failureCauses)
      .map((path) => basename(path))
      .sort(),
  ).toEqual(['a', 'b', 'current']);
  const texts = ['a', 'b', 'current'].map((path) => fs.readFileSync(join(site.destination, path), 'utf8'));
  expect(texts).toEqual(['a', 'b', 'v1']);
});

test('a link to an extra file that goes to the trash fails the job, also after a retry', async () => {
  const site = new Site({ file: 1 });
  writeTree(site.destination, { 'archive/big': 'the only copy' });
  fs.symlinkSync(join(site.destination, 'archive/big'), join(site.source, 'big'));
  expect((await site.firstRun({ onExtra: 'trash' })).code).toBe(1);
  await site.must('retry', 'job');
  expect((await site.ferry('wait', 'job')).code).toBe(1);
  expect(await site.must('errors', 'job')).toContain('may move to the trash');
});

test('so does a link to a copy that has become stale', async () => {
  const site = new Site({ big: 1, other: 1 });
  writeTree(site.destination, { archived: 1 });
  fs.symlinkSync(join(site.destination, 'archived'), join(site.source, 'sound'));
  expect((await site.firstRun({ onSourceDelete: 'trash', isIncremental: true, maxDeletePercent: 100 })).code).toBe(0);
  fs.rmSync(join(site.source, 'big'));
  fs.symlinkSync(join(site.destination, 'big'), join(site.source, 'big.moved'));
  await site.must('finish', 'job');
  expect((await site.ferry('wait', 'job')).code).toBe(1);
  expect(Object.keys(site.failureCauses).map((path) => basename(path))).toEqual(['big.moved']);
});

test('a tree with links to its final place is copied, and a foreign file that a link replaces goes to the trash', async () => {
  const site = new Site({ 'v1/tool': 'tool' });
  writeTree(site.destination, { current: 'foreign' });
  fs.symlinkSync(join(site.destination, 'current/tool'), join(site.source, 'a-tool'));
  fs.symlinkSync('v1', join(site.source, 'current'));
  expect((await site.firstRun({ onExtra: 'trash' })).code).toBe(0);
  expect(fs.readFileSync(join(site.destination, 'a-tool'), 'utf8')).toBe('tool');
  const trash = join(site.destination, '.ferry/trash');
  const trashed = fs.readdirSync(trash, { recursive: true }).find((path) => basename(path) === 'current');
  expect(fs.readFileSync(join(trash, trashed), 'utf8')).toBe('foreign');
});

test('a renamed directory stays at the destination if its old name has become a link to it', async () => {
  const site = new Site({ 'project/plan': 'plan', other: 1 });
  fs.symlinkSync('plan', join(site.source, 'project/latest'));
  await site.firstRun({ onSourceDelete: 'trash', isIncremental: true, maxDeletePercent: 100 });
  fs.renameSync(join(site.source, 'project'), join(site.source, 'project.old'));
  fs.symlinkSync(join(site.destination, 'project'), join(site.source, 'project'));
  await site.must('finish', 'job');
  expect((await site.ferry('wait', 'job')).code).toBe(1);
  expect(fs.readFileSync(join(site.source, 'project/latest'), 'utf8')).toBe('plan');
});
