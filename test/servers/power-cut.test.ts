// Simulates power cuts. The image file of a loop device holds only what its file system has written out, so a copy of
// the image is what that disk would hold after a power cut.

import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Operator, signal } from '../../scripts/chaos/operator.ts';
import { unpackedCopyOf } from '../support/gnu-tar.ts';
import { mount, unmount } from '../support/mounts.ts';
import { Site, until } from '../support/site.ts';
import { KIB, manyFiles, MIB, snapshot } from '../support/trees.ts';

class Disk {
  constructor(image, path) {
    Object.assign(this, { image, path });
    execFileSync('mkfs.ext4', ['-q', '-E', 'lazy_itable_init=0,lazy_journal_init=0', image, '256M']);
    fs.mkdirSync(path, { recursive: true });
    this.mount();
    onTestFinished(() => unmount(path));
  }

  /**
   * The mount options turn off ext4's periodic commit and its heuristics, which both protect programs that do not
   * fsync.
   */
  mount() {
    mount('-o', 'loop,commit=3600,noauto_da_alloc', this.image, this.path);
  }

  cutPower() {
    execFileSync('cp', ['--sparse=always', this.image, `${this.image}.cut`]);
  }

  powerOn() {
    unmount(this.path);
    fs.renameSync(`${this.image}.cut`, this.image);
    this.mount();
  }
}

const isStopped = (pid) =>
  fs
    .readdirSync(`/proc/${pid}/task`)
    .every((thread) => /\) [TZ]/.test(fs.readFileSync(`/proc/${pid}/task/${thread}/stat`, 'utf8')));

// The second case has no bandwidth limit, because only then is a small file copied in one step.
test.each([
  ['maxBandwidth', '2m', 'off', { ...manyFiles(1500, 8 * KIB), large: 100 * MIB }],
  ['maxFilesPerSecond', '200', 'off', manyFiles(6000, 8 * KIB)],
  ['maxFilesPerSecond', '200', 'tar', manyFiles(6000, 8 * KIB)],
])(
  'after power cuts under %s=%s with pack=%s, every counted file is on the disk, and no partial file has its real name',
  async (limit, rate, pack, tree) => {
    const site = new Site(tree);
    const disks = [new Disk(join(site.root, 'pool.img'), join(site.root, 'pool'))];
    disks.push(new Disk(join(site.root, 'home.img'), site.workdir));
    site.destination = join(disks[0].path, 'copy');
    const operator = new Operator('', site.home, '', []);
    const original = snapshot(site.source);
    await site.must('submit', site.job({ taskObjectSizeLimit: '20m', [limit]: rate, pack }));
    const counts = async () => {
      const { files, bytes } = await site.stat();
      return [files.transferred, bytes.transferred + bytes.partial];
    };

    let files = 0;
    let bytes = 0;
    for (let cut = 0; cut < 4; cut += 1) {
      await site.must('start');
      const before = bytes;
      await until('progress', async () => ([files, bytes] = await counts())[1] > before + MIB);
      const pids = operator.pids();
      signal(pids, 'SIGSTOP');
      await until('each call to end', () => pids.every(isStopped));
      const logged = site.rows().map((row) => row[4].slice(site.source.length + 1));
      for (const disk of disks) disk.cutPower();
      signal(pids, 'SIGKILL');
      await until('all to end', () => operator.pids().length === 0);
      for (const disk of disks) disk.powerOn();

      const copy = pack === 'tar' ? unpackedCopyOf([site.destination], '--overwrite') : site.destination;
      const named = Object.entries(snapshot(copy)).filter(([path]) => !/\/$|\.ferry-/.test(path));
      expect(named).toEqual(named.map(([path]) => [path, original[path]]));
      expect(logged.filter((path) => !named.some(([name]) => name === path))).toEqual([]);
      const [filesAfter, bytesAfter] = await counts();
      expect([filesAfter >= files, bytesAfter >= bytes, named.length >= filesAfter]).toEqual([true, true, true]);
      bytes = bytesAfter;
    }
    await site.must('update', 'job', '--set', `${limit}=off`);
    await site.must('start');
    await site.must('wait', 'job');
    if (pack === 'tar') site.destination = unpackedCopyOf([site.destination]);
    await site.expectPerfectCopy();
    await site.must('stop');
  },
);
