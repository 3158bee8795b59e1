import { decodeXML } from 'entities/decode';
import { escapeMessage } from '../../model/escape.ts';
import type { ErrorKind, FerryError } from '../../model/ferry-error.ts';
import { TransientError, storeError, type Operation } from '../net/errors.ts';

/** The codes of S3, OSS and Azure. Only these few say for certain that an object is not there. */
const KINDS: readonly [RegExp, ErrorKind, remedy?: string][] = [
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
  [/^(BlobAlreadyExists|FileAlreadyExists|ConditionalRequestConflict)$/, 'changed', 'another has just written it'],
  [/^InvalidBlobOrBlock$/, 'conflict', "another program's unfinished blocks are in the way, for up to a week"],
  [/Quota|StorageFull|InsufficientStorage/, 'full'],
  [/^(NoSuchBucket|ContainerNotFound|InvalidBucketName)$/, 'unavailable', 'there is no such bucket'],
  [/^(PermanentRedirect|AuthorizationHeaderMalformed)$/, 'unavailable', 'the bucket lies in another region'],
  [
    /^(ExpiredToken|InvalidToken|TokenRefresh\w+|\w*SecurityToken\w*|InvalidAccessKeyId|SignatureDoesNotMatch|AuthenticationFailed|InvalidAuthenticationInfo)$/,
    'unavailable',
    'the login was refused',
  ],
  [/^InvalidStorageClass$/, 'unavailable', 'the store has no such storageClass'],
];

const BUSY = /^(SlowDown|ServerBusy|.*RateLimit|Too ?Many)/;
const BROKEN = /^(RequestTimeout|RequestTimeTooSkewed|InvalidDigest|IncompleteBody|InternalError)$/;
const DAMAGED = /^(BadDigest|Md5Mismatch|XAmzContentChecksumMismatch)$/;

/** The store has found that a body does not have the checksum that came with it. */
export class Damaged extends TransientError {}

export function codeIn(text: string): string | undefined {
  return /^\s*(?:<\?[^>]*>\s*)*<Error\b[^]*?<Code>([^<]*)</.exec(text)?.[1];
}

/** The error that a reply stands for. Of the server's words it keeps only the first line, since the rest may quote the login. */
export function refusal(status: number, code: string | undefined, text: string, operation: Operation): FerryError {
  const [firstLine = ''] = decodeXML(/<Message>([^<]{1,2000})/.exec(text)?.[1] ?? '').split('\n');
  const words = escapeMessage(firstLine.slice(0, 200));
  const said = `HTTP ${status}${code ? ` ${code}` : ''}${words && `: ${words}`}`;
  const [, kind, remedy] = KINDS.find(([pattern]) => pattern.test(code ?? '')) ?? [];
  if (kind !== undefined) return storeError(kind, remedy === undefined ? said : `${remedy} (${said})`, operation);
  if (DAMAGED.test(code ?? '')) return new Damaged('broken', said, operation);
  if (status === 503 || status === 429 || BUSY.test(code ?? '')) return new TransientError('busy', said, operation);
  if (status === 507) return storeError('full', said, operation);
  if ((status >= 500 && status !== 501) || status === 408 || BROKEN.test(code ?? ''))
    return new TransientError('broken', said, operation);
  if (status === 401 || status === 403)
    return storeError('denied', `the login lacks the permission to ${operation.verb} (${said})`, operation);
  return storeError(status === 412 ? 'changed' : 'unsupported', said, operation);
}
