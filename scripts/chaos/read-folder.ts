// Reads a folder that ferry may be changing. Paths are Latin-1 strings, and a directory's path ends with `/`.

import fs from 'node:fs';

/** Returns the content of every entry by its path. `root` ends with `/`. */
export function readFolder(root: string): Map<string, Buffer> {
  const fullPath = (path: string): Buffer => Buffer.from(root + path, 'latin1');
  const readEntry = (path: string): [string, Buffer][] => {
    if (!fs.lstatSync(fullPath(path)).isDirectory()) return [[path, fs.readFileSync(fullPath(path))]];
    return [[`${path}/`, Buffer.alloc(0)], ...walk(`${path}/`)];
  };
  const walk = (directory: string): [string, Buffer][] =>
    fs
      .readdirSync(fullPath(directory), 'latin1')
      .flatMap((name) => unlessGone(() => readEntry(directory + name)) ?? []);
  return new Map(walk(''));
}

/** Returns undefined if ferry has renamed or removed the entry just before. */
export function unlessGone<Result>(use: () => Result): Result | undefined {
  try {
    return use();
  } catch (error) {
    if (!['ENOENT', 'ENOTDIR', 'EISDIR'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
    return undefined;
  }
}
