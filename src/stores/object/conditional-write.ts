import { hasKind } from '../../model/ferry-error.ts';
import { KIB } from '../../model/units.ts';
import type { UploadOptions } from '../contract/destination.ts';
import { storeError, type Operation } from '../net/errors.ts';
import { NAME_TAKEN } from '../temporary-name.ts';
import type { Bucket } from './bucket.ts';
import type { Fields } from './dialect.ts';

/** The object that a write goes to. Its key is the path of the operation. */
export interface WriteTarget {
  readonly bucket: Bucket;
  readonly operation: Operation;
  readonly upload: UploadOptions;
  readonly signal: AbortSignal;
}

/** Up to this size, a write assumes that the key is free. Sending it twice costs less than a HEAD before each write. */
const OPTIMISTIC_WRITE_BYTES = 64 * KIB;

/**
 * Sends an object on the condition that its key has not changed since the lease was last known to hold. A request that
 * a frozen worker finishes late therefore cannot replace what the next attempt has written. A multipart upload needs no
 * condition, since the next attempt completes or aborts it.
 */
export async function sendIfUnchanged<Result>(
  { bucket, operation, upload, signal }: WriteTarget,
  send: (condition: Fields) => Promise<Result>,
): Promise<Result> {
  const { confirmLease, original } = upload;
  if (upload.mustBeNew) return sendIfNew({ bucket, operation, signal }, send);
  if (confirmLease === undefined) return send({});
  // Attempt 0 assumes that the key has no object. Later attempts look up its ETag first.
  const firstAttempt = original.sizeBytes <= OPTIMISTIC_WRITE_BYTES ? 0 : 1;
  for (let attempt = firstAttempt; bucket.supportsConditionalWrites; attempt += 1) {
    const etag = attempt === 0 ? undefined : (await bucket.head(operation, signal))?.etag;
    if (etag !== undefined) await confirmLease();
    try {
      return await send(bucket.dialect.conditionOn(etag));
    } catch (error) {
      // A request that is retried after a lost reply conflicts with the object that it wrote itself.
      if (hasKind(error, 'changed') && attempt < 2) continue;
      if (!hasKind(error, 'unsupported')) throw error;
      await confirmLease();
      const result = await send({});
      bucket.supportsConditionalWrites = false;
      return result;
    }
  }
  return send({});
}

/** Throws `name-taken` if the key has an object. Without conditional writes, it checks with a HEAD just before. */
export async function sendIfNew<Result>(
  { bucket, operation, signal }: Omit<WriteTarget, 'upload'>,
  send: (condition: Fields) => Promise<Result>,
): Promise<Result> {
  const condition = bucket.dialect.conditionOn(undefined);
  if (bucket.supportsConditionalWrites && Object.keys(condition).length > 0) {
    try {
      return await send(condition);
    } catch (error) {
      if (hasKind(error, 'changed')) throw storeError('name-taken', NAME_TAKEN, operation);
      if (!hasKind(error, 'unsupported')) throw error;
    }
  }
  if ((await bucket.head(operation, signal)) !== undefined) throw storeError('name-taken', NAME_TAKEN, operation);
  const result = await send({});
  bucket.supportsConditionalWrites = false;
  return result;
}
