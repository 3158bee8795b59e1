// Reads a pack with GNU tar.

import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readFolder } from './read-folder.ts';

export interface Unpacked {
  /** Each entry by its path, as in `readFolder`. Of a damaged pack, these are the ones that tar could still read. */
  readonly contents: Map<string, Buffer>;
  /** What tar has complained of. A name that the pack has twice is such an error. */
  readonly errors: string;
}

export function unpack(pack: Buffer): Unpacked {
  const folder = fs.mkdtempSync(join(tmpdir(), 'ferry-unpacked-'));
  try {
    const [archive, tree] = [join(folder, 'pack.tar'), join(folder, 'tree')];
    fs.writeFileSync(archive, pack);
    fs.mkdirSync(tree);
    const { error, status, stderr } = spawnSync('tar', ['-xf', archive, '-C', tree, '--keep-old-files', '--touch']);
    if (error) throw error;
    return { contents: readFolder(`${tree}/`), errors: status === 0 ? '' : String(stderr) };
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}
