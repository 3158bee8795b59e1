// Makes one archive that runs with no Node and no network, and prints its path. The argument is a folder for it.

import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import manifest from '../package.json' with { type: 'json' };
import { archiveArguments } from '../src/app/fleet/archive.ts';

const [folder = '.'] = process.argv.slice(2);
const stage = mkdtempSync(join(tmpdir(), 'ferry-bundle-'));
const top = `ferry-${manifest.version}`;
const root = join(stage, top);

/** The newest version of the C library that any of its programs asks for. */
function glibcNeeded(): string {
  const modules = readdirSync(root, { recursive: true, encoding: 'utf8' }).filter((path) => path.endsWith('.node'));
  const minors = ['node', ...modules].flatMap((path) =>
    Array.from(readFileSync(join(root, path), 'latin1').matchAll(/\0GLIBC_2\.(\d+)/g), ([, minor]) => Number(minor)),
  );
  return `2.${Math.max(...minors)}`;
}

try {
  mkdirSync(root);
  const own = [...manifest.files.filter((path) => !path.startsWith('dist')), 'README.md'];
  const copy = 'tar -c -f - "$@" | tar -x -f - -C "$0"';
  const packed = [...own, ...archiveArguments(process.cwd(), resolve('dist/packaged'))];
  execFileSync('bash', ['-o', 'pipefail', '-c', copy, root, ...packed], { stdio: 'inherit' });
  const licence = join(dirname(process.execPath), '..', 'LICENSE');
  if (existsSync(licence)) copyFileSync(licence, join(root, 'node.LICENSE'));

  const archive = resolve(folder, `${top}-linux-${process.arch}-glibc${glibcNeeded()}.tar.gz`);
  execFileSync('tar', ['-c', '-I', 'gzip -1', '--owner=0', '--group=0', '-f', archive, '-C', stage, top]);
  console.log(archive);
} finally {
  rmSync(stage, { recursive: true });
}
