// What the catalogue stores about an entry's source: its signature as text, a signature with a prefix, or a marker in its
// place. These spellings are the catalogue's stored format.

import type { Entry } from '../model/entry.ts';
import { entryAsRead, SILENT_SKIPS, type Outcome } from '../model/outcome.ts';
import { CLOCK_TICK_US, nearestCalendarUs } from '../model/time.ts';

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
/** The prefix for a file that was copied in the tick of its last change. On a coarse clock, it can change again unseen. */
const RACY = '^';
/** The prefix for a file whose copy differs, and was kept by the overwrite policy. */
const DIFFERENT = '#';

/** A write through `mmap` changes no time while its page is still dirty. Linux writes a page back within this long. */
const WRITEBACK_US = 35_000_000;

/** After a skip for one of these reasons, the destination has a file that stands for the source as it was listed. */
const SETTLING_SKIPS: readonly string[] = ['unchanged', 'exists', 'exists-different', 'moved', SILENT_SKIPS.confirmed];

/** What the catalogue says about a listed entry. The first four mean that the listing shows no change. */
export type CatalogueStatus =
  | 'unchanged'
  | 'recent'
  | 'racy'
  | 'different'
  | 'excluded'
  | 'changed'
  | 'metadata'
  | 'touched'
  | 'bad-copy'
  | 'unverified'
  | 'new';

const STATUS_BY_PREFIX: Readonly<Record<string, CatalogueStatus>> = {
  [RECENT]: 'recent',
  [RACY]: 'racy',
  [DIFFERENT]: 'different',
};

/** `variant` is the run's `catalogueVariantOf`. */
export function signatureOf(entry: Entry, variant: string): string {
  return `${sizeAndTimeOf(entry)}${base36(entry.version ?? 0)}${variant}`;
}

/** What to store for an entry after this outcome. */
export function signatureAfter(listed: Entry, outcome: Outcome, variant: string, isLocalSource: boolean): string {
  const { status, reason, details } = outcome;
  if (details?.hasBadCopy) return BAD_COPY;
  if (status !== 'done' && !(status === 'skipped' && SETTLING_SKIPS.includes(reason))) return IN_DOUBT;
  const entry = entryAsRead(listed, outcome);
  return prefixAfter(entry, outcome, isLocalSource) + signatureOf(entry, variant);
}

function prefixAfter(entry: Entry, { reason, startMs }: Outcome, isLocalSource: boolean): string {
  const { kind, mtimeUs, version = 0, details } = entry;
  if (reason === 'exists-different') return DIFFERENT;
  const isCoarse = mtimeUs % 1_000_000 === 0 && version % 1_000_000 === 0;
  if (isCoarse && Math.abs(startMs * 1000 - mtimeUs) < CLOCK_TICK_US) return RACY;
  if (reason === 'moved' && details?.origin?.isRecent && !details.origin.needsChecksum) return RECENT;
  // A local file's version is its change time.
  return isLocalSource && kind === 'file' && Math.abs(startMs * 1000 - version) < WRITEBACK_US ? RECENT : '';
}

export function statusOf(entry: Entry, stored: string, variant: string): CatalogueStatus {
  if (stored === BAD_COPY) return 'bad-copy';
  if (stored === UNVERIFIED) return 'unverified';
  if (stored.startsWith(EXCLUDED)) return stored === EXCLUDED + signatureOf(entry, '') ? 'excluded' : 'changed';
  const status = STATUS_BY_PREFIX[stored.charAt(0)];
  const isSame = (status === undefined ? stored : stored.slice(1)) === signatureOf(entry, variant);
  return isSame ? (status ?? 'unchanged') : 'changed';
}

/** Whether the stored signature is that of a file with the entry's kind, size and time, of which the copy is sound. */
export function hasSameSizeAndTime(entry: Entry, stored: string, variant: string): boolean {
  const signature = isRecent(stored) ? stored.slice(1) : stored;
  return signature.startsWith(sizeAndTimeOf(entry)) && signature.replace(/^[^+]*/, '') === variant;
}

/** A stored signature that differs from an entry's, taken apart. */
export interface SignatureDifference {
  /** The status that the entry would have if it did not differ. */
  readonly status: CatalogueStatus;
  readonly hasSameTime: boolean;
  readonly version: number;
  readonly variant: string;
}

/** Returns undefined for a marker, and for the signature of an entry of another kind or size. */
export function differenceFrom(entry: Entry, stored: string): SignatureDifference | undefined {
  const [, prefix = '', kindAndSize, time, high = '', low = '', variant = ''] =
    /^([~^#]?)(\w+):([-.\w]+):(-?\w+)\.(\w+)(.*)$/.exec(stored) ?? [];
  if (kindAndSize !== `${entry.kind[0]}${entry.sizeBytes}`) return undefined;
  return {
    status: STATUS_BY_PREFIX[prefix] ?? 'unchanged',
    hasSameTime: `${kindAndSize}:${time}:` === sizeAndTimeOf(entry),
    version: fromBase36(high, low),
    variant,
  };
}

/** Returns undefined for a marker, and for the signature of anything but a regular file. */
export function fileInSignature(stored: string): Pick<Entry, 'sizeBytes' | 'mtimeUs'> | undefined {
  const [, size, high = '', low = ''] = /^[~^]?f(\d+):(-?\w+)\.(\w+):/.exec(stored) ?? [];
  return size === undefined ? undefined : { sizeBytes: Number(size), mtimeUs: fromBase36(high, low) };
}

export function isLinkSignature(stored: string): boolean {
  return /^[~^]?s\d/.test(stored);
}

/** Whether the source may have changed in a way that the stored signature does not show. */
export function isInDoubt(stored: string): boolean {
  return stored.startsWith(RECENT) || stored.startsWith(RACY);
}

export function isRecent(stored: string): boolean {
  return stored.startsWith(RECENT);
}

/** The scan's queue keeps a directory's time within the calendar, so its signature must too. */
function sizeAndTimeOf({ kind, sizeBytes, mtimeUs }: Entry): string {
  return `${kind[0]}${sizeBytes}:${base36(kind === 'directory' ? nearestCalendarUs(mtimeUs) : mtimeUs)}:`;
}

function fromBase36(high: string, low: string): number {
  return Number.parseInt(high, 36) * 2 ** 30 + Number.parseInt(low, 36);
}

/** Two small integers in base 36 are shorter, and far quicker to format, than one large number in decimal. */
function base36(number: number): string {
  const high = Math.floor(number / 2 ** 30);
  return `${high.toString(36)}.${(number - high * 2 ** 30).toString(36)}`;
}
