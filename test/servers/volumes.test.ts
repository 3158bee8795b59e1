// Tests that a job recognises its folders by their volumes.

import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { probeLocalSource } from '../../src/stores/fs/local/probe.ts';
import { Disk, mount, mountTmpfs, unmount } from '../support/mounts.ts';
import { Site } from '../support/site.ts';
import { filesIn, KIB, manyFiles, modesIn, snapshot, writeTree } from '../support/trees.ts';

const INCREMENTAL = { isIncremental: true, excludeRegex: 'lost\\+found' };
const copyTree = (from, to) => execFileSync('cp', ['-a', `${from}/.`, to]);
const differences = (from, to) =>
  execFileSync('rsync', ['-naciO', '--exclude=lost+found', `${from}/`, `${to}/`], { encoding: 'utf8' });

test.each(['ext4', 'xfs'])("%s disks that come back on each other's devices need no operator", async (type) => {
  const site = new Site();
  const [source, pool] = [new Disk(type).mountAt(site.source), new Disk(type).mountAt(site.destination)];
  writeTree(site.source, manyFiles(20, KIB));
  site.setSystemKeys({ storagePools: site.destination });
  await site.firstRun(INCREMENTAL);
  await site.must('stop');
  for (const disk of [source, pool]) disk.unmount();
  pool.mountAt(site.destination);
  source.mountAt(site.source);
  writeTree(site.source, { new: 1 });
  await site.must('start');
  expect(await site.nextRun('finish')).toMatchObject({ state: 'succeed', files: { transferred: 1, skipped: 20 } });
});

test.each(['source', 'destination'])(
  'another disk as the %s interrupts the next run, and once accepted is compared afresh',
  async (side) => {
    const site = new Site();
    const old = new Disk().mountAt(site[side]);
    writeTree(site.source, { ...manyFiles(20, KIB), edited: 'old', 'empty/': '' });
    await site.firstRun(INCREMENTAL);
    const [other, staging] = [new Disk(), join(site.root, 'staging')];
    other.mountAt(staging);
    copyTree(site[side], staging);
    fs.writeFileSync(join(staging, 'edited'), 'new');
    execFileSync('touch', ['-r', join(site[side], 'edited'), join(staging, 'edited')]);
    if (side === 'destination') fs.rmdirSync(join(staging, 'empty'));
    for (const disk of [old, other]) disk.unmount();
    other.mountAt(site[side]);

    const before = snapshot(site.destination);
    await site.must('trigger', 'job');
    await site.untilInterrupted(new RegExp(`the ${side} .* was on the volume ext4 .*resume JOB --accept`));
    expect(snapshot(site.destination)).toEqual(before);
    await site.must('resume', 'job', '--accept');
    await site.must('wait', 'job');
    expect(await site.stat()).toMatchObject({ run: 2, files: { transferred: 1, skipped: 20 } });
    expect(differences(site.source, site.destination)).toBe('');
    expect(await site.ferry('resume', 'job', '--accept')).toMatchObject({ code: 1 });
    expect(await site.nextRun('finish')).toMatchObject({ state: 'succeed', files: { transferred: 0 } });
  },
);

test('a volume that is mounted in the middle of a probe is not taken for the known one', () => {
  const { source } = new Site();
  mountTmpfs(source, '1m');
  const location = { type: 'local', prefix: `${source}/` };
  const history = {
    accepted: [],
    mountPointsInUse: {},
    walks: () => true,
    previous: probeLocalSource(location).profile,
  };
  const { opendirSync } = fs;
  const spy = vi.spyOn(fs, 'opendirSync').mockImplementationOnce((path) => {
    mountTmpfs(source, '1m');
    return opendirSync(path);
  });
  onTestFinished(() => spy.mockRestore());
  expect(() => probeLocalSource(location, history)).toThrow('is now on tmpfs');
});

test('a pool that is swapped in mid-run gets no byte, and once accepted gets every file', async () => {
  const site = new Site(manyFiles(200, KIB));
  const old = new Disk().mountAt(site.destination);
  site.setSystemKeys({ storagePools: site.destination });
  await site.must('start');
  await site.must('submit', site.job({ maxFilesPerSecond: 20 }));
  const waiting = site.ferry('wait', 'job');
  await site.untilRun((run) => run.files.transferred > 0);
  old.unmount();
  new Disk().mountAt(site.destination);
  await site.untilInterrupted(/was on the volume/);
  expect(filesIn(site.destination)).toEqual([]);
  expect((await site.status()).pools).toMatchObject([{ state: 'another volume' }]);

  await site.must('update', 'job', '--set', 'maxFilesPerSecond=off');
  await site.must('resume', 'job', '--accept');
  expect(await waiting).toMatchObject({ code: 0 });
  expect(differences(site.source, site.destination)).toBe('');
  expect(await site.status()).toMatchObject({ jobs: [{ state: 'succeed', run: 2 }], pools: [{ state: 'ok' }] });
});

