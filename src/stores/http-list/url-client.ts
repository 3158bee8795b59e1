import type { FerryError } from '../../model/ferry-error.ts';
import type { HttpListLocation } from '../../model/location.ts';
import { Backoff } from '../middleware/retry.ts';
import { type Operation, storeError, TransientError } from '../net/errors.ts';
import { NO_COMPRESSION, HttpClient } from '../net/http-client.ts';
import { totalBytesOf } from '../net/http-range.ts';
import type { Reply } from '../net/http-reply.ts';

const MAX_REDIRECTS = 10;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];

/** Sends the requests for a list's URLs. Messages show only a URL's origin, since the rest may hold a secret. */
export class UrlClient {
  /** The URLs whose replies have had different validators, as several servers behind one address give. */
  readonly unstableUrls = new Set<string>();
  readonly #http: HttpClient;
  readonly #backoff = new Backoff();

  constructor({ httpListFilePath, connectionOptions }: HttpListLocation) {
    this.#http = new HttpClient(httpListFilePath, connectionOptions);
  }

  /** Follows redirects, and throws for an error status. A returned reply with status 416 means an empty file. */
  async get(
    address: string,
    extraHeaders: Readonly<Record<string, string>>,
    operation: Operation,
    signal: AbortSignal,
  ): Promise<Reply> {
    const reply = await this.#followRedirects(address, extraHeaders, operation, signal);
    if (reply.status !== 416 || totalBytesOf(reply) === 0) return reply;
    reply.close();
    // Some servers reject every range, so the request is repeated without one.
    if (extraHeaders.range !== undefined) return this.get(address, {}, operation, signal);
    throw storeError('unsupported', 'the server answers HTTP 416 to a request for the whole file', operation);
  }

  close(): void {
    this.#http.close();
  }

  #followRedirects(
    address: string,
    extraHeaders: Readonly<Record<string, string>>,
    operation: Operation,
    signal: AbortSignal,
  ): Promise<Reply> {
    return this.#backoff.run(async () => {
      let url = new URL(address);
      for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects += 1) {
        const headers = { ...extraHeaders, ...basicAuthorization(url), ...NO_COMPRESSION, 'user-agent': 'ferry' };
        const request = { origin: url.origin, method: 'GET', path: url.pathname + url.search, headers };
        const reply = await this.#http.send(() => request, {}, operation, signal);
        const { status } = reply;
        if (status === 200 || status === 206 || status === 416) return reply;
        reply.close();
        const next = REDIRECT_STATUSES.includes(status) ? URL.parse(reply.location ?? '', url.href) : null;
        if (next === null || !/^https?:$/.test(next.protocol)) throw errorFromStatus(status, url, operation);
        if (url.protocol === 'https:' && next.protocol === 'http:')
          throw storeError('unsupported', `${url.origin} redirects from https to http`, operation);
        url = next;
      }
      throw storeError('unsupported', `it is redirected more than ${MAX_REDIRECTS} times`, operation);
    }, signal);
  }
}

function basicAuthorization({ username, password }: URL): Record<string, string> {
  return username === '' ? {} : { authorization: `Basic ${btoa(unescape(`${username}:${password}`))}` };
}

function errorFromStatus(status: number, url: URL, operation: Operation): FerryError {
  const detail = `${url.origin} answers HTTP ${status}`;
  if (status === 429 || status === 503) return new TransientError('busy', detail, operation);
  if (status === 408 || status >= 500) return new TransientError('broken', detail, operation);
  if (status === 404 || status === 410) return storeError('not-found', detail, operation);
  if (status === 401 || status === 403) return storeError('denied', detail, operation);
  return storeError('unsupported', detail, operation);
}
