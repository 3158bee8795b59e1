// Parses the lines of FTP listings (`MLSD` and `LIST`) and FTP's time format.

import type { EntryKind } from '../../../model/entry.ts';
import { formatTime, nearestCalendarUs } from '../../../model/time.ts';

/** One entry of a listing. The name is in the server's bytes. */
export interface ListingLine {
  readonly name: string;
  readonly kind: EntryKind;
  /** A line of `MLSD` need not have it. */
  readonly sizeBytes: number | undefined;
  /** Only `MLSD` gives an exact time. */
  readonly mtimeUs: number | undefined;
  /** The date that `LIST` shows, which is to the minute at best and in an unknown time zone. */
  readonly shownDate?: string;
}

const KINDS: Readonly<Record<string, EntryKind>> = { '-': 'file', f: 'file', d: 'directory', l: 'symlink' };
const DATE = /\d+[-/]\d+[-/]\d+|[^\d ]{3,} +\d\d?|\d\d? +[^\d ]{3,}/.source;
/** The name follows the first size, date and time. basic-ftp's parser takes the last, which may be part of the name. */
const UNIX_LINE = new RegExp(
  String.raw`^[ \d]*([a-zA-Z-])[a-zA-Z-]{8,9}[+.@]? *\d+ (?:.*? )??(\d+) +((?:${DATE}) +(?:\d\d?:\d\d|\d{4})) (.+)$`,
  's',
);
/**
 * A line of an IIS server: the date, the time, `<DIR>` or the size, and the name. The name starts one blank after a size,
 * and ten after `<DIR>`. Any further blanks are part of it.
 */
const DOS_LINE = /^(\d{2}\S* +\S+(?: [AP]M)?) +(?:<DIR> {1,10}|(\d+) )(.+)$/s;
const DAY_MS = 86_400_000;

/** Parses a `shownDate` as UTC. A date without a year lies within the last twelve months. */
export function parseShownDate(text = '', nowMs = Date.now()): number | undefined {
  const [, day, time] = /^(\D+ \d+|\d+ \D+?) +(\d+:\d+)$/.exec(text) ?? [];
  const year = new Date(nowMs + DAY_MS).getUTCFullYear();
  const spellings =
    day === undefined
      ? [text.replace(/(?<=\d)[AP]M$/, ' $&')]
      : [year, year - 1].map((each) => `${day} ${each} ${time}`);
  const timesMs = spellings.map((spelling) => Date.parse(`${spelling} UTC`)).filter((timeMs) => !Number.isNaN(timeMs));
  const timeMs = timesMs.find((each) => each <= nowMs + DAY_MS) ?? timesMs[0];
  return timeMs === undefined ? undefined : timeMs * 1000;
}

/** Parses `YYYYMMDDHHMMSS`, which is in UTC. */
export function parseFtpTime(text = ''): number | undefined {
  const timeMs = Date.parse(text.replace(/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\.\d+)?$|.*/s, '$1-$2-$3T$4:$5:$6Z'));
  return Number.isNaN(timeMs) ? undefined : timeMs * 1000;
}

export function formatFtpTime(timeUs: number): string {
  return formatTime(nearestCalendarUs(timeUs)).replace(/\D/g, '').slice(0, 14);
}

/**
 * Returns null for a line that names no entry, and undefined for one that cannot be parsed. basic-ftp's parser does not
 * tell the two apart.
 */
export function parseMlsdLine(line: string): ListingLine | null | undefined {
  const [, factList, name] = /^((?:[^=; ]+=[^;]*;)+) (.+)$/s.exec(line) ?? [];
  if (factList === undefined || name === undefined) return undefined;
  const facts = new Map(
    Array.from(factList.toLowerCase().matchAll(/([^=;]+)=([^;]*);/g), ([, fact, value]) => [fact, value]),
  );
  const type = facts.get('type');
  if (type === undefined) return undefined;
  if (type === 'cdir' || type === 'pdir' || name === '.' || name === '..') return null;
  const kind = kindOfMlsdType(type);
  const sizeBytes = /^\d+$/.test(facts.get('size') ?? '') ? Number(facts.get('size')) : undefined;
  return {
    name,
    kind,
    sizeBytes: kind === 'file' ? sizeBytes : 0,
    mtimeUs: parseFtpTime(facts.get('modify')),
  };
}

function kindOfMlsdType(type: string): EntryKind {
  if (type === 'file') return 'file';
  if (type === 'dir') return 'directory';
  return /s(ym)?link/.test(type) ? 'symlink' : 'special';
}

/** Parses a line in Unix or DOS format. Null and undefined mean the same as in `parseMlsdLine`. */
export function parseListLine(line: string): ListingLine | null | undefined {
  if (/^total \d+$/.test(line)) return null;
  const [, type = '', size, shownDate, rest] = UNIX_LINE.exec(line) ?? [];
  if (rest === undefined) return parseDosLine(line);
  const kind = KINDS[type] ?? 'special';
  const name = kind === 'symlink' ? rest.replace(/ -> .*/s, '') : rest;
  if (name === '.' || name === '..') return null;
  return { name, kind, sizeBytes: kind === 'file' ? Number(size) : 0, mtimeUs: undefined, shownDate };
}

function parseDosLine(line: string): ListingLine | null | undefined {
  const [, shownDate, size, name] = DOS_LINE.exec(line) ?? [];
  if (name === undefined) return undefined;
  if (name === '.' || name === '..') return null;
  return {
    name,
    kind: size === undefined ? 'directory' : 'file',
    sizeBytes: Number(size ?? 0),
    mtimeUs: undefined,
    shownDate,
  };
}
