// An object's time and headers, on their way into a request and out of a reply.

import { FerryError } from '../../model/ferry-error.ts';
import { keptHeadersOf, META, type ObjectHeaders } from '../../model/headers.ts';
import type { Fields } from './dialect.ts';

const MTIME = `${META}mtime`;
/** With `migrateVersions`: the lineage of the version that this one is a copy of. */
export const COPY_OF = `${META}ferry-source-version`;

/** Without versioning, each new content takes over the id `null`. */
export function versionKeyOf(etag: string, versionId = 'null'): string {
  return versionId === 'null' ? `null-${etag.replaceAll('"', '')}` : versionId;
}

/** Seconds with a fraction, as rclone writes them. */
export function formatSeconds(timeUs: number): string {
  const digits = String(Math.abs(timeUs)).padStart(7, '0');
  return `${timeUs < 0 ? '-' : ''}${digits.slice(0, -6)}.${digits.slice(-6)}`.replace(/\.?0+$/, '') || '0';
}

/** Seconds, or the RFC 3339 time that rclone writes to Azure. Neither passes through a float. */
function parseTime(text = ''): number | undefined {
  const [, start = '', fraction = '', zone = ''] =
    /^(-?\d{1,12}|[\d-]+T[\d:]+)(?:\.(\d+))?(Z|[+-][\d:]+)?$/.exec(text) ?? [];
  const microseconds = Number(fraction.slice(0, 6).padEnd(6, '0'));
  const timeUs = start.includes('T')
    ? Date.parse(start + zone) * 1000 + microseconds
    : Number.parseInt(start, 10) * 1e6 + (start.startsWith('-') ? -microseconds : microseconds);
  return Number.isSafeInteger(timeUs) ? timeUs : undefined;
}

export interface Described {
  readonly mtimeUs: number;
  readonly headers: ObjectHeaders;
  readonly copyOf: string | undefined;
}

/** An object that carries no time of its own has that of its upload. */
export function describedBy(reply: Fields, headerPrefix: string): Described {
  const { [MTIME]: mtime, [COPY_OF]: copyOf, ...headers } = keptHeadersOf(reply, `${headerPrefix}meta-`);
  return { mtimeUs: parseTime(mtime) ?? (Date.parse(reply['last-modified'] ?? '') * 1000 || 0), headers, copyOf };
}

/** Headers under the names that `nameOf` gives them. Text that is not ASCII is encoded as RFC 2047 has it. */
export function wireHeaders(
  headers: ObjectHeaders,
  mtime: string,
  nameOf: (name: string) => string | undefined,
): Record<string, string> {
  const fields: Record<string, string> = {};
  for (const [name, value] of Object.entries({ ...headers, [MTIME]: mtime })) {
    const wireName = nameOf(name);
    const isForeign = name.startsWith(META) && /[^\t -~]/.test(value);
    if (wireName === undefined) continue;
    if (wireName in fields) throw new FerryError('unsupported', `two of its metadata would both be named ${wireName}`);
    fields[wireName] = isForeign ? `=?UTF-8?B?${btoa(value)}?=` : value;
  }
  return fields;
}

/** For the stores that take standard headers under their own names. */
export function prefixedMeta(headerPrefix: string): (name: string) => string {
  return (name) => (name.startsWith(META) ? headerPrefix + name : name);
}

/** HTTP's own conditions. */
export function conditionOn(etag: string | undefined): Fields {
  return etag === undefined ? { 'if-none-match': '*' } : { 'if-match': etag };
}

/** The MD5 in an ETag, unless the ETag has another form. */
export function md5InEtag(etag = ''): string | undefined {
  return /^"?([\da-f]{32})"?$/i.exec(etag)?.[1]?.toLowerCase();
}
