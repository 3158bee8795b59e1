// Tests that the release packages run outside the checkout.

import fs from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { execute } from '../../scripts/lab/programs.ts';
import { Site } from '../support/site.ts';
import { KIB, manyFiles, snapshot } from '../support/trees.ts';

const lastLineOf = (output) => output.trim().split('\n').at(-1);

test('the bundle copies with no Node on the PATH, and no network', async () => {
  const site = new Site(manyFiles(10, KIB));
  const archive = lastLineOf(await execute('npm', ['run', '--silent', 'bundle', '--', site.root]));
  expect(archive).toMatch(/-linux-\w+-glibc2\.\d+\.tar\.gz$/);
  await execute('tar', ['-x', '-f', archive, '-C', site.home, '--strip-components=1']);
  const tools = join(site.root, 'tools');
  fs.mkdirSync(tools);
  for (const tool of ['bash', 'readlink', 'dirname', 'sleep', 'date'])
    fs.symlinkSync(`/bin/${tool}`, join(tools, tool));

  const args = ['copy', site.source, site.destination, '--set', 'includeRegex=f', '--set', 'timeZone=UTC+8'];
  await execute('unshare', ['--net', 'env', '-i', `PATH=${tools}`, 'bash', join(site.home, 'console.sh'), ...args]);
  expect(snapshot(site.destination)).toEqual(snapshot(site.source));
});

test("npm's tarball holds a ferry that needs no building", async () => {
  const site = new Site(manyFiles(10, KIB));
  const tarball = lastLineOf(await execute('npm', ['pack', '--silent', '--pack-destination', site.root]));
  await execute('tar', ['-x', '-f', join(site.root, tarball), '-C', site.root]);
  // Link the dependencies, because installing them again would take minutes of compiling.
  fs.symlinkSync(resolve('node_modules'), join(site.root, 'package', 'node_modules'));
  fs.symlinkSync(join(site.root, 'package', 'bin', 'ferry'), join(site.root, 'ferry'));
  for (const args of [['init'], ['copy', site.source, site.destination]])
    await execute(join(site.root, 'ferry'), args, { FERRY_HOME: site.home });
  expect(snapshot(site.destination)).toEqual(snapshot(site.source));
  expect(fs.readdirSync(join(site.home, 'conf'))).toEqual(fs.readdirSync('conf'));
});
