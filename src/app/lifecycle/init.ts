import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PACKAGE_ROOT } from '../../process/programs.ts';
import type { Context } from '../context.ts';

export interface InitResult {
  readonly folder: string;
  readonly writtenCount: number;
  readonly keptCount: number;
}

/** Writes the example job files and settings into the home's `conf/`. It keeps the files that are there already. */
export function initHome({ home }: Context): InitResult {
  const examples = join(PACKAGE_ROOT, 'conf');
  const folder = join(home.directory, 'conf');
  const names = readdirSync(examples).filter((name) => /\.(cfg|list|properties)$/.test(name));
  const missing = names.filter((name) => !existsSync(join(folder, name)));
  mkdirSync(folder, { recursive: true });
  for (const name of missing) {
    const example = readFileSync(join(examples, name), 'utf8');
    // Every setting is commented out. The package may be a home itself, and this home must not share its ledger.
    const text = name === 'sys.properties' ? example.replace(/^(?=[^#\r\n])/gm, '#') : example;
    writeFileSync(join(folder, name), text, { mode: 0o600 });
  }
  return { folder, writtenCount: missing.length, keptCount: names.length - missing.length };
}