test('a mount below the source that drops out interrupts the job, and fails an audit', async () => {
  const site = new Site({ top: 1 });
  const below = join(site.source, 'volume');
  const disk = new Disk().mountAt(below);
  writeTree(below, { old: 1 });
  await site.firstRun(INCREMENTAL);
  writeTree(below, { new: 1 });
  disk.unmount();
  await site.must('finish', 'job');
  await site.untilInterrupted(/holds volume, which .* put the mount back/);
  const audit = await site.ferry('run', site.job({ jobName: 'audit', jobType: 'audit' }));
  expect(audit).toMatchObject({ code: 1, err: expect.stringContaining('is not mounted') });
  disk.mountAt(below);
  await site.must('wait', 'job');
  expect(differences(site.source, site.destination)).toBe('');
});

test('a pool that is not mounted is known as such, though the folder above it is a mount', async () => {
  const site = new Site({ file: 1 });
  const pool = join(site.root, 'pools/one');
  mountTmpfs(join(site.root, 'pools'), '8m');
  const disk = new Disk().mountAt(pool);
  site.setSystemKeys({ storagePools: pool });
  expect(await site.must('deploy')).toMatch(/Pool .*:ok, .*, volume ext4 \w+\n/);
  disk.unmount();
  expect((await site.status()).pools).toMatchObject([{ state: 'not mounted' }]);
  const job = site.job({ destPrefix: join(pool, 'data') });
  expect(await site.ferry('check', job)).toMatchObject({ code: 1, err: expect.stringContaining('is not mounted') });
  const running = site.ferry('run', job);
  await site.untilInterrupted(/is not mounted/);
  expect(fs.readdirSync(pool)).toEqual([]);
  disk.mountAt(pool);
  expect(await running).toMatchObject({ code: 0 });
});

test('a mount point of fstab that is not mounted is not written to', async () => {
  const site = new Site({ file: 1 });
  const fstab = join(site.root, 'fstab');
  fs.mkdirSync(site.destination);
  fs.writeFileSync(fstab, `UUID=1234 ${site.destination} ext4 defaults 0 2\n`);
  site.launcher = ['unshare', '--mount', 'sh', '-c', `mount --bind ${fstab} /etc/fstab && exec "$@"`, 'sh'];
  void site.ferry('run', site.job({ destPrefix: join(site.destination, 'data') }));
  await site.untilInterrupted(/in \/etc\/fstab and is not mounted/);
  expect(fs.readdirSync(site.destination)).toEqual([]);
});

test.each(['', 'inner'])('a destination that is the source folder "%s" under another name is refused', async (path) => {
  const site = new Site({ 'inner/file': 1 });
  fs.mkdirSync(site.destination);
  mount('--bind', join(site.source, path), site.destination);
  onTestFinished(() => unmount(site.destination));
  const before = [snapshot(site.source), modesIn(site.source)];
  expect(await site.ferry('run', site.job())).toMatchObject({ code: 1, err: expect.stringContaining('one folder') });
  expect([snapshot(site.source), modesIn(site.source)]).toEqual(before);
});

test('a full working directory is named as the cause, and the job goes on once there is room', async () => {
  const site = new Site(manyFiles(300, 1));
  mountTmpfs(site.workdir, '16m');
  await site.must('start');
  await site.must('submit', site.job({ maxFilesPerSecond: 20 }));
  await site.untilRun((run) => run.files.transferred > 0);
  expect(() => fs.writeFileSync(join(site.workdir, 'filler'), Buffer.alloc(16 * KIB * KIB))).toThrow('ENOSPC');
  expect(await site.stat()).toMatchObject({
    phase: 'interrupted',
    cause: expect.stringContaining(`${site.workdir} is full`),
  });
  fs.rmSync(join(site.workdir, 'filler'));
  await site.must('update', 'job', '--set', 'maxFilesPerSecond=off');
  await site.must('wait', 'job');
  await site.expectPerfectCopy();
});
