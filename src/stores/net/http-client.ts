import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Dispatcher } from 'undici';
import type { ConnectionOptions } from '../../model/location.ts';
import { KIB } from '../../model/units.ts';
import { optimizeWasmLate } from '../../process/v8-flags.ts';
import { unlessAborted } from '../../util/concurrency.ts';
import type { RateLimiter } from '../contract.ts';
import { IDLE_MS, SLOT_POLL_MS, takeSlot } from './connection-slots.ts';
import { trustedCertificates } from './credentials.ts';
import { CONNECT_TIMEOUT_MS, RESPONSE_TIMEOUT_MS, type Operation } from './errors.ts';
import { Reply } from './http-reply.ts';
import { Agent, buildConnector, ProxyAgent } from './undici-internals.ts';

const SLICE_BYTES = 256 * KIB;
/** Or a server might compress on the way. */
export const AS_STORED = { 'accept-encoding': 'identity' };

export interface HttpRequest {
  readonly origin: string;
  readonly method: string;
  /** With the query. It is sent as it is, since `URL` would resolve the dots in a key. */
  readonly path: string;
  readonly headers: Readonly<Record<string, string>>;
}

type Prepare = () => Promise<HttpRequest> | HttpRequest;

export interface Sending {
  readonly body?: Buffer;
  readonly pace?: RateLimiter;
  readonly silenceMs?: number;
}

/** Connections to one store. It neither follows redirects nor decodes content. */
export class HttpClient {
  readonly #dispatcher: Dispatcher;
  /** Under a cap, requests wait here, and not in undici's queue, where they would be signed already. */
  readonly #turns: LimitFunction | undefined;

  constructor(name: string, route: ConnectionOptions) {
    optimizeWasmLate();
    const { proxy, maxConnections } = route;
    this.#turns = maxConnections === undefined ? undefined : pLimit(maxConnections);
    const tls = { ...trustedCertificates(route), timeout: CONNECT_TIMEOUT_MS };
    const cap =
      maxConnections === undefined
        ? {}
        : { connections: maxConnections, keepAliveMaxTimeout: IDLE_MS, keepAliveTimeout: IDLE_MS };
    if (proxy !== undefined)
      this.#dispatcher = new ProxyAgent({ ...cap, uri: proxy, requestTls: tls, proxyTunnel: false });
    else
      this.#dispatcher = new Agent({
        ...cap,
        connect: maxConnections === undefined ? tls : capped(name, maxConnections, buildConnector(tls)),
      });
  }

  /** Resolves once the reply's headers are in. `prepare` runs when the body may begin, so that no signature ages in a queue. */
  send(prepare: Prepare, sending: Sending, operation: Operation, signal: AbortSignal): Promise<Reply> {
    const turns = this.#turns;
    if (turns === undefined) return this.#send(prepare, sending, operation, signal);
    const inTurn = new Promise<Reply>((resolve, reject) => {
      void turns(async () => {
        const reply = await this.#send(prepare, sending, operation, signal);
        resolve(reply);
        await reply.ended();
      }).catch(reject);
    });
    return unlessAborted(inTurn, signal);
  }

  close(): void {
    void this.#dispatcher.destroy().catch(() => {});
  }

  async #send(prepare: Prepare, sending: Sending, operation: Operation, signal: AbortSignal): Promise<Reply> {
    const { body, pace, silenceMs = RESPONSE_TIMEOUT_MS } = sending;
    let paidBytes = 0;
    while (body !== undefined && pace !== undefined && paidBytes < Math.min(body.length, SLICE_BYTES)) {
      paidBytes += await pace.take(Math.min(body.length, SLICE_BYTES) - paidBytes, signal);
      if (body.length > SLICE_BYTES) break;
    }
    const request = await prepare();
    signal.throwIfAborted();
    const isSliced = body !== undefined && pace !== undefined && paidBytes < body.length;
    const reply = new Reply(request.origin, operation, signal);
    const options = {
      ...request,
      headers: isSliced ? { ...request.headers, 'content-length': String(body.length) } : request.headers,
      body: isSliced ? slices(body, paidBytes, pace, signal) : body,
      headersTimeout: silenceMs,
      bodyTimeout: silenceMs,
      // Or each HEAD would close its connection.
      reset: false,
    };
    this.#dispatcher.dispatch(options as Dispatcher.DispatchOptions, reply.handler);
    await reply.begun();
    return reply;
  }
}

async function* slices(
  body: Buffer,
  paidBytes: number,
  pace: RateLimiter,
  signal: AbortSignal,
): AsyncGenerator<Buffer> {
  yield body.subarray(0, paidBytes);
  for (let at = paidBytes; at < body.length;) {
    const wanted = Math.min(pace.isLimited ? SLICE_BYTES : 4 * SLICE_BYTES, body.length - at);
    yield body.subarray(at, (at += await pace.take(wanted, signal)));
  }
}

function capped(name: string, count: number, connect: buildConnector.connector): buildConnector.connector {
  const waitForSlot = async (): Promise<() => void> =>
    (await takeSlot(name, count)) ?? sleep(SLOT_POLL_MS).then(waitForSlot);
  return (options, callback) => {
    const connectIn = (release: () => void): void =>
      connect(options, (...result) => {
        if (result[1]) result[1].once('close', release);
        else release();
        callback(...result);
      });
    waitForSlot().then(connectIn, (error: Error) => callback(error, null));
  };
}

/** Percent-encodes all but letters, digits, `-._~` and, in a path, `/`. */
function encodeComponent(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

export function encodePath(text: string): string {
  return encodeComponent(text).replaceAll('%2F', '/');
}

/** With its `?`, unless it is empty. */
export function encodeQuery(query: Readonly<Record<string, string>> = {}): string {
  const pairs = Object.entries(query).map(([name, value]) =>
    value === '' ? name : `${name}=${encodeComponent(value)}`,
  );
  return pairs.length === 0 ? '' : `?${pairs.join('&')}`;
}
