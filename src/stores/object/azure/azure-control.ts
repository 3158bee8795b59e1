// The SDK writes these requests and reads their replies. ferry's own client addresses, signs, sends and repeats them.

import { randomBytes } from 'node:crypto';
import {
  AnonymousCredential,
  ContainerClient,
  type BlobItem,
  type ContainerListBlobHierarchySegmentResponse,
  type IHttpClient,
} from '@azure/storage-blob';
import type { Control, Fields, Relay } from '../dialect.ts';

/** A blob's blocks must have ids of one length. */
export function blockId(uploadId: string, number: number): string {
  return btoa(`${uploadId}-${String(number).padStart(5, '0')}`);
}

/** Hadoop and blobfuse keep an empty blob under the name of each folder. */
function isFile({ metadata = {}, properties }: BlobItem): boolean {
  return properties.contentLength !== 0 || metadata.hdi_isfolder !== 'true';
}

function via(relay: Relay, key: string, headers?: Fields): ContainerClient {
  const httpClient: IHttpClient = {
    async sendRequest(request) {
      const query = Object.fromEntries(new URL(request.url).searchParams);
      const body = request.body ? Buffer.from(request.body as string) : undefined;
      const { status, text } = await relay({ method: request.method, key, query, headers, body });
      const replied = request.headers.clone();
      replied.set('content-type', 'application/xml');
      return { request, status, headers: replied, bodyAsText: text };
    },
  };
  return new ContainerClient('https://unused.invalid/unused', new AnonymousCredential(), {
    httpClient,
    retryOptions: { maxTries: 1 },
  });
}

/** An upload is no more than the start of its blocks' ids. Blocks cannot be removed: the service drops them after a week. */
export function azureControl(): Control {
  return {
    async list(relay, prefix, { marker }) {
      const pages = via(relay, '')
        .listBlobsByHierarchy('/', { prefix: prefix || undefined, includeMetadata: true })
        .byPage({ continuationToken: marker, maxPageSize: 1000 });
      const { segment, continuationToken } = (await pages.next()).value as ContainerListBlobHierarchySegmentResponse;
      return {
        objects: segment.blobItems
          .filter(isFile)
          .map(({ name, properties: { contentLength = 0, lastModified, etag } }) => ({
            key: name,
            sizeBytes: contentLength,
            modifiedMs: lastModified.getTime(),
            etag,
          })),
        prefixes: (segment.blobPrefixes ?? []).map(({ name }) => name),
        isEncoded: false,
        next: continuationToken ? { marker: continuationToken } : undefined,
      };
    },

    begin: async () => randomBytes(9).toString('hex'),

    async parts(relay, key, uploadId) {
      const { uncommittedBlocks = [] } = await via(relay, key).getBlockBlobClient('unused').getBlockList('uncommitted');
      const ids = uncommittedBlocks.map(({ name }) => atob(name).split('-'));
      return new Map(ids.filter(([id]) => id === uploadId).map(([, number]) => [Number(number), { etag: '' }]));
    },

    async complete(relay, key, uploadId, parts, headers) {
      const ids = parts.map((_, at) => blockId(uploadId, at + 1));
      await via(relay, key, headers).getBlockBlobClient('unused').commitBlockList(ids);
    },
  };
}
