// ali-oss builds these requests and parses their replies. ferry's own client signs, sends and retries them.

import type Client from 'ali-oss';
import {
  decodeKey,
  type BucketRequest,
  type ControlApi,
  type Fields,
  type ListedObject,
  type ListRequest,
  type ObjectListing,
  type Relay,
  type SentPart,
} from '../dialect.ts';
import { ARCHIVE_CLASSES, COMPLETION_TIMEOUT_MS, restoreStateIn } from '../s3-protocol.ts';
import type { OssInternals } from './ali-oss-internals.ts';

/** The XML parser gives an array only for an element that occurs more than once. */
type OneOrMany = Fields | Fields[] | undefined;
type Page = Partial<
  Record<'EncodingType' | 'IsTruncated' | 'NextContinuationToken' | 'NextKeyMarker' | 'NextVersionIdMarker', string>
> &
  Record<'Contents' | 'Version' | 'DeleteMarker' | 'CommonPrefixes', OneOrMany>;

const toArray = (elements: OneOrMany): Fields[] => [elements ?? []].flat();

export function ossControl(library: OssInternals): ControlApi {
  /** Returns a client that sends through the relay. It is not given the key, since it would drop a leading `/`. */
  const clientFor = (relay: Relay, request: Omit<BucketRequest, 'method'>): Client =>
    library.withTransport(({ method, subres, query, content = '' }) => {
      const subresources = typeof subres === 'string' ? { [subres]: '' } : subres;
      const body = method === 'POST' ? Buffer.from(content) : undefined;
      return relay({ ...request, method, query: { ...query, ...subresources }, body });
    });
  // The library's own listing methods drop `EncodingType`, and the `IsLatest` of delete markers.
  const fetchPage = async (relay: Relay, { prefix, from, isFlat }: ListRequest, query: Fields): Promise<Page> => {
    const fields = {
      ...from,
      ...query,
      ...(prefix && { prefix }),
      ...(!isFlat && { delimiter: '/' }),
      'encoding-type': 'url',
      'max-keys': '1000',
    };
    const { text } = await relay({ method: 'GET', key: '', query: fields });
    return (await library.parseXml(text)) as Page;
  };

  return {
    async list(relay, request) {
      const page = await fetchPage(relay, request, { 'list-type': '2' });
      const token = markerIn(page, 'NextContinuationToken');
      return toListing(
        page,
        toArray(page.Contents).map(toListedObject),
        token ? { 'continuation-token': token } : request.from,
      );
    },

    async listVersions(relay, request) {
      const page = await fetchPage(relay, request, { versions: '' });
      const deleteMarkers = toArray(page.DeleteMarker).map((each) => ({
        ...toListedObject(each),
        isDeleteMarker: true,
      }));
      return toListing(page, [...toArray(page.Version).map(toListedObject), ...deleteMarkers], {
        'key-marker': markerIn(page, 'NextKeyMarker'),
        ...(page.NextVersionIdMarker && { 'version-id-marker': markerIn(page, 'NextVersionIdMarker') }),
      });
    },

    isVersioned: async (relay) =>
      (await clientFor(relay, { key: '' }).getBucketVersioning('unused')).versionStatus === 'Enabled',

    async prefixesWithExpiringVersions(relay) {
      const { text } = await relay({ method: 'GET', key: '', query: { lifecycle: '' } });
      const { Rule } = (await library.parseXml(text)) as { Rule: OneOrMany };
      return toArray(Rule)
        .filter((rule) => rule.Status === 'Enabled' && rule.NoncurrentVersionExpiration !== undefined)
        .map((rule) => rule.Prefix ?? '');
    },

    startUpload: async (relay, key, headers) =>
      (await clientFor(relay, { key, headers }).initMultipartUpload('')).uploadId,

    async listParts(relay, key, uploadId) {
      const parts = new Map<number, SentPart>();
      let after = '0';
      for (;;) {
        const page = await clientFor(relay, { key }).listParts('', uploadId, { 'part-number-marker': after });
        for (const { PartNumber, ETag = '' } of toArray(page.parts)) parts.set(Number(PartNumber), { etag: ETag });
        if (page.isTruncated !== 'true' || page.nextPartNumberMarker === after) return parts;
        after = page.nextPartNumberMarker;
      }
    },

    async complete(relay, key, uploadId, sentParts) {
      const parts = sentParts.map(({ etag }, index) => ({ etag, number: index + 1 }));
      await clientFor(relay, { key, timeoutMs: COMPLETION_TIMEOUT_MS }).completeMultipartUpload('', uploadId, parts);
    },

    async abort(relay, key, uploadId) {
      await clientFor(relay, { key }).abortMultipartUpload('', uploadId);
    },

    async listUploads(relay, key) {
      const ids: string[] = [];
      let after: Fields = {};
      for (;;) {
        const page = await clientFor(relay, { key: '' }).listUploads({ prefix: key, ...after });
        ids.push(...page.uploads.filter(({ name }) => name === key).map(({ uploadId }) => uploadId));
        // A key sorts before all longer keys that start with it.
        if (!page.isTruncated || page.nextKeyMarker !== key || page.nextUploadIdMarker === after['upload-id-marker'])
          return ids;
        after = { 'key-marker': key, 'upload-id-marker': page.nextUploadIdMarker };
      }
    },
  };
}

/** Returns a decoded marker. Unlike S3, OSS URL-encodes its continuation tokens as well as its keys. */
function markerIn(page: Page, name: keyof Page & `Next${string}`): string {
  return decodeKey(page[name] ?? '', page.EncodingType === 'url');
}

function toListedObject({
  Key = '',
  Size = '0',
  LastModified = '',
  ETag = '',
  VersionId,
  IsLatest,
  Type,
  StorageClass = '',
  RestoreInfo,
}: Fields): ListedObject {
  return {
    key: Key,
    sizeBytes: Number(Size),
    modifiedMs: Date.parse(LastModified),
    etag: ETag,
    isLink: Type === 'Symlink',
    isArchived: ARCHIVE_CLASSES.test(StorageClass) && restoreStateIn(RestoreInfo) !== undefined,
    versionId: VersionId,
    isLatest: IsLatest !== 'false',
  };
}

function toListing(page: Page, objects: ListedObject[], next: Fields): ObjectListing {
  const prefixes = toArray(page.CommonPrefixes).map(({ Prefix = '' }) => Prefix);
  const hasMarker = Boolean(page.NextContinuationToken ?? page.NextKeyMarker);
  const isTruncated = page.IsTruncated === undefined ? hasMarker : page.IsTruncated === 'true';
  return { objects, prefixes, isEncoded: page.EncodingType === 'url', next: isTruncated ? next : undefined };
}
