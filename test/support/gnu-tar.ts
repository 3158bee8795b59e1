// Unpacks a packed destination as an operator would, without ferry.

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { copiesIn, scratchDirectory } from './trees.ts';

const PACK = /^ferry-packs-[\da-f]{12}\/[\da-f-]+\.tar$/;

export const packFilesIn = (folder) => copiesIn(folder).filter((path) => PACK.test(path));
export const packsIn = (folder) =>
  packFilesIn(folder)
    .sort()
    .map((path) => join(folder, path));
export const looseFilesIn = (folder) =>
  copiesIn(folder)
    .filter((path) => !PACK.test(path))
    .sort();

/** Returns the paths of the files in a folder's packs. It throws if tar cannot read a pack to its end. */
export function memberNamesIn(folder) {
  const namesIn = (pack) => execFileSync('tar', ['-tf', join(folder, pack)], { encoding: 'utf8' }).split('\n');
  return packFilesIn(folder)
    .flatMap(namesIn)
    .filter((name) => name !== '' && !name.endsWith('/'))
    .sort();
}

/**
 * Returns a new folder with the loose files and the members of these folders. By default, it throws if a member's name is
 * taken. The directories are copied again at the end, since tar changes their times.
 */
export function unpackedCopyOf(folders, onTakenName = '--keep-old-files') {
  const copy = join(scratchDirectory(), 'unpacked');
  const copyLoose = (...options) => {
    for (const folder of folders)
      execFileSync('rsync', [
        '-aHAXS',
        '--exclude=/.ferry',
        '--exclude=/ferry-packs-*',
        ...options,
        `${folder}/`,
        copy,
      ]);
  };
  copyLoose();
  for (const folder of folders)
    for (const pack of packFilesIn(folder))
      execFileSync('tar', [
        '-xpf',
        join(folder, pack),
        '-C',
        copy,
        onTakenName,
        '--acls',
        '--xattrs',
        '--xattrs-include=*',
        '--warning=none',
      ]);
  copyLoose('--include=*/', '--exclude=*');
  return copy;
}
