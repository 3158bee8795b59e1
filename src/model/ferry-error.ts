import { escapeLine } from './escape.ts';

/**
 * Trouble with a whole store. It interrupts the job, and fails no file. `mount`: a folder is not on the volume where it
 * belongs. `exposed`: the destination would leave a copy open to more people than its source.
 */
const STORE_WIDE_KINDS = ['unavailable', 'full', 'mount', 'exposed'] as const;

export type Side = 'source' | 'destination';

export type ErrorKind =
  | (typeof STORE_WIDE_KINDS)[number]
  /** The store said that there is no such path. Nothing vaguer may take this kind. */
  | 'not-found'
  | 'denied'
  /** Something of another kind has the name, such as a directory where a file belongs. */
  | 'conflict'
  /** Another file has taken a name that was to be new. */
  | 'name-taken'
  | 'invalid-name'
  /** The source changed while it was read. */
  | 'changed'
  | 'corrupt'
  /** An audit job found that the destination lacks the file, or holds another. */
  | 'different'
  | 'unsupported'
  | 'io'
  /** The operator's call or file is wrong, and nothing was changed. */
  | 'usage'
  /** A well-formed action cannot be carried out as things stand. */
  | 'refused';

export interface ErrorContext {
  readonly operation?: string;
  readonly path?: Buffer;
  readonly retryable?: boolean;
  /** What has been written so far is not worth going on from. */
  readonly invalidatesCopy?: boolean;
  readonly side?: Side;
  readonly cause?: unknown;
}

/** Every error that ferry expects. Its message is fit to show to an operator. */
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
  /** The end of the job that it came from. In a copy, whatever the source has not thrown is the destination's. */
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

/** The `ENOENT`-style code of a system error. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

export function usageError(message: string): FerryError {
  return new FerryError('usage', message);
}

/** What a store's `check` throws for an error of its own request: whatever it was, the store as a whole does not work. */
export function asStoreWide(error: unknown): unknown {
  if (!(error instanceof FerryError) || isStoreWide(error)) return error;
  return new FerryError('unavailable', error.message, { cause: error });
}
