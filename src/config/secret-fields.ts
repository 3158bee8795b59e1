import { JOB_KEYS } from './keys.ts';
import type { KeyTable, Secrecy } from './key.ts';
import { SIDED_KEYS } from './store-keys.ts';

/** A field of a job's settings has the name of its key, without `src` or `dest`: `srcSecretKey` is `secretKey`. */
function fieldOf(keyName: string): string {
  if (!(keyName in SIDED_KEYS)) return keyName;
  return keyName.replace(/^(?:src|dest)(.)/, (_, initial: string) => initial.toLowerCase());
}

/** The fields of a job's settings that the table of keys protects, by name. */
export const SECRET_FIELDS: ReadonlyMap<string, Secrecy> = new Map(
  Object.entries(JOB_KEYS as KeyTable).flatMap(([name, { secrecy }]): [string, Secrecy][] =>
    secrecy === undefined ? [] : [[fieldOf(name), secrecy]],
  ),
);
