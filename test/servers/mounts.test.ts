import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Site, until } from '../support/site.ts';
import { filesIn, KIB, manyFiles, MIB, plant } from '../support/trees.ts';

const mount = (...words) => execFileSync('mount', words);
const unmount = (path) => execFileSync('umount', ['--lazy', path]);

function mountTmpfs(path, size) {
  fs.mkdirSync(path);
  mount('-t', 'tmpfs', '-o', `size=${size}`, 'tmpfs', path);
  onTestFinished(() => unmount(path));
}

test('a full destination interrupts the job, which goes on by itself once there is room', async () => {
  const site = new Site({ ...manyFiles(200, 20 * KIB), large: 8 * MIB });
  mountTmpfs(site.destination, '3m');
  const running = site.ferry('run', site.job());
  await until('the interruption', () => /interrupted.*no space left/.test(running.said()));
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
  plant(site.source, manyFiles(300, 4 * KIB));
  site.limit(50 * KIB);
  const running = site.ferry('run', site.job());
  await site.untilRun((run) => run.files.transferred > 0);

  unmount(site[side]);
  await until('the interruption', () => /interrupted.*put the mount back/.test(running.said()));
  expect(await site.stat()).toMatchObject({ state: 'running', files: { failed: 0, skipped: 0 } });
  expect(filesIn(site[side])).toEqual([]);

  mount('--bind', pool, site[side]);
  onTestFinished(() => unmount(site[side]));
  site.system({});
  expect((await running).code).toBe(0);
  await site.expectPerfectCopy();
});
