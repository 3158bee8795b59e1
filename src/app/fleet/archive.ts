import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { FerryError } from '../../model/ferry-error.ts';

/** Compiler output, sources and source maps are not needed at run time. */
const EXCLUDED = ['obj', 'obj.target', '.deps', '*.a', '*.map', '*.ts', '*.c', '*.cc', '*.h'];

/** Returns the arguments that make `tar` pack a build with all that it needs: its packages and this Node. */
export function archiveArguments(root: string, build: string): string[] {
  const exclusions = EXCLUDED.map((pattern) => `--exclude=${pattern}`);
  const program = ['-C', root, 'package.json', relative(root, build), ...runtimePackagesIn(root)];
  const node = ['-C', dirname(process.execPath), basename(process.execPath)];
  return [...exclusions, ...program, ...node];
}

/** A checkout also has development packages, which its lock file marks. An installed package has neither. */
function runtimePackagesIn(root: string): string[] {
  if (!existsSync(join(root, 'node_modules', 'better-sqlite3')))
    throw new FerryError('refused', `${root} does not hold its own packages; install ferry with npm install --global`);
  const lockPath = join(root, 'package-lock.json');
  if (!existsSync(lockPath)) return ['node_modules'];
  const { packages } = JSON.parse(readFileSync(lockPath, 'utf8')) as { packages: Record<string, { dev?: boolean }> };
  return Object.keys(packages).filter(
    (path) => path.lastIndexOf('node_modules/') === 0 && !packages[path]?.dev && existsSync(join(root, path)),
  );
}
