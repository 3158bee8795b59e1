// The AWS SDK builds these requests and parses their replies. ferry's own client signs, sends and retries them.

import * as s3 from '@aws-sdk/client-s3';
import type { ProviderName } from '../../../model/store-types.ts';
import {
  decodeKey,
  type ControlApi,
  type Fields,
  type ListedObject,
  type ObjectListing,
  type SentPart,
} from '../dialect.ts';
import { ARCHIVE_CLASSES, COMPLETION_TIMEOUT_MS } from '../s3-protocol.ts';
import { createRelayedClient, relayOptions } from './aws-sdk-internals.ts';

type SdkObject = s3.ObjectVersion | (s3._Object & Partial<s3.DeleteMarkerEntry>);

const UNUSED = { Bucket: 'unused', Key: 'unused' };

export function s3Control(service: ProviderName): ControlApi {
  const client = createRelayedClient();
  const listHeaders: Fields = service === 's3' ? { 'x-amz-optional-object-attributes': 'RestoreStatus' } : {};
  const toListedObject = (object: SdkObject): ListedObject => listedObjectOf(object, service !== 'gcs');

  return {
    async list(relay, { prefix: Prefix, from: { token, marker }, isFlat }) {
      const input = { ...UNUSED, Prefix, Delimiter: isFlat ? undefined : '/', EncodingType: 'url' } as const;
      const options = relayOptions({ relay, key: '', headers: listHeaders });
      const page: s3.ListObjectsV2Output & s3.ListObjectsOutput = await (marker === undefined
        ? client.send(new s3.ListObjectsV2Command({ ...input, ContinuationToken: token }), options)
        : client.send(new s3.ListObjectsCommand({ ...input, Marker: marker }), options));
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

    async listVersions(relay, { prefix: Prefix, from: { marker, versionMarker }, isFlat }) {
      const input = {
        ...UNUSED,
        Prefix,
        Delimiter: isFlat ? undefined : '/',
        EncodingType: 'url',
        KeyMarker: marker,
        VersionIdMarker: versionMarker || undefined,
      } as const;
      const page = await client.send(
        new s3.ListObjectVersionsCommand(input),
        relayOptions({ relay, key: '', headers: listHeaders }),
      );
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
      const ids: string[] = [];
      let after: Pick<s3.ListMultipartUploadsRequest, 'KeyMarker' | 'UploadIdMarker'> = {};
      for (;;) {
        const page = await client.send(
          new s3.ListMultipartUploadsCommand({ ...UNUSED, Prefix: key, ...after }),
          relayOptions({ relay, key: '' }),
        );
        ids.push(...(page.Uploads ?? []).flatMap(({ Key, UploadId }) => (Key === key && UploadId ? UploadId : [])));
        // A key sorts before all longer keys that start with it.
        if (!page.IsTruncated || page.NextKeyMarker !== key || page.NextUploadIdMarker === after.UploadIdMarker)
          return ids;
        after = { KeyMarker: key, UploadIdMarker: page.NextUploadIdMarker };
      }
    },
  };
}

function listedObjectOf(object: SdkObject, hasArchive: boolean): ListedObject {
  const { Key = '', Size = 0, LastModified, ETag = '', VersionId, IsLatest, StorageClass = '', RestoreStatus } = object;
  return {
    key: Key,
    sizeBytes: Size,
    modifiedMs: LastModified?.getTime() ?? 0,
    etag: ETag,
    versionId: VersionId,
    isLatest: IsLatest,
    isArchived: hasArchive && ARCHIVE_CLASSES.test(StorageClass) && RestoreStatus?.RestoreExpiryDate === undefined,
  };
}

function toListing(
  { CommonPrefixes = [], EncodingType }: Pick<s3.ListObjectsOutput, 'CommonPrefixes' | 'EncodingType'>,
  objects: ListedObject[],
): ObjectListing {
  return { objects, prefixes: CommonPrefixes.map(({ Prefix = '' }) => Prefix), isEncoded: EncodingType === 'url' };
}
