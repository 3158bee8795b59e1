import { FileType } from 'basic-ftp';
import * as dos from 'basic-ftp/dist/parseListDOS.js';
import * as unix from 'basic-ftp/dist/parseListUnix.js';
import type { EntryKind } from '../../model/entry.ts';

/** A listed name, in the server's own bytes. LIST gives no time that can be trusted. */
export interface Line {
  readonly name: string;
  readonly kind: EntryKind;
  readonly sizeBytes: number;
  readonly mtimeUs: number | undefined;
}

const KINDS: Readonly<Record<FileType, EntryKind>> = {
  [FileType.File]: 'file',
  [FileType.Directory]: 'directory',
  [FileType.SymbolicLink]: 'symlink',
  [FileType.Unknown]: 'special',
};

/** `YYYYMMDDHHMMSS` in UTC. */
export function parseFtpTime(text = ''): number | undefined {
  const timeMs = Date.parse(text.replace(/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\.\d+)?$|.*/s, '$1-$2-$3T$4:$5:$6Z'));
  return Number.isNaN(timeMs) ? undefined : timeMs * 1000;
}

export function formatFtpTime(timeUs: number): string {
  return new Date(Math.floor(timeUs / 1000)).toISOString().replace(/\D/g, '').slice(0, 14);
}

/** Null for a line that names no entry, and undefined for one that makes no sense. The library's parser tells neither apart. */
export function parseMlsdLine(line: string): Line | null | undefined {
  const [, packed, name] = /^((?:[^=; ]+=[^;]*;)+) (.+)$/s.exec(line) ?? [];
  if (packed === undefined || name === undefined) return undefined;
  const facts = new Map(
    Array.from(packed.toLowerCase().matchAll(/([^=;]+)=([^;]*);/g), ([, fact, value]) => [fact, value]),
  );
  const type = facts.get('type');
  if (type === undefined) return undefined;
  if (type === 'cdir' || type === 'pdir' || name === '.' || name === '..') return null;
  const kind =
    type === 'file' ? 'file' : type === 'dir' ? 'directory' : /s(ym)?link/.test(type) ? 'symlink' : 'special';
  return {
    name,
    kind,
    sizeBytes: kind === 'file' ? Number(facts.get('size')) || 0 : 0,
    mtimeUs: parseFtpTime(facts.get('modify')),
  };
}

export function parseListLine(line: string): Line | null | undefined {
  if (/^total \d+$/.test(line)) return null;
  const parser = [unix, dos].find(({ testLine }) => testLine(line));
  const info = parser?.parseLine(line);
  if (info === undefined) return parser && / \.\.?$/.test(line) ? null : undefined;
  const kind = /^[bc]/.test(line) ? 'special' : KINDS[info.type];
  return { name: info.name, kind, sizeBytes: kind === 'file' ? info.size : 0, mtimeUs: undefined };
}
