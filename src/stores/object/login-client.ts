import type { BucketLocation } from '../../model/location.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import { Backoff } from '../middleware/retry.ts';
import { TransientError } from '../net/errors.ts';
import { HttpClient } from '../net/http-client.ts';
import type { Fields, Relay } from './dialect.ts';

export interface LoginRequest {
  readonly method: string;
  readonly url: URL;
  readonly headers: Fields;
  readonly body?: string | Uint8Array;
}

/** Sends the requests that a vendor's credential library has built, so that `CaFile` and `Proxy` apply to them. */
export class LoginClient {
  readonly #http: HttpClient;
  readonly #origin: string | undefined;
  readonly #backoff = new Backoff();

  /** No proxy can reach this machine's metadata service. `LoginDomain` names that service only if no role is assumed. */
  constructor({ credentials, connectionOptions }: BucketLocation, service: 'token' | 'metadata') {
    const { caFile, proxy } = connectionOptions;
    this.#http = new HttpClient('login', { caFile, proxy: service === 'token' ? proxy : undefined });
    this.#origin = service === 'token' || credentials.roleArn === undefined ? credentials.loginDomain : undefined;
  }

  send({ method, url, headers, body }: LoginRequest): ReturnType<Relay> {
    const origin = this.#origin ?? url.origin;
    const operation = { verb: 'reach', path: origin };
    const request = { origin, method, path: url.pathname + url.search, headers };
    return this.#backoff.run(async () => {
      const reply = await this.#http.send(
        () => request,
        { body: body ? Buffer.from(body) : undefined },
        operation,
        NEVER_ABORTED,
      );
      const text = await reply.text();
      if (reply.status >= 500 || reply.status === 429)
        throw new TransientError('broken', `it answers HTTP ${reply.status}`, operation);
      return { status: reply.status, headers: reply.headers, text };
    }, NEVER_ABORTED);
  }

  close(): void {
    this.#http.close();
  }
}
