import { hasKind, KeyError } from '../../model/ferry-error.ts';

/** The lines that a command has for the operator. The console prints them, and the API returns them. */
export interface Messages {
  readonly output: readonly string[];
  readonly warnings: readonly string[];
  /** If there are any, the command has failed. */
  readonly errors: readonly string[];
}

/** An error that is about one key. A form shows `reason` beside that key's field. */
export interface Mistake {
  readonly key: string;
  readonly reason: string;
}

export function mistakesIn(error: unknown): Mistake[] {
  return errorsIn(error).flatMap((each) => (each instanceof KeyError ? { key: each.key, reason: each.reason } : []));
}

/** A use case that finds several mistakes at once throws them as one `AggregateError`. */
export function errorsIn(error: unknown): unknown[] {
  return error instanceof AggregateError ? error.errors : [error];
}

/** Returns whether the operator's call or file was wrong, and nothing else went wrong. */
export function isUsageError(error: unknown): boolean {
  return errorsIn(error).every((each) => hasKind(each, 'usage'));
}
