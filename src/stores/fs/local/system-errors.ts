import type { PathLike } from 'node:fs';
import { getSystemErrorMap } from 'node:util';
import { codeOf, FerryError, messageOf, type ErrorKind } from '../../../model/ferry-error.ts';
import { isPlain, type Prefix, type RelativePath } from '../../../model/relative-path.ts';
import { NOT_PLAIN } from '../../temporary-name.ts';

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

/** Linux's numbers for errors that libuv has no name for. */
const UNNAMED: ReadonlyMap<number, [code: string, text: string]> = new Map([
  [-116, ['ESTALE', 'stale file handle']],
  [-122, ['EDQUOT', 'disk quota exceeded']],
]);

export function fromSystemError(error: unknown, operation: string, path: PathLike): FerryError {
  if (error instanceof FerryError) return error;
  const errno = (error as NodeJS.ErrnoException).errno ?? 0;
  const [code, text] = UNNAMED.get(errno) ?? getSystemErrorMap().get(errno) ?? [codeOf(error), messageOf(error)];
  const kind = KINDS[code ?? ''] ?? 'io';
  return failure(kind, code === undefined ? text : `${text} (${code})`, operation, path, error);
}

export function failure(
  kind: ErrorKind,
  detail: string,
  operation: string,
  path: PathLike,
  cause?: unknown,
): FerryError {
  const bytes = Buffer.isBuffer(path) ? path : Buffer.from(String(path));
  return new FerryError(kind, detail, {
    operation,
    path: bytes,
    retryable: kind === 'io' || kind === 'changed',
    cause,
  });
}

/** Throws for a key that no file system can hold as it is. */
export function requirePlain(prefix: Prefix, path: RelativePath): void {
  if (!isPlain(path)) throw failure('invalid-name', NOT_PLAIN, 'write', prefix.resolve(path));
}

/** Whether the error says for certain that nothing has the path. */
export function isAbsence(error: unknown): boolean {
  return codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR';
}
