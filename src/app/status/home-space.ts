import { statfsSync } from 'node:fs';
import type { Home } from '../../config/home.ts';
import { KIB } from '../../model/units.ts';
import { statvfs } from '../../system/statvfs.ts';

/** A write that fails for lack of space may still leave a few blocks free. */
const MIN_FREE_BYTES = 128 * KIB;
/** No file system counts its blocks in a smaller unit. */
const MIN_FRAGMENT_BYTES = 512;

/**
 * Returns the cause to show if the disk of the ledger or of the logs is full. The daemons cannot record that outage
 * themselves, so each reader of the status checks for it.
 */
export function fullDiskCause(home: Home): string | undefined {
  const full = [home.workingDirectory, home.ledgerDirectory].find(isFull);
  return full && `the disk of ${full} is full, so the ledger or the logs cannot be written; free some space there`;
}

function isFull(directory: string): boolean {
  const { blocks, bavail, bfree, files, ffree } = statfsSync(directory);
  if (files > 0 && ffree === 0) return true;
  // A file system with no fixed size, such as ramfs, reports no blocks at all.
  if (blocks === 0) return false;
  const freeBlocks = process.getuid?.() === 0 ? bfree : bavail;
  // Blocks are counted in fragments, whose size Node does not give. `statvfs` knows it, but loads a native library,
  // so it is called only when the size decides the answer.
  if (freeBlocks * MIN_FRAGMENT_BYTES >= MIN_FREE_BYTES) return false;
  const fragmentBytes = statvfs(directory).totalBytes / blocks;
  return freeBlocks * fragmentBytes < MIN_FREE_BYTES;
}
