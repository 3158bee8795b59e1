import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Role } from '../model/member.ts';

/** Programs that touch a job's paths, and so run only in the threads of an isolated process. */
export type ThreadProgram = 'scanner' | 'copier' | 'helper' | 'api';

/** The build puts every program, and every shared chunk such as this one, side by side. */
export const BUILD = fileURLToPath(new URL('.', import.meta.url));
export const PACKAGE_ROOT = join(BUILD, '..', '..');

export function programPath(name: Role | ThreadProgram | 'thread-host'): string {
  return join(BUILD, `${name}.js`);
}
