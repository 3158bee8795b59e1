// Objects that must be restored from an archive before they can be read.

import { hasKind } from '../../model/ferry-error.ts';
import { storeError, type Operation } from '../net/errors.ts';
import { textPathOf } from '../net/names.ts';
import type { Bucket } from './bucket.ts';
import type { RestoreOptions } from './dialect.ts';
import { RefusalError } from './error-replies.ts';

/** For an object whose read has failed as `archived`. It asks for the object, and returns the error to throw instead. */
export async function requestRestore(
  bucket: Bucket,
  { path }: Operation,
  versionId: string | undefined,
  options: RestoreOptions,
  signal: AbortSignal,
): Promise<Error> {
  const operation = { verb: 'restore', path };
  const reply = await bucket.head(operation, signal, versionId);
  if (reply === undefined) return storeError('not-found', 'there is no such object', operation);
  const isReadable = async (): Promise<boolean> => {
    try {
      await bucket.probeRead(operation, reply['content-length'] === '0', signal, versionId);
      return true;
    } catch (error) {
      if (hasKind(error, 'archived')) return false;
      throw error;
    }
  };
  const state = bucket.dialect.archiveStateOf(reply);
  // A store charges for each request to restore. If the HEAD shows no archive, a restore may have ended since the read
  // failed, or the object's class may be one that ferry does not know.
  if (state === 'archived' || (state === undefined && !(await isReadable()))) {
    const request = bucket.dialect.restoreRequest(reply, options);
    const query = { ...request.query, ...(versionId && { versionId }) };
    await bucket
      .relay(
        operation,
        signal,
      )({ ...request, key: textPathOf(operation), query })
      .catch((error: unknown) => {
        if (isUnderWay(error)) return;
        // This code, in reply to a restore, means that the object's class has no such thing.
        throw hasKind(error, 'archived') && !('x-ms-access-tier' in reply)
          ? storeError('unsupported', 'it cannot be read, and the store will not restore it', operation)
          : error;
      });
  }
  return storeError('restoring', 'it is being restored from the archive', { ...operation, verb: 'read' });
}

function isUnderWay(error: unknown): boolean {
  return error instanceof RefusalError && error.code === 'RestoreAlreadyInProgress';
}
