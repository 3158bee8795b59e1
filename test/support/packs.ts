// Reads a packed destination with GNU tar, and without ferry's code.

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { copiesIn, scratchDirectory } from './trees.ts';

const isPack = (path) => /^ferry-packs-\w+\//.test(path);

export const packsIn = (root) => copiesIn(root).filter(isPack).sort().map((path) => join(root, path));
export const looseFilesIn = (root) => copiesIn(root).filter((path) => !isPack(path)).sort();

/** The files in all packs of a destination folder. One that two packs hold is there twice. */
export function membersIn(root) {
  const names = packsIn(root).flatMap((pack) => execFileSync('tar', ['-tf', pack], { encoding: 'utf8' }).split('\n'));
  return names.filter((name) => name !== '' && !name.endsWith('/')).sort();
}

/** Unpacks a destination folder as docs/packs.md says, and returns the new folder. */
export function unpacked(root) {
  const target = scratchDirectory();
  const flags = ['--acls', '--xattrs', '--xattrs-include=*', '--warning=none'];
  for (const pack of packsIn(root)) execFileSync('tar', ['-xpf', pack, '-C', target, ...flags]);
  execFileSync('rsync', ['-aHAXS', '--exclude=/ferry-packs-*', '--exclude=/.ferry', `${root}/`, target]);
  return target;
}
