// Starts, finds and aborts the multipart uploads that the ledger keeps track of.

import { hasKind } from '../../model/ferry-error.ts';
import { metadataSignatureOf } from '../../util/metadata-signature.ts';
import { ignoreUnlessTransient, type Operation } from '../net/errors.ts';
import type { Bucket } from './bucket.ts';
import { BY_CRC32C } from './crc32c-parts.ts';
import type { SentPart } from './dialect.ts';
import type { MultipartState, UploadTarget } from './uploads.ts';

/**
 * What the ledger keeps of an upload, as JSON with these names. It is saved once before the upload begins, with no id.
 * If it still has none, an upload may exist whose id was never recorded.
 */
interface UploadState extends UploadKind {
  readonly id?: string;
  /** The signature of the mode and the owner that the upload was begun with. */
  readonly metadata?: string;
}

export interface UploadKind {
  readonly partBytes: number;
  readonly isByCrc32c?: boolean;
  /** The server copies each part from the source. */
  readonly isServerCopy?: boolean;
}

export async function startUpload(target: UploadTarget, kind: UploadKind): Promise<MultipartState> {
  const { bucket, operation, upload, signal } = target;
  const { partBytes, isByCrc32c } = kind;
  await upload.saveState(JSON.stringify({ partBytes } satisfies UploadState));
  const { retryCount } = bucket;
  const id = await bucket.control(operation, signal, (control, relay, key) =>
    control.startUpload(relay, key, { ...target.headersOf(undefined), ...(isByCrc32c && BY_CRC32C) }),
  );
  if (bucket.retryCount > retryCount) await abortUnrecorded(bucket, operation, signal, id).catch(ignoreUnlessTransient);
  await upload.saveState(
    JSON.stringify({ id, ...kind, metadata: metadataSignatureOf(target.metadata) } satisfies UploadState),
  );
  return { id, isByCrc32c, parts: new Map() };
}

/** Returns undefined if the upload is gone, or is not of this kind. */
export async function findUpload(
  target: UploadTarget,
  state: string,
  kind: UploadKind,
): Promise<MultipartState | undefined> {
  const { id, partBytes, isByCrc32c, isServerCopy, metadata } = JSON.parse(state) as UploadState;
  const hasItsMetadata = metadata === undefined || metadata === metadataSignatureOf(target.metadata);
  if (id === undefined || partBytes !== kind.partBytes || isServerCopy !== kind.isServerCopy || !hasItsMetadata)
    return undefined;
  const parts = await partsOf(target.bucket, target.operation, id, target.signal);
  return parts && { id, isByCrc32c, parts };
}

export function abortRecorded(bucket: Bucket, operation: Operation, state: string, signal: AbortSignal): Promise<void> {
  const { id } = JSON.parse(state) as UploadState;
  return id === undefined ? abortUnrecorded(bucket, operation, signal) : abort(bucket, operation, id, signal);
}

/** Aborts uploads that ferry began without learning their ids. An upload that has parts belongs to someone else. */
async function abortUnrecorded(
  bucket: Bucket,
  operation: Operation,
  signal: AbortSignal,
  keptId?: string,
): Promise<void> {
  const ids = await bucket.control(
    operation,
    signal,
    async (control, relay, key) => control.listUploads?.(relay, key) ?? [],
  );
  for (const id of ids)
    if (id !== keptId && (await partsOf(bucket, operation, id, signal))?.size === 0)
      await abort(bucket, operation, id, signal);
}

async function abort(bucket: Bucket, operation: Operation, id: string, signal: AbortSignal): Promise<void> {
  await bucket
    .control(operation, signal, async (control, relay, key) => control.abort?.(relay, key, id))
    .catch(ignoreIfGone);
}

function partsOf(
  bucket: Bucket,
  operation: Operation,
  id: string,
  signal: AbortSignal,
): Promise<Map<number, SentPart> | undefined> {
  return bucket
    .control(operation, signal, (control, relay, key) => control.listParts(relay, key, id))
    .catch(ignoreIfGone);
}

function ignoreIfGone(error: unknown): undefined {
  if (hasKind(error, 'corrupt', 'not-found')) return undefined;
  throw error;
}
