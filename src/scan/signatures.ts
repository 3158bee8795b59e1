// What the catalogue keeps of each entry: its signature, or a sign that stands before it or in its place.

import type { Entry } from '../model/entry.ts';
import type { Outcome } from '../model/outcome.ts';

/** Matches no file, so the next run copies it. */
export const IN_DOUBT = '';
/** The same, whatever the overwrite policy says. */
export const SPOILT = '!';
/** The next run compares it with its copy. */
export const UNVERIFIED = '?';
/** Starts the signature of a file that was left out on purpose. */
export const PASSED_OVER = '-';
/** Starts the signature of a file that was copied soon after its last change. */
const RECENT = '~';

/** The coarsest step of any store's clock. */
const TICK_US = 2_000_000;
/** A write through `mmap` changes no time while its page is still dirty, and Linux writes one back within this long. */
const WRITEBACK_US = 35_000_000;

export type Standing = 'unchanged' | 'recent' | 'excluded' | 'changed' | 'bad-copy' | 'unverified' | 'new';

/** In base 36, which is short, and far quicker to write than a large number in decimal. */
export function signatureOf({ kind, sizeBytes, mtimeUs, version = 0 }: Entry): string {
  return `${kind[0]}${sizeBytes}:${compact(mtimeUs)}:${compact(version)}`;
}

/** A local file's version is its change time. */
export function signatureAfter(listed: Entry, { status, reason, startMs, details }: Outcome, isLocal: boolean): string {
  if (details?.hasBadCopy) return SPOILT;
  if (status !== 'done' && reason !== 'unchanged' && reason !== 'exists') return IN_DOUBT;
  const entry = details?.signature === undefined ? listed : { ...listed, version: undefined, ...details.signature };
  const { kind, mtimeUs, version = 0 } = entry;
  // On a coarse clock, a file that is copied in the tick of its last change can change again and keep its times.
  const isRacy = mtimeUs % 1_000_000 === 0 && Math.abs(startMs * 1000 - mtimeUs) < TICK_US;
  if (isRacy && version % 1_000_000 === 0) return IN_DOUBT;
  const isRecent = isLocal && kind === 'file' && Math.abs(startMs * 1000 - version) < WRITEBACK_US;
  return (isRecent ? RECENT : '') + signatureOf(entry);
}

/** For an entry whose signature is not simply the one that is kept. */
export function standingOf(entry: Entry, kept: string | null): Standing {
  if (kept === null) return 'new';
  if (kept === SPOILT) return 'bad-copy';
  if (kept === UNVERIFIED) return 'unverified';
  if (kept === RECENT + signatureOf(entry)) return 'recent';
  return kept === PASSED_OVER + signatureOf(entry) ? 'excluded' : 'changed';
}

function compact(number: number): string {
  const high = Math.floor(number / 2 ** 30);
  return `${high.toString(36)}.${(number - high * 2 ** 30).toString(36)}`;
}
