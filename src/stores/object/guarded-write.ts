import { hasKind } from '../../model/ferry-error.ts';
import { KIB } from '../../model/units.ts';
import type { UploadOptions } from '../contract.ts';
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

/** Up to this size, sending an object twice costs less than asking first. */
const HOPEFUL_BYTES = 64 * KIB;

/**
 * Sends an object on the condition that its key is as it was while the lease still held. So a request that a frozen
 * worker finishes late cannot replace what a successor has written. An upload in parts needs none of this, since the
 * successor completes or aborts it.
 */
export async function sendGuarded<Result>(
  { bucket, operation, upload, signal }: WriteTarget,
  send: (condition: Fields) => Promise<Result>,
): Promise<Result> {
  const { confirmLease, original } = upload;
  if (upload.mustBeNew) return sendIfNew({ bucket, operation, signal }, send);
  if (confirmLease === undefined) return send({});
  for (let tries = original.sizeBytes <= HOPEFUL_BYTES ? 0 : 1; bucket.takesConditions; tries += 1) {
    const etag = tries === 0 ? undefined : (await bucket.head(operation, signal))?.etag;
    if (etag !== undefined) await confirmLease();
    try {
      return await send(bucket.service.conditionOn(etag));
    } catch (error) {
      // A request that is repeated after a lost reply meets its own object.
      if (hasKind(error, 'changed') && tries < 2) continue;
      if (!hasKind(error, 'unsupported')) throw error;
      await confirmLease();
      const result = await send({});
      bucket.takesConditions = false;
      return result;
    }
  }
  return send({});
}

/** Throws `name-taken` if the key has an object. Where the store takes no condition, it asks just before. */
export async function sendIfNew<Result>(
  { bucket, operation, signal }: Omit<WriteTarget, 'upload'>,
  send: (condition: Fields) => Promise<Result>,
): Promise<Result> {
  const condition = bucket.service.conditionOn(undefined);
  if (bucket.takesConditions && Object.keys(condition).length > 0) {
    try {
      return await send(condition);
    } catch (error) {
      if (hasKind(error, 'changed')) throw storeError('name-taken', NAME_TAKEN, operation);
      if (!hasKind(error, 'unsupported')) throw error;
    }
  }
  if ((await bucket.head(operation, signal)) !== undefined) throw storeError('name-taken', NAME_TAKEN, operation);
  const result = await send({});
  bucket.takesConditions = false;
  return result;
}
