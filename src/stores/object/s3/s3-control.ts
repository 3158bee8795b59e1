// The AWS SDK builds these requests and parses their replies. ferry's own client signs, sends and retries them.

import * as s3 from '@aws-sdk/client-s3';
import { decodeKey, type ControlApi, type ListedObject, type ObjectListing, type SentPart } from '../dialect.ts';
import { COMPLETION_TIMEOUT_MS } from '../s3-protocol.ts';
import { createRelayedClient, relayOptions } from './aws-sdk-internals.ts';

const UNUSED = { Bucket: 'unused', Key: 'unused' };

export function s3Control(): ControlApi {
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
      const listing = toListing(page, (page.Contents ?? []).map(toListedObject));
      if (!(page.IsTruncated ?? page.NextContinuationToken ?? page.NextMarker)) return listing;
      if (page.NextContinuationToken) return { ...listing, next: { token: page.NextContinuationToken } };
      // The store supports only version 1 of ListObjects, whose next page starts after the last key.
      const lastKeys = page.NextMarker ? [page.NextMarker] : [listing.objects.at(-1)?.key, listing.prefixes.at(-1)];
      const keys = lastKeys.flatMap((last) =>
        last === undefined ? [] : Buffer.from(decodeKey(last, listing.isEncoded)),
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
      const deleteMarkers = (page.DeleteMarkers ?? []).map((each) => ({
        ...toListedObject(each),
        isDeleteMarker: true,
      }));
      const listing = toListing(page, [...(page.Versions ?? []).map(toListedObject), ...deleteMarkers]);
      const next = {
        marker: decodeKey(page.NextKeyMarker ?? '', listing.isEncoded),
        versionMarker: page.NextVersionIdMarker ?? '',
      };
      return (page.IsTruncated ?? page.NextKeyMarker) ? { ...listing, next } : listing;
    },

    isVersioned: async (relay) =>
      (await client.send(new s3.GetBucketVersioningCommand(UNUSED), relayOptions({ relay, key: '' }))).Status ===
      'Enabled',

    async prefixesWithExpiringVersions(relay) {
      const command = new s3.GetBucketLifecycleConfigurationCommand(UNUSED);
      const { Rules = [] } = await client.send(command, relayOptions({ relay, key: '' }));
      return Rules.filter((rule) => rule.Status === 'Enabled' && rule.NoncurrentVersionExpiration?.NoncurrentDays).map(
        (rule) => rule.Filter?.Prefix ?? rule.Filter?.And?.Prefix ?? rule.Prefix ?? '',
      );
    },

    async startUpload(relay, key, headers) {
      const { UploadId } = await client.send(
        new s3.CreateMultipartUploadCommand(UNUSED),
        relayOptions({ relay, key, headers }),
      );
      if (!UploadId) throw new Error('it has no upload id');
      return UploadId;
    },

    async listParts(relay, key, UploadId) {
      const parts = new Map<number, SentPart>();
      let after: string | undefined;
      for (;;) {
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
        Parts: parts.map(({ etag, crc32c }, index) => ({ ETag: etag, ChecksumCRC32C: crc32c, PartNumber: index + 1 })),
      };
      const options = relayOptions({
        relay,
        key,
        headers: { 'content-type': 'application/xml' },
        timeoutMs: COMPLETION_TIMEOUT_MS,
      });
      const { ETag } = await client.send(
        new s3.CompleteMultipartUploadCommand({ ...UNUSED, UploadId, MultipartUpload }),
        options,
      );
      if (!ETag) throw new Error('it has no ETag');
    },

    async abort(relay, key, UploadId) {
      await client.send(new s3.AbortMultipartUploadCommand({ ...UNUSED, UploadId }), relayOptions({ relay, key }));
    },

    async listUploads(relay, key) {
      const { Uploads = [] } = await client.send(
        new s3.ListMultipartUploadsCommand({ ...UNUSED, Prefix: key }),
        relayOptions({ relay, key: '' }),
      );
      return Uploads.flatMap(({ Key, UploadId }) => (Key === key && UploadId ? [UploadId] : []));
    },
  };
}

function toListedObject({
  Key = '',
  Size = 0,
  LastModified,
  ETag = '',
  VersionId,
  IsLatest,
}: s3.ObjectVersion | (s3._Object & Partial<s3.DeleteMarkerEntry>)): ListedObject {
  return {
    key: Key,
    sizeBytes: Size,
    modifiedMs: LastModified?.getTime() ?? 0,
    etag: ETag,
    versionId: VersionId,
    isLatest: IsLatest,
  };
}

function toListing(
  { CommonPrefixes = [], EncodingType }: Pick<s3.ListObjectsOutput, 'CommonPrefixes' | 'EncodingType'>,
  objects: ListedObject[],
): ObjectListing {
  return { objects, prefixes: CommonPrefixes.map(({ Prefix = '' }) => Prefix), isEncoded: EncodingType === 'url' };
}
