import { FerryError, messageOf } from '../../model/ferry-error.ts';
import { unlessAborted } from '../../util/concurrency.ts';
import { RESPONSE_TIMEOUT_MS } from '../net/errors.ts';

const MAX_RENEW_AHEAD_MS = 300_000;
/** A login is not fetched again sooner than this, whatever its service or the store says about it. */
const MIN_AGE_MS = 1000;
/** While a login still holds, a service that has failed is left alone for at most this long. */
const MAX_RETRY_MS = 30_000;

export interface Expiring<Login> {
  readonly login: Login;
  /** It is undefined if the login does not expire. */
  readonly expiresAtMs: number | undefined;
}

export interface LoginSource<Login> {
  /** What messages call it, such as "the role ROLE". */
  readonly name: string;
  /** Asks the vendor's library for a new login, past any cache of that library. */
  fetch(): Promise<Expiring<Login>>;
  close(): void;
}

/**
 * Keeps one thread's login current. It is renewed when half of its life is over, or five minutes before its end if that is
 * later. The libraries' own caches assume that a login lasts for an hour, and do not hear when a store refuses one.
 */
export class RenewingLogin<Login> {
  readonly #source: LoginSource<Login>;
  #current: Expiring<Login> | undefined;
  #fetchedAtMs = 0;
  #renewAtMs = 0;
  #renewing: Promise<Login> | undefined;

  constructor(source: LoginSource<Login>) {
    this.#source = source;
  }

  /** Throws `unavailable` if there is no login that still holds. */
  async get(): Promise<Login> {
    if (this.#current !== undefined && Date.now() < this.#renewAtMs) return this.#current.login;
    this.#renewing ??= this.#renew().finally(() => (this.#renewing = undefined));
    return this.#renewing;
  }

  /** For a request that the store has refused. Returns whether it would get a newer login if it were sent again. */
  renewAfterRefusal(sentAtMs: number): boolean {
    if (this.#fetchedAtMs > sentAtMs) return true;
    if (Date.now() - this.#fetchedAtMs < MIN_AGE_MS) return false;
    this.#renewAtMs = 0;
    return true;
  }

  close(): void {
    this.#source.close();
  }

  async #renew(): Promise<Login> {
    try {
      const fresh = await unlessAborted(this.#source.fetch(), AbortSignal.timeout(4 * RESPONSE_TIMEOUT_MS));
      const nowMs = Date.now();
      const lifeMs = (fresh.expiresAtMs ?? Infinity) - nowMs;
      this.#current = fresh;
      this.#fetchedAtMs = nowMs;
      this.#renewAtMs = nowMs + Math.max(MIN_AGE_MS, lifeMs / 2, lifeMs - MAX_RENEW_AHEAD_MS);
      return fresh.login;
    } catch (error) {
      const leftMs = (this.#current?.expiresAtMs ?? 0) - Date.now();
      if (this.#current === undefined || leftMs <= 0) {
        // The lines after the first may quote the request, or the output of a command. A command may hold a secret too.
        const [cause = ''] = messageOf(error)
          .replace(/Command failed: .*/s, 'its credential_process failed')
          .split('\n');
        throw new FerryError('unavailable', `${this.#source.name} gives no credentials: ${cause.slice(0, 300)}`, {
          cause: error,
        });
      }
      this.#renewAtMs = Date.now() + Math.min(MAX_RETRY_MS, leftMs / 2);
      return this.#current.login;
    }
  }
}
