import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { FerryError } from '../../model/ferry-error.ts';

/** What compiling leaves, and what only an editor reads. */
const LEFT_OUT = ['obj', 'obj.target', '.deps', '*.a', '*.map', '*.ts', '*.c', '*.cc', '*.h'];

/** The arguments with which `tar` packs all that a build needs to run: itself, its packages and this Node. */
export function archiveArguments(root: string, build: string): string[] {
  return [
    ...LEFT_OUT.map((pattern) => `--exclude=${pattern}`),
    ...['-C', root, 'package.json', relative(root, build), ...packagesIn(root)],
    ...['-C', dirname(process.execPath), basename(process.execPath)],
  ];
}

/** Only a checkout has a lock file, and packages that are for development. */
function packagesIn(root: string): string[] {
  if (!existsSync(join(root, 'node_modules', 'better-sqlite3')))
    throw new FerryError('refused', `${root} does not hold its own packages; install ferry with npm install --global`);
  const lockPath = join(root, 'package-lock.json');
  if (!existsSync(lockPath)) return ['node_modules'];
  const { packages } = JSON.parse(readFileSync(lockPath, 'utf8')) as { packages: Record<string, { dev?: boolean }> };
  return Object.keys(packages).filter(
    (path) => path.lastIndexOf('node_modules/') === 0 && !packages[path]?.dev && existsSync(join(root, path)),
  );
}
