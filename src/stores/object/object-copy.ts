// Copies an object within its bucket, or changes its metadata. The store does the work, so no content passes through ferry.

import { setTimeout as sleep } from 'node:timers/promises';
import { decodeXML } from 'entities/decode';
import type { ObjectHeaders } from '../../model/headers.ts';
import { ignoreUnlessTransient, storeError, type Operation } from '../net/errors.ts';
import { rangeHeader } from '../net/http-range.ts';
import { textPathOf } from '../net/names.ts';
import type { Bucket } from './bucket.ts';
import type { CopySource, Fields, SentPart } from './dialect.ts';
import { metadataOf } from './object-headers.ts';
import { COMPLETION_TIMEOUT_MS } from './s3-protocol.ts';
import { readTags } from './tags.ts';

const POLL_MS = 500;
const SCOPE_HEADER = 'x-ms-encryption-scope';
export const NO_BODY = { body: Buffer.alloc(0), timeoutMs: COMPLETION_TIMEOUT_MS };

export interface CopyRequest {
  readonly from: Operation;
  readonly to: Operation;
  /** The headers of a HEAD of the object. */
  readonly original: Fields;
  /** The copy gets these headers in place of the object's own. */
  readonly headers?: ObjectHeaders;
  readonly signal: AbortSignal;
}

/** Gives an object other headers, and keeps all else. It throws `unsupported` if the object would lose its own ACL. */
export async function replaceHeaders(bucket: Bucket, request: Required<CopyRequest>): Promise<void> {
  const { metadataQuery: query, headerPrefix, conditionOn } = bucket.dialect;
  const { to, original, signal } = request;
  if (query === undefined) return copyObject(bucket, request, await aclHeadersOf(bucket, to, signal));
  const fields = Object.entries(newHeadersOf(bucket, request)).filter(([name]) =>
    name.startsWith(`${headerPrefix}meta-`),
  );
  const scope = bucket.dialect.partHeaders?.({ encryption: { kmsKeyId: original[SCOPE_HEADER] } });
  const headers = { ...Object.fromEntries(fields), ...scope, ...conditionOn(original.etag) };
  await bucket.relay(to, signal)({ ...NO_BODY, method: 'PUT', key: textPathOf(to), query, headers });
}

/** When it returns, the new key has an object of the right size. */
export async function copyObject(bucket: Bucket, request: CopyRequest, acl: Fields = {}): Promise<void> {
  const { to, original, signal } = request;
  const source = await bucket.dialect.copySourceHeaders(sourceOf(bucket, request));
  const storage = bucket.dialect.sameStorageHeaders(original);
  const replacement = request.headers && {
    ...newHeadersOf(bucket, request),
    [`${bucket.dialect.headerPrefix}metadata-directive`]: 'REPLACE',
  };
  if (Number(original['content-length']) > bucket.dialect.maxCopyBytes) await copyInParts(bucket, request, acl);
  else
    await bucket.relay(
      to,
      signal,
    )({ ...NO_BODY, method: 'PUT', key: textPathOf(to), headers: { ...replacement, ...source, ...storage, ...acl } });

  // Azure may answer before it has copied anything.
  const statusOf = (reply: Fields | undefined): string =>
    reply?.[`${bucket.dialect.headerPrefix}copy-status`] ?? 'success';
  let copy = await bucket.head(to, signal);
  while (statusOf(copy) === 'pending') {
    await sleep(POLL_MS, undefined, { signal });
    copy = await bucket.head(to, signal);
  }
  if (statusOf(copy) !== 'success' || copy?.['content-length'] !== original['content-length'])
    throw storeError('io', 'the store has not made a whole copy of it', to);
  if (SCOPE_HEADER in original && copy?.[SCOPE_HEADER] !== original[SCOPE_HEADER]) {
    await bucket.relay(to, signal)({ method: 'DELETE', key: textPathOf(to) });
    throw storeError('unsupported', 'a copy of it would not keep its encryption scope', request.from);
  }
}

function newHeadersOf({ dialect }: Bucket, request: CopyRequest): Fields {
  const { headers, mtimeUs } = metadataOf(request.original, dialect.headerPrefix);
  return dialect.uploadHeaders(request.headers ?? headers, mtimeUs, {}, false);
}

