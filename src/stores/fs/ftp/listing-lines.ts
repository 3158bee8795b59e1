// Parses the lines of FTP listings (`MLSD` and `LIST`) and FTP's time format.

import type { EntryKind } from '../../../model/entry.ts';
import { formatTime, nearestCalendarUs } from '../../../model/time.ts';

/** One entry of a listing. The name is in the server's bytes. `LIST` gives no time that can be trusted. */
export interface ListingLine {
  readonly name: string;
  readonly kind: EntryKind;
  readonly sizeBytes: number;
  readonly mtimeUs: number | undefined;
}

const KINDS: Readonly<Record<string, EntryKind>> = { '-': 'file', f: 'file', d: 'directory', l: 'symlink' };
const DATE = /\d+[-/]\d+[-/]\d+|[^\d ]{3,} +\d\d?|\d\d? +[^\d ]{3,}/.source;
/** The name follows the first size, date and time. basic-ftp's parser takes the last, which may be part of the name. */
const UNIX_LINE = new RegExp(
  String.raw`^[ \d]*([a-zA-Z-])[a-zA-Z-]{8,9}[+.@]? *\d+ (?:.*? )??(\d+) +(?:${DATE}) +(?:\d\d?:\d\d|\d{4}) (.+)$`,
  's',
);
/** A line of an IIS server: the date, the time, `<DIR>` or the size, and the name. */
const DOS_LINE = /^\d{2}\S*\s+\S+\s+(?:<DIR>|(\d+))\s+(\S.*)/;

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
  return {
    name,
    kind,
    sizeBytes: kind === 'file' ? Number(facts.get('size')) || 0 : 0,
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
  const [, type = '', size, rest] = UNIX_LINE.exec(line) ?? [];
  if (rest === undefined) return parseDosLine(line);
  const kind = KINDS[type] ?? 'special';
  const name = kind === 'symlink' ? rest.replace(/ -> .*/s, '') : rest;
  if (name === '.' || name === '..') return null;
  return { name, kind, sizeBytes: kind === 'file' ? Number(size) : 0, mtimeUs: undefined };
}

function parseDosLine(line: string): ListingLine | null | undefined {
  const [, size, name] = DOS_LINE.exec(line) ?? [];
  if (name === undefined) return undefined;
  if (name === '.' || name === '..') return null;
  return { name, kind: size === undefined ? 'directory' : 'file', sizeBytes: Number(size ?? 0), mtimeUs: undefined };
}
