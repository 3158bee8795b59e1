// Translates the errors of system calls into `FerryError`s.

import type { PathLike } from 'node:fs';
import { getSystemErrorMap } from 'node:util';
import { codeOf, FerryError, messageOf, type ErrorKind } from '../../../model/ferry-error.ts';
import type { Operation } from '../../net/errors.ts';

const KINDS: Readonly<Record<string, ErrorKind>> = {
  ENOENT: 'not-found',
  EACCES: 'denied',
  EPERM: 'denied',
  EEXIST: 'conflict',
  EISDIR: 'conflict',
  ENOTDIR: 'conflict',
  ENOTEMPTY: 'conflict',
  ELOOP: 'conflict',
  ENAMETOOLONG: 'invalid-name',
  EILSEQ: 'invalid-name',
  EINVAL: 'unsupported',
  EFBIG: 'unsupported',
  ENOSPC: 'full',
  EDQUOT: 'full',
  EROFS: 'unavailable',
  ENOTCONN: 'unavailable',
  ECONNABORTED: 'unavailable',
  EHOSTDOWN: 'unavailable',
  EHOSTUNREACH: 'unavailable',
  ETIMEDOUT: 'unavailable',
  EMFILE: 'unavailable',
  ENFILE: 'unavailable',
};

/** libuv's names for the errors, and Linux's numbers for those that it has no name for. */
const ERRNOS: ReadonlyMap<number, [code: string, text: string]> = new Map([
  ...getSystemErrorMap(),
  [-116, ['ESTALE', 'stale file handle']],
  [-122, ['EDQUOT', 'disk quota exceeded']],
]);

/** The message reads "cannot VERB PATH: CAUSE". A `FerryError` is returned as it is. */
export function fromSystemError(error: unknown, verb: string, path: PathLike): FerryError {
  if (error instanceof FerryError) return error;
  const errno = (error as NodeJS.ErrnoException).errno ?? 0;
  const known = ERRNOS.get(errno);
  const code = known?.[0] ?? codeOf(error);
  const text = known?.[1] ?? messageOf(error);
  const kind = KINDS[code ?? ''] ?? 'io';
  return new FerryError(kind, code === undefined ? text : `${text} (${code})`, {
    operation: verb,
    path: Buffer.isBuffer(path) ? path : Buffer.from(String(path)),
    retryable: kind === 'io',
    cause: error,
  });
}

/** Like `fromSystemError`, with the verb and the path of an operation. */
export function operationError(error: unknown, { verb, path, shownPath = path }: Operation): FerryError {
  return fromSystemError(error, verb, Buffer.from(shownPath, 'latin1'));
}

/** Whether a system error says for certain that the path does not exist. */
export function isNotFound(error: unknown): boolean {
  return codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR';
}
