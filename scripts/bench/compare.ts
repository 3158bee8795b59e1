// Compares a local copy with the original data, without ferry's help. Each comparison uses two cores.

import { execute } from '../lab/programs.ts';

/** No name matches both patterns, so each entry is compared by at least one of two processes that skip one each. */
const HALVES = ['*[02468].bin', '*[13579].bin'];
const PACK = /^ferry-packs-[\da-f]{12}\/[^/]+\.tar$/;

/** Rejects unless both trees have the same names and contents. */
export async function compareTrees(original: string, copy: string): Promise<void> {
  const flags = ['--recursive', '--brief', '--no-dereference', '--exclude=.ferry'];
  await Promise.all(HALVES.map((half) => execute('diff', [...flags, `--exclude=${half}`, original, copy])));
}

/**
 * Rejects unless the copy's packs hold each file of the original once, with the same content, and nothing else. Every
 * file of the original must be small enough to be packed.
 */
export async function comparePacks(original: string, copy: string): Promise<void> {
  const [files, packs] = await Promise.all([listFiles(original), listFiles(copy)]);
  const loose = packs.find((path) => !PACK.test(path));
  if (loose !== undefined) throw new Error(`${copy} has ${loose} outside its packs`);

  const missing = new Set(files);
  const queue = packs.values();
  const compareQueued = async (): Promise<void> => {
    for (const pack of queue) {
      const path = `${copy}/${pack}`;
      const names = linesOf(await execute('tar', ['--list', '--file', path]));
      // Each pack repeats the headers of its files' directories.
      const surplus = names.find((name) => !name.endsWith('/') && !missing.delete(name));
      if (surplus !== undefined) throw new Error(`${path} has ${surplus}, which is repeated or not in the original`);
      await compareMembers(original, path);
    }
  };
  await Promise.all([compareQueued(), compareQueued()]);
  const [example] = missing;
  if (example !== undefined)
    throw new Error(`the packs of ${copy} lack ${missing.size} of the files, such as ${example}`);
}

async function compareMembers(original: string, pack: string): Promise<void> {
  // tar exits with 1 if it prints differences, and with 2 if it fails.
  const script = 'tar --compare --directory "$0" --file "$1" 2>&1 || [ $? = 1 ]';
  const output = await execute('sh', ['-c', script, original, pack], { LC_ALL: 'C' });
  // tar compares times to the nanosecond, which a pack need not keep.
  const difference = linesOf(output).find((line) => !line.endsWith(': Mod time differs'));
  if (difference !== undefined) throw new Error(`${pack} differs from the original: ${difference}`);
}

/** Resolves with the relative paths of everything but the directories and ferry's own folder. */
async function listFiles(root: string): Promise<string[]> {
  return linesOf(
    await execute('find', [root, '-name', '.ferry', '-prune', '-o', '!', '-type', 'd', '-printf', '%P\n']),
  );
}

function linesOf(output: string): string[] {
  return output.split('\n').slice(0, -1);
}
