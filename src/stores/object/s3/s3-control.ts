// The SDK writes these requests and reads their replies. ferry's own client addresses, signs, sends and repeats them.

import * as s3 from '@aws-sdk/client-s3';
import { decodedKey, type Control, type Listed, type Listing, type SentPart } from '../dialect.ts';
import { COMPLETION_SILENCE_MS } from '../s3-protocol.ts';
import { createRelayedClient, relayOptions } from './aws-sdk-internals.ts';

const UNUSED = { Bucket: 'unused', Key: 'unused' };

export function s3Control(): Control {
  const client = createRelayedClient();

  return {
    async list(relay, Prefix, { token, marker }) {
      const input = { ...UNUSED, Prefix, Delimiter: '/', EncodingType: 'url' } as const;
      const page: s3.ListObjectsV2Output & s3.ListObjectsOutput = await (marker === undefined
        ? client.send(
            new s3.ListObjectsV2Command({ ...input, ContinuationToken: token }),
            relayOptions({ relay, key: '' }),
          )
        : client.send(new s3.ListObjectsCommand({ ...input, Marker: marker }), relayOptions({ relay, key: '' })));
      const listing = listingOf(page, (page.Contents ?? []).map(listedOf));
      if (!(page.IsTruncated ?? page.NextContinuationToken ?? page.NextMarker)) return listing;
      if (page.NextContinuationToken) return { ...listing, next: { token: page.NextContinuationToken } };
      // The store knows only the first kind of listing, which goes on after a key.
      const lasts = page.NextMarker ? [page.NextMarker] : [listing.objects.at(-1)?.key, listing.prefixes.at(-1)];
      const keys = lasts.flatMap((last) =>
        last === undefined ? [] : Buffer.from(decodedKey(last, listing.isEncoded)),
      );
      return { ...listing, next: { marker: keys.sort(Buffer.compare).at(-1)?.toString() ?? marker ?? '' } };
    },

    async listVersions(relay, Prefix, { marker, versionMarker }) {
      const input = {
        ...UNUSED,
        Prefix,
        Delimiter: '/',
        EncodingType: 'url',
        KeyMarker: marker,
        VersionIdMarker: versionMarker || undefined,
      } as const;
      const page = await client.send(new s3.ListObjectVersionsCommand(input), relayOptions({ relay, key: '' }));
      const markers = (page.DeleteMarkers ?? []).map((each) => ({ ...listedOf(each), isDeleteMarker: true }));
      const listing = listingOf(page, [...(page.Versions ?? []).map(listedOf), ...markers]);
      const next = {
        marker: decodedKey(page.NextKeyMarker ?? '', listing.isEncoded),
        versionMarker: page.NextVersionIdMarker ?? '',
      };
      return (page.IsTruncated ?? page.NextKeyMarker) ? { ...listing, next } : listing;
    },

    isVersioned: async (relay) =>
      (await client.send(new s3.GetBucketVersioningCommand(UNUSED), relayOptions({ relay, key: '' }))).Status ===
      'Enabled',

    async begin(relay, key, headers) {
      const { UploadId } = await client.send(
        new s3.CreateMultipartUploadCommand(UNUSED),
        relayOptions({ relay, key, headers }),
      );
      if (!UploadId) throw new Error('it names no upload');
      return UploadId;
    },

    async parts(relay, key, UploadId) {
      const parts = new Map<number, SentPart>();
      for (let after: string | undefined; ;) {
        const page = await client.send(
          new s3.ListPartsCommand({ ...UNUSED, UploadId, PartNumberMarker: after }),
          relayOptions({ relay, key }),
        );
        for (const { PartNumber = 0, ETag = '', ChecksumCRC32C } of page.Parts ?? [])
          parts.set(PartNumber, { etag: ETag, crc32c: ChecksumCRC32C });
        if (!page.IsTruncated || page.NextPartNumberMarker === after) return parts;
        after = page.NextPartNumberMarker;
      }
    },

    async complete(relay, key, UploadId, parts) {
      const MultipartUpload = {
        Parts: parts.map(({ etag, crc32c }, at) => ({ ETag: etag, ChecksumCRC32C: crc32c, PartNumber: at + 1 })),
      };
      const options = relayOptions({
        relay,
        key,
        headers: { 'content-type': 'application/xml' },
        silenceMs: COMPLETION_SILENCE_MS,
      });
      const { ETag } = await client.send(
        new s3.CompleteMultipartUploadCommand({ ...UNUSED, UploadId, MultipartUpload }),
        options,
      );
      if (!ETag) throw new Error('it names no object');
    },

    async abort(relay, key, UploadId) {
      await client.send(new s3.AbortMultipartUploadCommand({ ...UNUSED, UploadId }), relayOptions({ relay, key }));
    },

    async uploadsOf(relay, key) {
      const { Uploads = [] } = await client.send(
        new s3.ListMultipartUploadsCommand({ ...UNUSED, Prefix: key }),
        relayOptions({ relay, key: '' }),
      );
      return Uploads.flatMap(({ Key, UploadId }) => (Key === key && UploadId) || []);
    },
  };
}

function listedOf({
  Key = '',
  Size = 0,
  LastModified,
  ETag = '',
  VersionId,
  IsLatest,
}: s3.ObjectVersion | (s3._Object & Partial<s3.DeleteMarkerEntry>)): Listed {
  return {
    key: Key,
    sizeBytes: Size,
    modifiedMs: LastModified?.getTime() ?? 0,
    etag: ETag,
    versionId: VersionId,
    isLatest: IsLatest,
  };
}

function listingOf(
  { CommonPrefixes = [], EncodingType }: Pick<s3.ListObjectsOutput, 'CommonPrefixes' | 'EncodingType'>,
  objects: Listed[],
): Listing {
  return { objects, prefixes: CommonPrefixes.map(({ Prefix = '' }) => Prefix), isEncoded: EncodingType === 'url' };
}
