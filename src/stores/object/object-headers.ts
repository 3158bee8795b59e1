// Converts an object's modification time and headers to and from HTTP headers.

import { FerryError } from '../../model/ferry-error.ts';
import { HIDDEN, keptHeadersOf, METADATA_PREFIX, MTIME_HEADER, type ObjectHeaders } from '../../model/headers.ts';
import type { VersionSpan } from '../contract/store.ts';
import type { Fields } from './dialect.ts';

/** The time of an object whose `mtime` is its source's, and in no form that ferry knows. */
const SPARE_MTIME_HEADER = `${METADATA_PREFIX}ferry-mtime`;
const SPARE_MTIME_HEADER_IN_AZURE = `${METADATA_PREFIX}ferry_mtime`;
/** With `migrateVersions`, this header holds the two version keys of `UploadOptions.leftOutVersions`. */
export const LEFT_OUT = `${METADATA_PREFIX}ferry-left-out`;
/** With `migrateVersions`, this header holds the version key of the source version that was copied. */
export const COPY_OF = `${METADATA_PREFIX}ferry-source-version`;
const OWN_HEADERS = [MTIME_HEADER, SPARE_MTIME_HEADER, SPARE_MTIME_HEADER_IN_AZURE, COPY_OF, LEFT_OUT];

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

/**
 * Parses seconds, the RFC 3339 time that rclone writes to Azure, or the milliseconds and nanoseconds of other tools. It uses
 * no fractions, which would be rounded.
 */
function parseTime(text = ''): number | undefined {
  const digits = /^(\d+)ns$/.exec(text)?.[1]?.padStart(19, '0') ?? /^\d{13}(?:\d{3}){0,2}$/.exec(text)?.[0];
  if (digits?.length === 19 || digits === text) return parseTime(`${digits.slice(0, 10)}.${digits.slice(10)}`);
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
  readonly leftOutVersions: VersionSpan | undefined;
}

/**
 * Reads an object's metadata from a reply. An object without a time in its metadata gets the time of its upload. An `mtime`
 * stays among the headers unless it is in ferry's own form, so that a copy gets it unchanged.
 */
export function metadataOf(reply: Fields, headerPrefix: string): ObjectMetadata {
  const kept = keptHeadersOf(reply, `${headerPrefix}meta-`);
  const [mtime, spareMtime, spareMtimeInAzure, copyOf, leftOut] = OWN_HEADERS.map((name) => kept[name]);
  const others: Record<string, string> = {};
  for (const [name, value] of Object.entries(kept)) if (!OWN_HEADERS.includes(name)) others[name] = value;
  const uploadUs = Date.parse(reply['last-modified'] ?? '') * 1000 || 0;
  const mtimeUs = parseTime(mtime) ?? parseTime(spareMtime ?? spareMtimeInAzure) ?? uploadUs;
  const isOwnForm =
    headerPrefix === 'x-ms-'
      ? mtime?.includes('T') && parseTime(mtime) !== undefined
      : mtime === formatSeconds(mtimeUs);
  const [first, last] = leftOut?.split(' ') ?? [];
  return {
    mtimeUs,
    headers: mtime === undefined || isOwnForm ? others : { ...others, [MTIME_HEADER]: mtime },
    copyOf,
    leftOutVersions: first === undefined || last === undefined ? undefined : [first, last],
  };
}

/** Names the headers as the store wants them, and encodes metadata that is not ASCII according to RFC 2047. */
export function encodeHeaders(
  headers: ObjectHeaders,
  mtime: string,
  wireNameOf: (name: string) => string | undefined,
): Record<string, string> {
  const fields: Record<string, string> = {};
  for (const [name, value] of Object.entries({ ...headers, ...timeHeadersFor(headers[MTIME_HEADER], mtime) })) {
    const wireName = wireNameOf(name);
    const isMetadata = name.startsWith(METADATA_PREFIX);
    if (wireName === undefined || (!isMetadata && value === HIDDEN)) continue;
    if (wireName in fields) throw new FerryError('unsupported', `two of its metadata would both be named ${wireName}`);
    fields[wireName] = isMetadata && /[^\t -~]/.test(value) ? `=?UTF-8?B?${btoa(value)}?=` : value;
  }
  return fields;
}

/** `foreign` is the `mtime` of the source, if that is not in ferry's own form. */
function timeHeadersFor(foreign: string | undefined, mtime: string): ObjectHeaders {
  const foreignUs = parseTime(foreign);
  if (foreign !== undefined && foreignUs === undefined) return { [SPARE_MTIME_HEADER]: mtime };
  // rclone writes seconds to S3, and reads only a date from Azure.
  const isForRclone = mtime.includes('T') && /^-?\d{1,12}(\.\d+)?$/.test(foreign ?? '');
  return foreign !== undefined && foreignUs === parseTime(mtime) && !isForRclone ? {} : { [MTIME_HEADER]: mtime };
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
