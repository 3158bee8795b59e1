// Some libraries have no public API for what ferry needs. Each such library has one `*-internals.ts` module, which
// holds every use of its private parts. `test/unit/private-imports.test.ts` fails when an upgrade removes one.

import { FerryError } from '../../model/ferry-error.ts';

/**
 * Throws unless each part of the library has the expected `typeof`. The error is an outage, so the job stops and no
 * file is copied with a step left out.
 */
export function requireInternals(
  library: string,
  parts: Readonly<Record<string, readonly [value: unknown, type: 'function' | 'number' | 'object']>>,
): void {
  for (const [name, [value, type]] of Object.entries(parts)) {
    if (typeof value === type && value !== null) continue;
    throw new FerryError(
      'unavailable',
      `the installed version of ${library} lacks ${name}, which ferry needs; install the version in package-lock.json`,
    );
  }
}
