import { escapeLine } from './escape.ts';

/**
 * The kinds of error that are an outage of a whole store. They interrupt the job and fail no file. `mount` means that
 * a folder is not on the volume where it belongs. `exposed` means that the destination would leave a copy open to more
 * people than its source.
 */
const STORE_WIDE_KINDS = ['unavailable', 'full', 'mount', 'exposed'] as const;

export type Side = 'source' | 'destination';

export type ErrorKind =
  | (typeof STORE_WIDE_KINDS)[number]
  /** The store said that there is no such path. An ambiguous reply must not be given this kind. */
  | 'not-found'
  /** `filesFrom` or `srcFile` names a path that the source does not have. */
  | 'absent'
  | 'denied'
  /** The destination did not keep something that `preserve` names. */
  | 'not-preserved'
  /** Something of another kind has the name, such as a directory where a file belongs. */
  | 'conflict'
  /** A file was to be written only if its name was free, and the name is taken. */
  | 'name-taken'
  /** Another job has copied a file of this name from another source. */
  | 'claimed'
  | 'invalid-name'
  /** The source changed while it was read. */
  | 'changed'
  /** A program has the file open for writing. */
  | 'open'
  | 'corrupt'
  /** A comparison found that the destination lacks the file, or holds different content. */
  | 'missing'
  | 'different'
  /** The source is not what its manifest says, or the manifest cannot be read. */
  | 'manifest'
  /** An object cannot be read until it has been restored. `restoring` means that the store has been asked for that. */
  | 'archived'
  | 'restoring'
  | 'unsupported'
  | 'io'
  /** The operator's command or file is wrong, and nothing was changed. */
  | 'usage'
  /** The request is valid, but cannot be carried out in the present state. */
  | 'refused';

export interface ErrorContext {
  /** A verb for the message, such as `read`. No logic may depend on it. */
  readonly operation?: string;
  readonly path?: Buffer;
  readonly retryable?: boolean;
  /** What has been written so far is wrong, so the next try must start from the beginning. */
  readonly invalidatesCopy?: boolean;
  readonly side?: Side;
  /** The key of the store, without `src` or `dest`, whose value is most likely wrong. */
  readonly storeKey?: string;
  readonly cause?: unknown;
}

/** An error that ferry expects, with a message for the operator. Any other error is a bug. */
export class FerryError extends Error {
  readonly kind: ErrorKind;
  readonly operation: string | undefined;
  readonly path: Buffer | undefined;
  /** The message without the operation and the path. */
  readonly detail: string;
  /** The message without the path. */
  readonly summary: string;
  readonly retryable: boolean;
  readonly invalidatesCopy: boolean;
  readonly storeKey: string | undefined;
  /** The store that threw the error. `stores/middleware/error-side.ts` sets it. */
  side: Side | undefined;

  constructor(kind: ErrorKind, detail: string, context: ErrorContext = {}) {
    const subject = [context.operation, context.path && escapeLine(context.path)].filter(Boolean).join(' ');
    super(subject === '' ? detail : `cannot ${subject}: ${detail}`, { cause: context.cause });
    this.kind = kind;
    this.detail = detail;
    this.operation = context.operation;
    this.path = context.path;
    this.summary = context.operation === undefined ? detail : `cannot ${context.operation} …: ${detail}`;
    this.retryable = context.retryable ?? false;
    this.invalidatesCopy = context.invalidatesCopy ?? false;
    this.side = context.side;
    this.storeKey = context.storeKey ?? (context.cause instanceof FerryError ? context.cause.storeKey : undefined);
  }
}

export function hasKind(error: unknown, ...kinds: ErrorKind[]): boolean {
  return error instanceof FerryError && kinds.includes(error.kind);
}

export function isStoreWide(error: unknown): boolean {
  return hasKind(error, ...STORE_WIDE_KINDS);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A mistake in a job's or the system's settings. The dashboard's form shows `reason` beside the field of `key`. */
export class KeyError extends FerryError {
  readonly key: string;
  readonly reason: string;

  constructor(key: string, reason: string, message = reason, kind: ErrorKind = 'usage') {
    super(kind, message);
    this.key = key;
    this.reason = reason;
  }
}

/** The `ENOENT`-style code of a system error. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

export function usageError(message: string): FerryError {
  return new FerryError('usage', message);
}

/** Turns any error of a store's `check` into an outage: if that request fails, the store as a whole does not work. */
export function asStoreWide(error: unknown): unknown {
  if (!(error instanceof FerryError) || isStoreWide(error)) return error;
  return new FerryError('unavailable', error.message, { cause: error });
}
