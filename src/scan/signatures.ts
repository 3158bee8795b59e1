// What the catalogue stores for each entry: its signature as text, a signature with a prefix, or a marker in its place.
// These spellings are the catalogue's stored format.

import type { Entry } from '../model/entry.ts';
import type { Outcome } from '../model/outcome.ts';

/** A marker that matches no file, so the next run copies the entry. */
export const IN_DOUBT = '';
/** A marker that makes the next run copy the entry whatever the overwrite policy says. */
export const BAD_COPY = '!';
/** A marker that makes the next run compare the entry with its copy. */
export const UNVERIFIED = '?';
/** The prefix for a file that `importSince` left out. */
export const EXCLUDED = '-';
/** The prefix for a file that was copied soon after its last change. */
const RECENT = '~';

/** The coarsest precision of any store's clock. */
const CLOCK_TICK_US = 2_000_000;
/** A write through `mmap` changes no time while its page is still dirty. Linux writes a page back within this long. */
const WRITEBACK_US = 35_000_000;

/** What the catalogue says about a listed entry. */
export type CatalogueStatus = 'unchanged' | 'recent' | 'excluded' | 'changed' | 'bad-copy' | 'unverified' | 'new';

export function signatureOf({ kind, sizeBytes, mtimeUs, version = 0 }: Entry): string {
  return `${kind[0]}${sizeBytes}:${base36(mtimeUs)}:${base36(version)}`;
}

/** What to store for an entry after this outcome. */
export function signatureAfter(
  listed: Entry,
  { status, reason, startMs, details }: Outcome,
  isLocalSource: boolean,
): string {
  if (details?.hasBadCopy) return BAD_COPY;
  if (status !== 'done' && reason !== 'unchanged' && reason !== 'exists') return IN_DOUBT;
  const entry = details?.signature === undefined ? listed : { ...listed, version: undefined, ...details.signature };
  const { kind, mtimeUs, version = 0 } = entry;
  // On a coarse clock, a file that is copied in the tick of its last change can change again and keep its times.
  const isRacy = mtimeUs % 1_000_000 === 0 && Math.abs(startMs * 1000 - mtimeUs) < CLOCK_TICK_US;
  if (isRacy && version % 1_000_000 === 0) return IN_DOUBT;
  // A local file's version is its change time.
  const isRecent = isLocalSource && kind === 'file' && Math.abs(startMs * 1000 - version) < WRITEBACK_US;
  return (isRecent ? RECENT : '') + signatureOf(entry);
}

/** Call it only for an entry whose signature differs from what is stored. `stored` is null if nothing is. */
export function statusOfDiffering(entry: Entry, stored: string | null): CatalogueStatus {
  if (stored === null) return 'new';
  if (stored === BAD_COPY) return 'bad-copy';
  if (stored === UNVERIFIED) return 'unverified';
  if (stored === RECENT + signatureOf(entry)) return 'recent';
  return stored === EXCLUDED + signatureOf(entry) ? 'excluded' : 'changed';
}

/** Two small integers in base 36 are shorter, and far quicker to format, than one large number in decimal. */
function base36(number: number): string {
  const high = Math.floor(number / 2 ** 30);
  return `${high.toString(36)}.${(number - high * 2 ** 30).toString(36)}`;
}