/**
 * A copy gets no ACL from its original. In OSS it then has the bucket's, which may be wider, so the ACL must be known. In S3
 * it is private, and so only loses grants.
 */
async function aclHeadersOf(bucket: Bucket, operation: Operation, signal: AbortSignal): Promise<Fields> {
  const { cannedAclHeader } = bucket.dialect;
  const reading = bucket
    .relay(
      operation,
      signal,
    )({ method: 'GET', key: textPathOf(operation), query: { acl: '' } })
    .then(({ text }) => text);
  if (cannedAclHeader !== undefined)
    return { [cannedAclHeader]: /<Grant>([\w-]+)</.exec(await reading)?.[1] ?? 'private' };
  const grants = (await reading.catch(ignoreUnlessTransient))?.match(/<Grant>/g) ?? [];
  if (grants.length > 1) throw storeError('unsupported', 'it has an ACL of its own', operation);
  return {};
}

/** A copy in one request gets the tags by itself. The credentials need not allow reading them. */
async function tagHeadersOf(bucket: Bucket, operation: Operation, signal: AbortSignal): Promise<Fields> {
  const tags = (await readTags({ bucket, operation }, signal).catch(ignoreUnlessTransient)) ?? {};
  const pairs = Object.entries(tags).map((pair) => pair.map(encodeURIComponent).join('='));
  return pairs.length === 0 ? {} : { [`${bucket.dialect.headerPrefix}tagging`]: pairs.join('&') };
}

function sourceOf({ location }: Bucket, { from, original }: CopyRequest): CopySource {
  return { bucket: location.bucket, key: textPathOf(from), etag: original.etag ?? '' };
}

/** Returns the ETag in the XML of the reply to a copy. */
export function etagIn(text: string): string {
  return decodeXML(/<ETag>([^<]*)</.exec(text)?.[1] ?? '');
}

/** Makes a range of an object a part of an upload. */
export async function copyPart(
  bucket: Bucket,
  { source, to, signal }: { source: CopySource; to: Operation; signal: AbortSignal },
  part: { uploadId: string; number: number; offsetBytes: number; lengthBytes: number },
): Promise<SentPart> {
  const { dialect } = bucket;
  const headers = {
    ...(await dialect.copySourceHeaders(source)),
    [`${dialect.headerPrefix}copy-source-range`]: rangeHeader(part.offsetBytes, part.lengthBytes),
  };
  const query = dialect.partQuery(part.uploadId, part.number);
  const { text } = await bucket.relay(to, signal)({ ...NO_BODY, method: 'PUT', key: textPathOf(to), query, headers });
  return { etag: etagIn(text) };
}

function copyInParts(bucket: Bucket, request: CopyRequest, acl: Fields): Promise<void> {
  const { from, to, original, signal } = request;
  const { dialect } = bucket;
  const storage = dialect.sameStorageHeaders(original);
  const sizeBytes = Number(original['content-length']);
  const partBytes = Math.max(dialect.maxCopyBytes, Math.ceil(sizeBytes / dialect.limits.maxParts));
  return bucket.control(to, signal, async (control, relay, key) => {
    // A copy that a crash has cut short is in no checkpoint, so this is the only chance to remove its parts.
    for (const id of (await control.listUploads?.(relay, key).catch(ignoreUnlessTransient)) ?? [])
      await control.abort?.(relay, key, id).catch(ignoreUnlessTransient);
    const tags = await tagHeadersOf(bucket, from, signal);
    const id = await control.startUpload(relay, key, { ...newHeadersOf(bucket, request), ...storage, ...acl, ...tags });
    try {
      const parts: SentPart[] = [];
      for (let offsetBytes = 0; offsetBytes < sizeBytes; offsetBytes += partBytes) {
        const part = {
          uploadId: id,
          number: parts.length + 1,
          offsetBytes,
          lengthBytes: Math.min(partBytes, sizeBytes - offsetBytes),
        };
        parts.push(await copyPart(bucket, { source: sourceOf(bucket, request), to, signal }, part));
      }
      await control.complete(relay, key, id, parts, {});
    } catch (error) {
      await control.abort?.(relay, key, id).catch(() => {});
      throw error;
    }
  });
}
