// ali-oss writes these requests and reads their replies. ferry's own client addresses, signs, sends and repeats them.

import type Client from 'ali-oss';
import {
  decodedKey,
  type Call,
  type Control,
  type Fields,
  type Listed,
  type Listing,
  type Relay,
  type SentPart,
} from '../dialect.ts';
import { COMPLETION_SILENCE_MS } from '../s3-protocol.ts';
import type { OssInternals } from './ali-oss-internals.ts';

type Some = Fields | Fields[] | undefined;
type Page = Partial<
  Record<'EncodingType' | 'IsTruncated' | 'NextContinuationToken' | 'NextKeyMarker' | 'NextVersionIdMarker', string>
> &
  Record<'Contents' | 'Version' | 'DeleteMarker' | 'CommonPrefixes', Some>;

const all = (some: Some): Fields[] => [some ?? []].flat();

export function ossControl(library: OssInternals): Control {
  /** The library, with its own way of sending replaced. It would drop a key's leading `/`, so it is not told the key. */
  const via = (relay: Relay, call: Omit<Call, 'method'>): Client =>
    library.withTransport(({ method, subres, query, content = '' }) => {
      const subresources = typeof subres === 'string' ? { [subres]: '' } : subres;
      const body = method === 'POST' ? Buffer.from(content) : undefined;
      return relay({ ...call, method, query: { ...query, ...subresources }, body });
    });
  // Its methods for listing drop what says whether keys are encoded, and which delete marker is the newest.
  const pageOf = async (relay: Relay, prefix: string, query: Fields): Promise<Page> => {
    const fields = { ...query, ...(prefix && { prefix }), delimiter: '/', 'encoding-type': 'url', 'max-keys': '1000' };
    const { text } = await relay({ method: 'GET', key: '', query: fields });
    return (await library.parseXml(text)) as Page;
  };

  return {
    async list(relay, prefix, from) {
      const page = await pageOf(relay, prefix, { ...from, 'list-type': '2' });
      const token = markerIn(page, 'NextContinuationToken');
      return listingOf(page, all(page.Contents).map(listedOf), token ? { 'continuation-token': token } : from);
    },

    async listVersions(relay, prefix, from) {
      const page = await pageOf(relay, prefix, { ...from, versions: '' });
      const markers = all(page.DeleteMarker).map((each) => ({ ...listedOf(each), isDeleteMarker: true }));
      return listingOf(page, [...all(page.Version).map(listedOf), ...markers], {
        'key-marker': markerIn(page, 'NextKeyMarker'),
        ...(page.NextVersionIdMarker && { 'version-id-marker': markerIn(page, 'NextVersionIdMarker') }),
      });
    },

    isVersioned: async (relay) =>
      (await via(relay, { key: '' }).getBucketVersioning('unused')).versionStatus === 'Enabled',
    begin: async (relay, key, headers) => (await via(relay, { key, headers }).initMultipartUpload('')).uploadId,

    async parts(relay, key, uploadId) {
      const parts = new Map<number, SentPart>();
      for (let after = '0'; ;) {
        const page = await via(relay, { key }).listParts('', uploadId, { 'part-number-marker': after });
        for (const { PartNumber, ETag = '' } of all(page.parts)) parts.set(Number(PartNumber), { etag: ETag });
        if (page.isTruncated !== 'true' || page.nextPartNumberMarker === after) return parts;
        after = page.nextPartNumberMarker;
      }
    },

    async complete(relay, key, uploadId, sent) {
      const parts = sent.map(({ etag }, at) => ({ etag, number: at + 1 }));
      await via(relay, { key, silenceMs: COMPLETION_SILENCE_MS }).completeMultipartUpload('', uploadId, parts);
    },

    abort: async (relay, key, uploadId) => void (await via(relay, { key }).abortMultipartUpload('', uploadId)),

    async uploadsOf(relay, key) {
      const { uploads } = await via(relay, { key: '' }).listUploads({ prefix: key });
      return uploads.filter(({ name }) => name === key).map(({ uploadId }) => uploadId);
    },
  };
}

/** Unlike S3, OSS encodes its tokens as it does keys. */
function markerIn(page: Page, name: keyof Page & `Next${string}`): string {
  return decodedKey(page[name] ?? '', page.EncodingType === 'url');
}

function listedOf({ Key = '', Size = '0', LastModified = '', ETag = '', VersionId, IsLatest, Type }: Fields): Listed {
  return {
    key: Key,
    sizeBytes: Number(Size),
    modifiedMs: Date.parse(LastModified),
    etag: ETag,
    isLink: Type === 'Symlink',
    versionId: VersionId,
    isLatest: IsLatest !== 'false',
  };
}

function listingOf(page: Page, objects: Listed[], next: Fields): Listing {
  const prefixes = all(page.CommonPrefixes).map(({ Prefix = '' }) => Prefix);
  return {
    objects,
    prefixes,
    isEncoded: page.EncodingType === 'url',
    next:
      (page.IsTruncated ?? String(Boolean(page.NextContinuationToken ?? page.NextKeyMarker))) === 'true'
        ? next
        : undefined,
  };
}
