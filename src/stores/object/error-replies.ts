// Turns the error replies of object stores into ferry's errors.

import { decodeXML } from 'entities/decode';
import { escapeMessage } from '../../model/escape.ts';
import { FerryError, type ErrorKind } from '../../model/ferry-error.ts';
import { contextOf, TransientError, storeError, type Operation } from '../net/errors.ts';
import type { Fields } from './dialect.ts';

/** The error codes of S3, OSS and Azure. Only the codes in the first row prove that an object does not exist. */
const KINDS_BY_CODE: readonly [RegExp, ErrorKind, remedy?: string, storeKey?: string][] = [
  [/^(NoSuchKey|NoSuchVersion|BlobNotFound)$/, 'not-found'],
  [/^(NoSuchUpload|InvalidPart|InvalidBlockList)$/, 'corrupt'],
  [
    /^(InvalidObjectState|BlobArchived|BlobBeingRehydrated)$/,
    'archived',
    'it is archived; set restoreArchived=true or restore it yourself',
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
  [/^(NoSuchBucket|ContainerNotFound|InvalidBucketName)$/, 'unavailable', 'there is no such bucket', 'Bucket'],
  [
    /^(PermanentRedirect|AuthorizationHeaderMalformed|IllegalLocationConstraintException)$/,
    'unavailable',
    'the bucket is in another region',
  ],
  [
    /^PublicEndpointForbidden$/,
    'unavailable',
    "this account may not use the region's public endpoint; give the bucket's own domain with srcCustomDomain=true or destCustomDomain=true, or the internal endpoint",
  ],
  // A store may get the signature of one request wrong. If it does so for all, its `check` fails.
  [/^SignatureDoesNotMatch$/, 'denied', 'the login was refused', 'SecretKey'],
  [/^InvalidStorageClass$/, 'denied', 'the store has no such storageClass'],
];

const LOGIN_CODES =
  /^(ExpiredToken|InvalidToken\w*|TokenRefresh\w+|\w*SecurityToken\w*|InvalidAccessKeyId|AuthenticationFailed|InvalidAuthenticationInfo)$/;
const BUSY_CODES =
  /^(SlowDown|ServerBusy|.*RateLimit|Too ?Many|.*Throttl|(Request|Qps|Total\w+)LimitExceeded|OperationAborted|Glacier\w+NotAvailable)/;
const TRANSIENT_CODES =
  /^(RequestTimeout|RequestTimeTooSkewed|InvalidDigest|IncompleteBody|InternalError|OperationTimedOut)$/;
const CHECKSUM_CODES = /^(BadDigest|Md5Mismatch|XAmzContentChecksumMismatch)$/;

/** The store rejected a body because it does not match the checksum that was sent with it. */
export class ChecksumRejectedError extends TransientError {}

/** The store has refused a request for a reason that no kind of error stands for. */
export class RefusalError extends FerryError {
  readonly code: string | undefined;

  constructor(code: string | undefined, detail: string, operation: Operation) {
    super('unsupported', detail, contextOf(operation));
    this.code = code;
  }
}

export interface ErrorReply {
  readonly status: number;
  readonly code: string | undefined;
  readonly text: string;
  readonly headers: Fields;
}

/** Whether the reply may mean that a token has expired. The reply to a HEAD has no code that would say so. */
export function mayBeExpiredLogin({ status, code }: ErrorReply): boolean {
  return code === undefined ? [400, 401, 403].includes(status) : LOGIN_CODES.test(code);
}

export function errorCodeIn(text: string): string | undefined {
  return /^\s*(?:<\?[^>]*>\s*)*<Error\b[^]*?<Code>([^<]*)</.exec(text)?.[1];
}

/** Keeps only the first line of the server's message, since the other lines may quote the credentials. */
export function errorFromReply(reply: ErrorReply, operation: Operation): FerryError {
  const { status, code, text } = reply;
  const [firstLine = ''] = decodeXML(/<Message>([^<]{1,2000})/.exec(text)?.[1] ?? '').split('\n');
  const message = escapeMessage(firstLine.slice(0, 200));
  const detail = `HTTP ${status}${code ? ` ${code}` : ''}${message && `: ${message}`}`;
  const [, kind, remedy, storeKey] = KINDS_BY_CODE.find(([pattern]) => pattern.test(code ?? '')) ?? [];
  const otherRegion = otherRegionIn(reply);
  if (otherRegion !== undefined)
    return storeError('unavailable', `the bucket is in ${escapeMessage(otherRegion)} (${detail})`, operation, 'Region');
  if (LOGIN_CODES.test(code ?? ''))
    return storeError('unavailable', `the login was refused (${detail})`, operation, 'AccessKey');
  if (kind !== undefined)
    return storeError(kind, remedy === undefined ? detail : `${remedy} (${detail})`, operation, storeKey);
  if (CHECKSUM_CODES.test(code ?? '')) return new ChecksumRejectedError('broken', detail, operation);
  if (status === 503 || status === 429 || BUSY_CODES.test(code ?? ''))
    return new TransientError('busy', detail, operation);
  if (status === 507) return storeError('full', detail, operation);
  if ((status >= 500 && status !== 501) || status === 408 || TRANSIENT_CODES.test(code ?? ''))
    return new TransientError('broken', detail, operation);
  if (status === 401 || status === 403)
    return storeError('denied', `the credentials lack the permission to ${operation.verb} (${detail})`, operation);
  return status === 412 ? storeError('changed', detail, operation) : new RefusalError(code, detail, operation);
}

/** Says where the bucket is, if the reply says that it is somewhere else. */
function otherRegionIn({ status, code, text, headers }: ErrorReply): string | undefined {
  const isAboutRegion = status === 301 || /^(AuthorizationHeaderMalformed|IllegalLocation)/.test(code ?? '');
  const region = headers['x-amz-bucket-region'] ?? /<Region>([^<]{1,100})</.exec(text)?.[1];
  if (isAboutRegion && region !== undefined) return `the region ${region}`;
  const endpoint = /<Endpoint>([^<]{1,200})</.exec(text)?.[1];
  return endpoint && status !== 307 ? `the region of ${endpoint}` : undefined;
}
