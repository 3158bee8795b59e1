// Errors of the network, and waiting them out.

import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, FerryError, messageOf, type ErrorContext, type ErrorKind } from '../../model/ferry-error.ts';

export const CONNECT_TIMEOUT_MS = 10_000;
export const RESPONSE_TIMEOUT_MS = 30_000;
export const NO_RESPONSE = `no answer for ${RESPONSE_TIMEOUT_MS / 1000} s`;

/** A server that is gone should be noticed soon. One that says it is busy is worth waiting for. */
const TRIES = { broken: 3, busy: 12 };
const FIRST_PAUSE_MS = 100;
const MAX_PAUSE_MS = 5000;
const MAX_SHARED_PAUSE_MS = 1000;

const CAUSES: Readonly<Record<string, string>> = {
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

export function networkCause(error: unknown): string {
  const code = codeOf(error) ?? '';
  const remedy = /CERT|VERIFY/.test(code) ? '; name its authority in srcCaFile or destCaFile' : '';
  return (CAUSES[code] ?? messageOf(error).trim()) + remedy;
}

/** What was being done, for a message. `path` has one character for each byte. */
export interface Operation {
  readonly verb: string;
  readonly path: string;
  /** The file that the operator knows, where `path` is its temporary. */
  readonly shownPath?: string;
  readonly followsLink?: boolean;
}

export function contextOf({ verb: operation, path, shownPath = path }: Operation): ErrorContext {
  return { operation, path: Buffer.from(shownPath, 'latin1') };
}

export function storeError(kind: ErrorKind, detail: string, operation: Operation): FerryError {
  return new FerryError(kind, detail, {
    ...contextOf(operation),
    retryable: kind === 'io' || kind === 'changed' || kind === 'corrupt',
  });
}

export function changedError(operation: Operation): FerryError {
  return storeError('changed', 'it changed while it was being copied', operation);
}

/** An error after which the same request may well succeed. */
export class TransientError extends FerryError {
  readonly nature: keyof typeof TRIES;

  constructor(nature: keyof typeof TRIES, detail: string, operation: Operation) {
    super('io', detail, { ...contextOf(operation), retryable: true });
    this.nature = nature;
  }
}

/** For a request that the server may well refuse. */
export function ignoreUnlessTransient(error: unknown): undefined {
  if (error instanceof TransientError) throw error;
  return undefined;
}

/** Tries again after `Passing` errors. All of a thread's requests to one store pause together, and go on scattered. */
export class Backoff {
  /** How many requests have been sent again. The server may have carried out the first all the same. */
  repeats = 0;
  #pausedUntilMs = 0;

  async run<Result>(attempt: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
    for (let tries = 1, ownPauseMs = 0; ; tries += 1) {
      signal.throwIfAborted();
      const pauseMs = Math.max(ownPauseMs, this.#pausedUntilMs - performance.now());
      if (pauseMs > 0) await sleep(pauseMs * (1 + Math.random()), undefined, { signal });
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof TransientError) || tries >= TRIES[error.nature]) throw error;
        this.repeats += 1;
        ownPauseMs = Math.min(MAX_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (tries - 1));
        this.#pausedUntilMs = Math.max(
          this.#pausedUntilMs,
          performance.now() + Math.min(MAX_SHARED_PAUSE_MS, ownPauseMs),
        );
      }
    }
  }
}
