import { statfsSync } from 'node:fs';
import type { Home } from '../../config/home.ts';
import { KIB } from '../../model/units.ts';

/** A write that has failed for lack of room has used up all but a few blocks. */
const LEAST_FREE_BYTES = 128 * KIB;

/** Daemons whose ledger or logs cannot be written have no way to say so, so whoever reads the status looks. */
export function fullDiskCause(home: Home): string | undefined {
  const full = [home.workingDirectory, home.ledgerDirectory].find((directory) => {
    const { bavail, bfree, bsize, files, ffree } = statfsSync(directory);
    return (process.getuid?.() === 0 ? bfree : bavail) * bsize < LEAST_FREE_BYTES || (files > 0 && ffree === 0);
  });
  return full && `the disk of ${full} is full, so the ledger or the logs cannot be written; free some space there`;
}
