// Makes an archive of ferry that needs no installed Node and no network, and prints its path. The argument is the
// folder to write it to.

import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import manifest from '../package.json' with { type: 'json' };
import { archiveArguments } from '../src/app/fleet/archive.ts';

const [folder = '.'] = process.argv.slice(2);
const stagingFolder = mkdtempSync(join(tmpdir(), 'ferry-bundle-'));
const topFolder = `ferry-${manifest.version}`;
const root = join(stagingFolder, topFolder);

/** Returns the newest glibc version that Node or any native module in the archive requires. */
function requiredGlibcVersion(): string {
  const modules = readdirSync(root, { recursive: true, encoding: 'utf8' }).filter((path) => path.endsWith('.node'));
  const minorVersions = ['node', ...modules].flatMap((path) =>
    Array.from(readFileSync(join(root, path), 'latin1').matchAll(/\0GLIBC_2\.(\d+)/g), ([, minor]) => Number(minor)),
  );
  return `2.${Math.max(...minorVersions)}`;
}

try {
  mkdirSync(root);
  const ownFiles = [...manifest.files.filter((path) => !path.startsWith('dist')), 'README.md'];
  const copyScript = 'tar -c -f - "$@" | tar -x -f - -C "$0"';
  const packed = [...ownFiles, ...archiveArguments(process.cwd(), resolve('dist/packaged'))];
  execFileSync('bash', ['-o', 'pipefail', '-c', copyScript, root, ...packed], { stdio: 'inherit' });
  const licence = join(dirname(process.execPath), '..', 'LICENSE');
  if (existsSync(licence)) copyFileSync(licence, join(root, 'node.LICENSE'));

  const archive = resolve(folder, `${topFolder}-linux-${process.arch}-glibc${requiredGlibcVersion()}.tar.gz`);
  execFileSync('tar', ['-c', '-I', 'gzip -1', '--owner=0', '--group=0', '-f', archive, '-C', stagingFolder, topFolder]);
  console.log(archive);
} finally {
  rmSync(stagingFolder, { recursive: true });
}
