// Turns the error replies of object stores into ferry's errors.

import { decodeXML } from 'entities/decode';
import { escapeMessage } from '../../model/escape.ts';
import type { ErrorKind, FerryError } from '../../model/ferry-error.ts';
import { TransientError, storeError, type Operation } from '../net/errors.ts';

/** The error codes of S3, OSS and Azure. Only the codes in the first row prove that an object does not exist. */
const KINDS_BY_CODE: readonly [RegExp, ErrorKind, remedy?: string][] = [
  [/^(NoSuchKey|NoSuchVersion|BlobNotFound)$/, 'not-found'],
  [/^(NoSuchUpload|InvalidPart|InvalidBlockList)$/, 'corrupt'],
  [
    /^(InvalidObjectState|BlobArchived|BlobBeingRehydrated)$/,
    'unsupported',
    'it is archived; restore it, and retry once that is done',
  ],
  [/^(PreconditionFailed|ConditionNotMet|InvalidRange)$/, 'changed', 'it changed while it was being copied'],
  [
    /^(KeyTooLong|InvalidObjectName|XMinioInvalid\w+Name|InvalidResourceName|OutOfRangeInput|InvalidUri)/,
    'invalid-name',
  ],
  [/^XMinio(ObjectExistsAsDirectory|ParentIsObject)$/, 'conflict'],
  [
    /^(BlobAlreadyExists|FileAlreadyExists|ConditionalRequestConflict)$/,
    'changed',
    'another writer has just written it',
  ],
  [/^InvalidBlobOrBlock$/, 'conflict', "another program's unfinished blocks are in the way, for up to a week"],
  [/Quota|StorageFull|InsufficientStorage/, 'full'],
  [/^(NoSuchBucket|ContainerNotFound|InvalidBucketName)$/, 'unavailable', 'there is no such bucket'],
  [/^(PermanentRedirect|AuthorizationHeaderMalformed)$/, 'unavailable', 'the bucket is in another region'],
  [
    /^(ExpiredToken|InvalidToken|TokenRefresh\w+|\w*SecurityToken\w*|InvalidAccessKeyId|SignatureDoesNotMatch|AuthenticationFailed|InvalidAuthenticationInfo)$/,
    'unavailable',
    'the login was refused',
  ],
  [/^InvalidStorageClass$/, 'unavailable', 'the store has no such storageClass'],
];

const BUSY_CODES = /^(SlowDown|ServerBusy|.*RateLimit|Too ?Many)/;
const TRANSIENT_CODES = /^(RequestTimeout|RequestTimeTooSkewed|InvalidDigest|IncompleteBody|InternalError)$/;
const CHECKSUM_CODES = /^(BadDigest|Md5Mismatch|XAmzContentChecksumMismatch)$/;

/** The store rejected a body because it does not match the checksum that was sent with it. */
export class ChecksumRejectedError extends TransientError {}

export function errorCodeIn(text: string): string | undefined {
  return /^\s*(?:<\?[^>]*>\s*)*<Error\b[^]*?<Code>([^<]*)</.exec(text)?.[1];
}

/** Keeps only the first line of the server's message, since the other lines may quote the credentials. */
export function errorFromReply(
  status: number,
  code: string | undefined,
  text: string,
  operation: Operation,
): FerryError {
  const [firstLine = ''] = decodeXML(/<Message>([^<]{1,2000})/.exec(text)?.[1] ?? '').split('\n');
  const message = escapeMessage(firstLine.slice(0, 200));
  const detail = `HTTP ${status}${code ? ` ${code}` : ''}${message && `: ${message}`}`;
  const [, kind, remedy] = KINDS_BY_CODE.find(([pattern]) => pattern.test(code ?? '')) ?? [];
  if (kind !== undefined) return storeError(kind, remedy === undefined ? detail : `${remedy} (${detail})`, operation);
  if (CHECKSUM_CODES.test(code ?? '')) return new ChecksumRejectedError('broken', detail, operation);
  if (status === 503 || status === 429 || BUSY_CODES.test(code ?? ''))
    return new TransientError('busy', detail, operation);
  if (status === 507) return storeError('full', detail, operation);
  if ((status >= 500 && status !== 501) || status === 408 || TRANSIENT_CODES.test(code ?? ''))
    return new TransientError('broken', detail, operation);
  if (status === 401 || status === 403)
    return storeError('denied', `the credentials lack the permission to ${operation.verb} (${detail})`, operation);
  return storeError(status === 412 ? 'changed' : 'unsupported', detail, operation);
}
