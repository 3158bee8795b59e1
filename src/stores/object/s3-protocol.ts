// The parts of the S3 protocol that the OSS dialect shares.

import { createHash } from 'node:crypto';
import type { BucketLocation } from '../../model/location.ts';
import { MIB } from '../../model/units.ts';
import { encodePath, encodeQuery, type HttpRequest } from '../net/http-client.ts';
import type { BucketRequest, CopySource, Dialect, Fields, RestoreOptions } from './dialect.ts';

/** Completing the upload of a huge object takes minutes, during which some stores send nothing. */
export const COMPLETION_TIMEOUT_MS = 900_000;

/** S3 copies up to 5 GiB in one request, and OSS recommends parts above 1 GiB. */
export const MAX_COPY_BYTES = 1024 * MIB;

/** The classes of S3, OSS and the other providers whose objects must be restored before they can be read. */
export const ARCHIVE_CLASSES = /^(GLACIER|(DEEP_?)?(COLD)?ARCHIVE)$/i;

export const S3_QUERIES: Pick<Dialect, 'firstKeyQuery' | 'partQuery'> = {
  firstKeyQuery: (prefix) => ({ 'list-type': '2', 'max-keys': '1', 'encoding-type': 'url', ...(prefix && { prefix }) }),
  partQuery: (uploadId, partNumber) => ({ partNumber: String(partNumber), uploadId }),
};

/** Returns a function that gives the address of a request, with the bucket's name in the host or in the path. */
export function addressResolver({
  domain,
  bucket,
  pathStyle,
  customDomain,
}: BucketLocation): (call: BucketRequest) => Omit<HttpRequest, 'headers'> & { host: string; pathname: string } {
  const { protocol, host: endpoint, pathname: basePath } = new URL(domain);
  const host = pathStyle || customDomain ? endpoint : `${bucket}.${endpoint}`;
  const root = basePath.replace(/\/?$/, '/') + (pathStyle ? `${encodePath(bucket)}/` : '');
  return ({ method, key, query }) => {
    const pathname = root + encodePath(key);
    return { origin: `${protocol}//${host}`, method, path: pathname + encodeQuery(query), host, pathname };
  };
}

/** Implements `Dialect.copySourceHeaders`. `encodedKey` is the key as the store wants it encoded. */
export function copySourceHeadersFor(headerPrefix: string, source: CopySource, encodedKey: string): Fields {
  const { bucket, versionId, etag } = source;
  return {
    [`${headerPrefix}copy-source`]: `/${bucket}/${encodedKey}${encodeQuery(versionId ? { versionId } : {})}`,
    ...(etag && { [`${headerPrefix}copy-source-if-match`]: etag }),
  };
}

/** Implements `Dialect.sameStorageHeaders`. */
export function sameStorageHeadersFor(headerPrefix: string, original: Fields): Fields {
  const names = [
    'storage-class',
    'server-side-encryption',
    'server-side-encryption-aws-kms-key-id',
    'server-side-encryption-key-id',
    'website-redirect-location',
  ].map((name) => headerPrefix + name);
  return Object.fromEntries(Object.entries(original).filter(([name]) => names.includes(name)));
}

/** Implements `Dialect.archiveStateOf` for an object in an archive class. `restore` is the header of that name. */
export function restoreStateIn(restore: string | undefined): ReturnType<Dialect['archiveStateOf']> {
  if (restore === undefined) return 'archived';
  return /ongoing-request="?true/.test(restore) ? 'restoring' : undefined;
}

/** Implements `Dialect.restoreRequest`. The elements that `options` lacks are left out. */
export function restoreRequestFor(
  tierElement: string,
  { days, tier }: Partial<RestoreOptions>,
): Omit<BucketRequest, 'key'> {
  const daysXml = days === undefined ? '' : `<Days>${days}</Days>`;
  const tierXml = tier === undefined ? '' : `<${tierElement}><Tier>${tier}</Tier></${tierElement}>`;
  return {
    method: 'POST',
    query: { restore: '' },
    ...xmlBody(`<RestoreRequest>${daysXml}${tierXml}</RestoreRequest>`),
  };
}

export function xmlBody(xml: string): Pick<BucketRequest, 'body' | 'headers'> {
  const body = Buffer.from(xml);
  const md5 = createHash('md5').update(body).digest('base64');
  return { body, headers: { 'content-type': 'application/xml', 'content-md5': md5 } };
}
