// The Azure SDK builds these requests and parses their replies. ferry's own client signs, sends and retries them.

import { randomBytes } from 'node:crypto';
import {
  AnonymousCredential,
  ContainerClient,
  type BlobItem,
  type ContainerListBlobHierarchySegmentResponse,
  type IHttpClient,
} from '@azure/storage-blob';
import type { ControlApi, Fields, ListedObject, Relay } from '../dialect.ts';

/** All block ids of a blob must have the same length. A resumed upload finds its blocks by this format. */
export function blockId(uploadId: string, partNumber: number): string {
  return btoa(`${uploadId}-${String(partNumber).padStart(5, '0')}`);
}

/** Data Lake storage, Hadoop and blobfuse keep an empty blob under the name of each directory. */
function toListedObject({ name, metadata = {}, properties }: BlobItem): ListedObject {
  const { contentLength = 0, lastModified, etag, accessTier } = properties;
  const isMarked = Object.entries(metadata).some((pair) => pair.join('=').toLowerCase() === 'hdi_isfolder=true');
  return {
    key: name,
    sizeBytes: contentLength,
    modifiedMs: lastModified.getTime(),
    etag,
    isFolder: contentLength === 0 && isMarked,
    isArchived: accessTier === 'Archive',
  };
}

/** Returns a client that sends its requests through the relay. */
function clientFor(relay: Relay, key: string, headers?: Fields): ContainerClient {
  const httpClient: IHttpClient = {
    async sendRequest(request) {
      const query = Object.fromEntries(new URL(request.url).searchParams);
      const body = request.body ? Buffer.from(request.body as string) : undefined;
      const { status, text } = await relay({ method: request.method, key, query, headers, body });
      const replyHeaders = request.headers.clone();
      replyHeaders.set('content-type', 'application/xml');
      return { request, status, headers: replyHeaders, bodyAsText: text };
    },
  };
  return new ContainerClient('https://unused.invalid/unused', new AnonymousCredential(), {
    httpClient,
    retryOptions: { maxTries: 1 },
  });
}

/**
 * Azure has no upload ids, so ferry makes one up as the prefix of the block ids. There is no `abort`: uncommitted
 * blocks cannot be removed, and the service drops them after a week.
 */
export function azureControl(): ControlApi {
  return {
    async list(relay, { prefix, from: { marker }, isFlat }) {
      const client = clientFor(relay, '');
      const options = { prefix: prefix || undefined, includeMetadata: true };
      const listing = isFlat ? client.listBlobsFlat(options) : client.listBlobsByHierarchy('/', options);
      const pages = listing.byPage({ continuationToken: marker, maxPageSize: 1000 });
      const { segment, continuationToken } = (await pages.next()).value as ContainerListBlobHierarchySegmentResponse;
      return {
        objects: segment.blobItems.map(toListedObject),
        prefixes: (segment.blobPrefixes ?? []).map(({ name }) => name),
        isEncoded: false,
        next: continuationToken ? { marker: continuationToken } : undefined,
      };
    },

    startUpload: async () => randomBytes(9).toString('hex'),

    async listParts(relay, key, uploadId) {
      const { uncommittedBlocks = [] } = await clientFor(relay, key)
        .getBlockBlobClient('unused')
        .getBlockList('uncommitted');
      const ids = uncommittedBlocks.map(({ name }) => atob(name).split('-'));
      return new Map(ids.filter(([id]) => id === uploadId).map(([, partNumber]) => [Number(partNumber), { etag: '' }]));
    },

    async complete(relay, key, uploadId, parts, headers) {
      const ids = parts.map((_, index) => blockId(uploadId, index + 1));
      await clientFor(relay, key, headers).getBlockBlobClient('unused').commitBlockList(ids);
    },
  };
}
