// The SDK writes these requests and reads their replies. ferry's own client addresses, signs, sends and repeats them.

import { Readable } from 'node:stream';
import * as s3 from '@aws-sdk/client-s3';
import {
  decodedKey,
  type Control,
  type Fields,
  type Listed,
  type Listing,
  type Relay,
  type SentPart,
} from '../dialect.ts';
import { COMPLETION_SILENCE_MS } from '../s3-protocol.ts';

const UNUSED = { Bucket: 'unused', Key: 'unused' };

interface SdkRequest {
  readonly method: string;
  readonly query?: Record<string, string | string[] | null>;
  readonly body?: string | Uint8Array;
}

/** Options that the SDK hands on to its request handler. */
interface Via {
  readonly relay: Relay;
  readonly key: string;
  readonly headers?: Fields;
  readonly silenceMs?: number;
}

async function handle({ method, query = {}, body }: SdkRequest, options?: object): Promise<{ response: object }> {
  const { relay, ...call } = options as Via;
  const pairs = Object.entries(query).filter(
    ([name, value]) => name !== 'x-id' && !(name === 'prefix' && value === ''),
  );
  const fields = Object.fromEntries(pairs.map(([name, value]) => [name, String(value ?? '')]));
  const content = method === 'POST' ? Buffer.from(body ?? '') : undefined;
  const { status, headers, text } = await relay({ ...call, method, query: fields, body: content });
  return { response: { statusCode: status, headers, body: Readable.from([Buffer.from(text)]) } };
}

export function s3Control(): Control {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const client = new s3.S3Client({
    ...{
      region: 'unused',
      endpoint: 'http://unused.invalid',
      credentials: { accessKeyId: 'unused', secretAccessKey: 'unused' },
    },
    ...{ defaultsMode: 'legacy', maxAttempts: 1, useFipsEndpoint: false, useDualstackEndpoint: false },
    signer: { sign: async (request) => request },
    requestHandler: { handle },
  } as s3.S3ClientConfig);
  const via = (options: Via): object => options;

  return {
    async list(relay, Prefix, { token, marker }) {
      const input = { ...UNUSED, Prefix, Delimiter: '/', EncodingType: 'url' } as const;
      const page: s3.ListObjectsV2Output & s3.ListObjectsOutput = await (marker === undefined
        ? client.send(new s3.ListObjectsV2Command({ ...input, ContinuationToken: token }), via({ relay, key: '' }))
        : client.send(new s3.ListObjectsCommand({ ...input, Marker: marker }), via({ relay, key: '' })));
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
      const page = await client.send(new s3.ListObjectVersionsCommand(input), via({ relay, key: '' }));
      const markers = (page.DeleteMarkers ?? []).map((each) => ({ ...listedOf(each), isDeleteMarker: true }));
      const listing = listingOf(page, [...(page.Versions ?? []).map(listedOf), ...markers]);
      const next = {
        marker: decodedKey(page.NextKeyMarker ?? '', listing.isEncoded),
        versionMarker: page.NextVersionIdMarker ?? '',
      };
      return (page.IsTruncated ?? page.NextKeyMarker) ? { ...listing, next } : listing;
    },

    isVersioned: async (relay) =>
      (await client.send(new s3.GetBucketVersioningCommand(UNUSED), via({ relay, key: '' }))).Status === 'Enabled',

    async begin(relay, key, headers) {
      const { UploadId } = await client.send(new s3.CreateMultipartUploadCommand(UNUSED), via({ relay, key, headers }));
      if (!UploadId) throw new Error('it names no upload');
      return UploadId;
    },

    async parts(relay, key, UploadId) {
      const parts = new Map<number, SentPart>();
      for (let after: string | undefined; ;) {
        const page = await client.send(
          new s3.ListPartsCommand({ ...UNUSED, UploadId, PartNumberMarker: after }),
          via({ relay, key }),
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
      const options = via({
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
      await client.send(new s3.AbortMultipartUploadCommand({ ...UNUSED, UploadId }), via({ relay, key }));
    },

    async uploadsOf(relay, key) {
      const { Uploads = [] } = await client.send(
        new s3.ListMultipartUploadsCommand({ ...UNUSED, Prefix: key }),
        via({ relay, key: '' }),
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
