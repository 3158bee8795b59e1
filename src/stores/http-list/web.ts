import type { HttpListLocation } from '../../model/location.ts';
import { Backoff } from '../middleware/retry.ts';
import { type Operation, storeError, TransientError } from '../net/errors.ts';
import { AS_STORED, HttpClient } from '../net/http-client.ts';
import { totalBytesOf } from '../net/http-range.ts';
import type { Reply } from '../net/http-reply.ts';

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];

/** Requests for a list's URLs. No message shows one, since it may hold a secret. */
export class Web {
  readonly #http: HttpClient;
  readonly #backoff = new Backoff();

  constructor({ httpListFilePath, connectionOptions: route }: HttpListLocation) {
    this.#http = new HttpClient(httpListFilePath, route);
  }

  /** Follows redirects, and throws for a refusal. A reply of 416 stands for an empty file. */
  async get(
    address: string,
    given: Readonly<Record<string, string>>,
    operation: Operation,
    signal: AbortSignal,
  ): Promise<Reply> {
    const reply = await this.#follow(address, given, operation, signal);
    if (reply.status !== 416 || totalBytesOf(reply) === 0) return reply;
    reply.close();
    // Some servers refuse every range.
    if (given.range !== undefined) return this.get(address, {}, operation, signal);
    throw storeError('unsupported', 'the server answers HTTP 416 to a request for the whole file', operation);
  }

  close(): void {
    this.#http.close();
  }

  #follow(
    address: string,
    given: Readonly<Record<string, string>>,
    operation: Operation,
    signal: AbortSignal,
  ): Promise<Reply> {
    return this.#backoff.run(async () => {
      for (let url = new URL(address), hops = 0; hops <= MAX_REDIRECTS; hops += 1) {
        const login = url.username && { authorization: `Basic ${btoa(unescape(`${url.username}:${url.password}`))}` };
        const headers = { ...given, ...login, ...AS_STORED, 'user-agent': 'ferry' };
        const request = { origin: url.origin, method: 'GET', path: url.pathname + url.search, headers };
        const reply = await this.#http.send(() => request, {}, operation, signal);
        const { status } = reply;
        if (status === 200 || status === 206 || status === 416) return reply;
        reply.close();
        const said = `${url.origin} answers HTTP ${status}`;
        const next = REDIRECTS.includes(status) ? URL.parse(reply.headers.location ?? '', url.href) : null;
        if (url.protocol === 'https:' && next?.protocol === 'http:')
          throw storeError('unsupported', `${url.origin} redirects from https to http`, operation);
        if (next !== null && /^https?:$/.test(next.protocol)) url = next;
        else if (status === 429 || status === 408 || status >= 500)
          throw new TransientError(status === 429 || status === 503 ? 'busy' : 'broken', said, operation);
        else
          throw storeError(
            status === 404 || status === 410
              ? 'not-found'
              : status === 401 || status === 403
                ? 'denied'
                : 'unsupported',
            said,
            operation,
          );
      }
      throw storeError('unsupported', `it is redirected more than ${MAX_REDIRECTS} times`, operation);
    }, signal);
  }
}
