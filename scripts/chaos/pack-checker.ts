// Checks that a job's packs can be unpacked in any order, over its loose files. It shares no code with ferry.

import { quote, type FileTree } from './file-tree.ts';

/** This holds only once the job's last run has removed the dead members. */
export function* checkPacks({ packs, looseFiles, directories }: FileTree): Generator<string> {
  const holders = new Map([...looseFiles.keys()].map((path) => [path, 'a loose file']));
  for (const [name, pack] of packs) {
    if (pack.errors !== '') yield `tar cannot read ${name}: ${pack.errors}`;
    for (const path of pack.members.keys()) {
      if (holders.has(path)) yield `${quote(path)} occurs twice: in ${name} and in ${holders.get(path)}`;
      holders.set(path, name);
    }
    for (const path of pack.directories)
      if (!directories.has(path)) yield `${name} has the directory ${quote(path)}, and the destination does not`;
  }
}
