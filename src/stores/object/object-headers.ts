// Converts an object's modification time and headers to and from HTTP headers.

import { FerryError } from '../../model/ferry-error.ts';
import { keptHeadersOf, METADATA_PREFIX, type ObjectHeaders } from '../../model/headers.ts';
import type { Fields } from './dialect.ts';

const MTIME_HEADER = `${METADATA_PREFIX}mtime`;
/** With `migrateVersions`, this header holds the version key of the source version that was copied. */
export const COPY_OF = `${METADATA_PREFIX}ferry-source-version`;

/** The `identity` of an object. Stores put quotes around an ETag in a header, and not always in a listing. */
export function identityInEtag(etag = ''): string {
  return etag.replaceAll('"', '');
}

/** Identifies a version. Without versioning every content has the id `null`, so the ETag is added. */
export function versionKeyOf(etag: string, versionId = 'null'): string {
  return versionId === 'null' ? `null-${identityInEtag(etag)}` : versionId;
}

/** Formats a time as seconds with a fraction, as rclone writes it. */
export function formatSeconds(timeUs: number): string {
  const digits = String(Math.abs(timeUs)).padStart(7, '0');
  return `${timeUs < 0 ? '-' : ''}${digits.slice(0, -6)}.${digits.slice(-6)}`.replace(/\.?0+$/, '') || '0';
}

/** Parses seconds, or the RFC 3339 time that rclone writes to Azure. It uses no fractions, which would be rounded. */
function parseTime(text = ''): number | undefined {
  const [, start = '', fraction = '', zone = ''] =
    /^(-?\d{1,12}|[\d-]+T[\d:]+)(?:\.(\d+))?(Z|[+-][\d:]+)?$/.exec(text) ?? [];
  const microseconds = Number(fraction.slice(0, 6).padEnd(6, '0'));
  const isDate = start.includes('T');
  const wholeUs = isDate ? Date.parse(start + zone) * 1000 : Number.parseInt(start, 10) * 1e6;
  const timeUs = !isDate && start.startsWith('-') ? wholeUs - microseconds : wholeUs + microseconds;
  return Number.isSafeInteger(timeUs) ? timeUs : undefined;
}

export interface ObjectMetadata {
  readonly mtimeUs: number;
  readonly headers: ObjectHeaders;
  readonly copyOf: string | undefined;
}

/** Reads an object's metadata from a reply. An object without a time in its metadata gets the time of its upload. */
export function metadataOf(reply: Fields, headerPrefix: string): ObjectMetadata {
  const { [MTIME_HEADER]: mtime, [COPY_OF]: copyOf, ...headers } = keptHeadersOf(reply, `${headerPrefix}meta-`);
  return { mtimeUs: parseTime(mtime) ?? (Date.parse(reply['last-modified'] ?? '') * 1000 || 0), headers, copyOf };
}

/** Names the headers as the store wants them, and encodes metadata that is not ASCII according to RFC 2047. */
export function encodeHeaders(
  headers: ObjectHeaders,
  mtime: string,
  wireNameOf: (name: string) => string | undefined,
): Record<string, string> {
  const fields: Record<string, string> = {};
  for (const [name, value] of Object.entries({ ...headers, [MTIME_HEADER]: mtime })) {
    const wireName = wireNameOf(name);
    const needsEncoding = name.startsWith(METADATA_PREFIX) && /[^\t -~]/.test(value);
    if (wireName === undefined) continue;
    if (wireName in fields) throw new FerryError('unsupported', `two of its metadata would both be named ${wireName}`);
    fields[wireName] = needsEncoding ? `=?UTF-8?B?${btoa(value)}?=` : value;
  }
  return fields;
}

/** Returns a `wireNameOf` for stores that prefix user metadata and take standard headers under their own names. */
export function metadataPrefixer(headerPrefix: string): (name: string) => string {
  return (name) => (name.startsWith(METADATA_PREFIX) ? headerPrefix + name : name);
}

/** The standard conditional headers of HTTP. */
export function conditionOn(etag: string | undefined): Fields {
  return etag === undefined ? { 'if-none-match': '*' } : { 'if-match': etag };
}

/** Returns the MD5 in an ETag, or undefined if the ETag has another form. */
export function md5InEtag(etag = ''): string | undefined {
  return /^"?([\da-f]{32})"?$/i.exec(etag)?.[1]?.toLowerCase();
}
