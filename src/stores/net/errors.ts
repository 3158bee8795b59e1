// The errors and timeouts that all remote stores share.

import { codeOf, FerryError, messageOf, type ErrorContext, type ErrorKind } from '../../model/ferry-error.ts';

export const CONNECT_TIMEOUT_MS = 10_000;
/** A test of a silent server sets the variable, so that it need not wait for half a minute. */
export const RESPONSE_TIMEOUT_MS = Number(process.env.FERRY_TEST_RESPONSE_TIMEOUT_MS ?? 30_000);
export const NO_RESPONSE = `no answer for ${RESPONSE_TIMEOUT_MS / 1000} s`;

const CAUSES_BY_CODE: Readonly<Record<string, string>> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'the connection was reset',
  EPIPE: 'the connection was closed',
  EHOSTUNREACH: 'no route to the host',
  ENETUNREACH: 'no route to the network',
  ENOTFOUND: 'no such host name',
  EAI_AGAIN: 'the host name could not be looked up',
  UND_ERR_SOCKET: 'the connection was closed',
  UND_ERR_RES_CONTENT_LENGTH_MISMATCH: 'the connection was closed',
  UND_ERR_CONNECT_TIMEOUT: 'the connection timed out',
  UND_ERR_HEADERS_TIMEOUT: NO_RESPONSE,
  UND_ERR_BODY_TIMEOUT: NO_RESPONSE,
};

/** Describes a network error in words for an operator. */
export function networkCause(error: unknown): string {
  const code = codeOf(error) ?? '';
  const remedy = /CERT|VERIFY/.test(code) ? '; name its authority in srcCaFile or destCaFile' : '';
  return (CAUSES_BY_CODE[code] ?? messageOf(error).trim()) + remedy;
}

/** A request to a store, as its error messages describe it. `path` has one character for each byte. */
export interface Operation {
  /** Text for messages, such as "read". No logic may depend on it. */
  readonly verb: string;
  readonly path: string;
  /** The path that messages show instead of `path`, when `path` is the file's temporary. */
  readonly shownPath?: string;
  /** If `path` is a symbolic link, the request is about its target. */
  readonly followsLink?: boolean;
  /** The reply must be a complete listing of a bucket. Any other body is a transient error. */
  readonly isListing?: boolean;
}

export function contextOf({ verb, path, shownPath = path }: Operation): ErrorContext {
  return { operation: verb, path: Buffer.from(shownPath, 'latin1') };
}

export function storeError(kind: ErrorKind, detail: string, operation: Operation, storeKey?: string): FerryError {
  return new FerryError(kind, detail, {
    ...contextOf(operation),
    storeKey,
    retryable: kind === 'io' || kind === 'changed' || kind === 'corrupt',
  });
}

export function changedError(operation: Operation): FerryError {
  return storeError('changed', 'it changed while it was being copied', operation);
}

/** An error after which the same request may succeed. */
export class TransientError extends FerryError {
  /** A `busy` server has asked the client to wait, and gets more retries than a `broken` connection. */
  readonly nature: 'broken' | 'busy';

  constructor(nature: 'broken' | 'busy', detail: string, operation: Operation, cause?: unknown) {
    super('io', detail, { ...contextOf(operation), retryable: true, cause });
    this.nature = nature;
  }
}

/** Whether a request failed because the server's name could not be resolved. */
export function isUnresolvedHost(error: unknown): boolean {
  return error instanceof TransientError && ['ENOTFOUND', 'EAI_AGAIN'].includes(codeOf(error.cause) ?? '');
}

/** Whether the error, or one that led to it, is a connection that broke or a server that failed for the moment. */
export function wasTransient(error: unknown): boolean {
  return error instanceof TransientError || (error instanceof Error && wasTransient(error.cause));
}

/** An error handler for an optional request, which the server may refuse. */
export function ignoreUnlessTransient(error: unknown): undefined {
  if (error instanceof TransientError) throw error;
  return undefined;
}
