import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Dispatcher } from 'undici';
import type { ConnectionOptions } from '../../model/location.ts';
import { KIB } from '../../model/units.ts';
import { optimizeWasmLate } from '../../process/v8-flags.ts';
import { unlessAborted } from '../../util/concurrency.ts';
import type { RateLimiter } from '../contract/destination.ts';
import { IDLE_MS, SLOT_POLL_MS, takeSlot } from './connection-slots.ts';
import { trustedCertificates } from './credentials.ts';
import { CONNECT_TIMEOUT_MS, RESPONSE_TIMEOUT_MS, type Operation } from './errors.ts';
import { Reply } from './http-reply.ts';
import { readIntoReusedBuffers } from './receive-buffers.ts';
import { Agent, buildConnector, ProxyAgent } from './undici-internals.ts';

/** Under a bandwidth limit, a request's body is sent in slices of this size. */
const SLICE_BYTES = 256 * KIB;
/** Without this header, a server might compress the content in transit. */
export const NO_COMPRESSION = { 'accept-encoding': 'identity' };

export interface HttpRequest {
  readonly origin: string;
  readonly method: string;
  /** The path with its query. It is sent unchanged, since `URL` would resolve `.` and `..` in a key. */
  readonly path: string;
  readonly headers: Readonly<Record<string, string>>;
}

type PrepareRequest = () => Promise<HttpRequest> | HttpRequest;

export interface SendOptions {
  readonly body?: Buffer;
  readonly rateLimiter?: RateLimiter;
  /** How long the server may send nothing before the request fails. */
  readonly timeoutMs?: number;
}

/** The HTTP connections to one store. The client neither follows redirects nor decompresses content. */
export class HttpClient {
  readonly #dispatcher: Dispatcher;
  /** With `maxConnections`, requests wait here unsigned. In undici's queue, their signatures could expire. */
  readonly #requestQueue: LimitFunction | undefined;

  constructor(name: string, connectionOptions: ConnectionOptions) {
    optimizeWasmLate();
    const { proxy, maxConnections } = connectionOptions;
    this.#requestQueue = maxConnections === undefined ? undefined : pLimit(maxConnections);
    const tls = { ...trustedCertificates(connectionOptions), timeout: CONNECT_TIMEOUT_MS };
    const poolLimits =
      maxConnections === undefined
        ? {}
        : { connections: maxConnections, keepAliveMaxTimeout: IDLE_MS, keepAliveTimeout: IDLE_MS };
    if (proxy !== undefined)
      this.#dispatcher = new ProxyAgent({ ...poolLimits, uri: proxy, requestTls: tls, proxyTunnel: false });
    else
      this.#dispatcher = new Agent({
        ...poolLimits,
        connect:
          maxConnections === undefined
            ? connectorFor(tls)
            : connectorWithSlots(name, maxConnections, connectorFor(tls)),
      });
  }

  /**
   * Resolves when the reply's headers have arrived. `prepare` runs only after any wait for a connection or for the rate
   * limiter, so that the request's signature is fresh.
   */
  send(prepare: PrepareRequest, sendOptions: SendOptions, operation: Operation, signal: AbortSignal): Promise<Reply> {
    const queue = this.#requestQueue;
    if (queue === undefined) return this.#send(prepare, sendOptions, operation, signal);
    const queued = new Promise<Reply>((resolve, reject) => {
      void queue(async () => {
        const reply = await this.#send(prepare, sendOptions, operation, signal);
        resolve(reply);
        await reply.ended();
      }).catch(reject);
    });
    return unlessAborted(queued, signal);
  }

  close(): void {
    void this.#dispatcher.destroy().catch(() => {});
  }

  async #send(
    prepare: PrepareRequest,
    sendOptions: SendOptions,
    operation: Operation,
    signal: AbortSignal,
  ): Promise<Reply> {
    const { body, rateLimiter, timeoutMs = RESPONSE_TIMEOUT_MS } = sendOptions;
    let grantedBytes = 0;
    while (body !== undefined && rateLimiter !== undefined && grantedBytes < Math.min(body.length, SLICE_BYTES)) {
      grantedBytes += await rateLimiter.take(Math.min(body.length, SLICE_BYTES) - grantedBytes, signal);
      if (body.length > SLICE_BYTES) break;
    }
    const request = await prepare();
    signal.throwIfAborted();
    const isSliced = body !== undefined && rateLimiter !== undefined && grantedBytes < body.length;
    const reply = new Reply(request.origin, operation, signal);
    const options = {
      ...request,
      headers: isSliced ? { ...request.headers, 'content-length': String(body.length) } : request.headers,
      body: isSliced ? throttledSlices(body, grantedBytes, rateLimiter, signal) : body,
      headersTimeout: timeoutMs,
      bodyTimeout: timeoutMs,
      // By default, undici closes the connection after each HEAD.
      reset: false,
    };
    this.#dispatcher.dispatch(options as Dispatcher.DispatchOptions, reply.handler);
    await reply.headersReceived();
    return reply;
  }
}

/** Yields the body as fast as the rate limiter allows. The first `grantedBytes` have been granted already. */
async function* throttledSlices(
  body: Buffer,
  grantedBytes: number,
  rateLimiter: RateLimiter,
  signal: AbortSignal,
): AsyncGenerator<Buffer> {
  yield body.subarray(0, grantedBytes);
  let offsetBytes = grantedBytes;
  while (offsetBytes < body.length) {
    const wantedBytes = Math.min(rateLimiter.isLimited ? SLICE_BYTES : 4 * SLICE_BYTES, body.length - offsetBytes);
    const sliceBytes = await rateLimiter.take(wantedBytes, signal);
    yield body.subarray(offsetBytes, offsetBytes + sliceBytes);
    offsetBytes += sliceBytes;
  }
}

/** TLS yields at most 16 KiB at a time, so only a plain connection gains from larger buffers. */
function connectorFor(tls: buildConnector.BuildOptions): buildConnector.connector {
  const connectWithTls = buildConnector(tls);
  return (options, callback) => {
    if (options.protocol === 'https:') return connectWithTls(options, callback);
    const onread = readIntoReusedBuffers(() => socket);
    // undici's types do not say that a connector returns its socket.
    const socket = buildConnector({ timeout: CONNECT_TIMEOUT_MS, onread })(options, callback) as unknown as Socket;
  };
}

/** Wraps a connector so that each connection holds one of the machine's slots for the server while it is open. */
function connectorWithSlots(
  name: string,
  slotCount: number,
  connect: buildConnector.connector,
): buildConnector.connector {
  const waitForSlot = async (): Promise<() => void> =>
    (await takeSlot(name, slotCount)) ?? sleep(SLOT_POLL_MS).then(waitForSlot);
  return (options, callback) => {
    const connectInSlot = (release: () => void): void =>
      connect(options, (...result) => {
        const [, socket] = result;
        if (socket) socket.once('close', release);
        else release();
        callback(...result);
      });
    waitForSlot().then(connectInSlot, (error: Error) => callback(error, null));
  };
}

/** Percent-encodes every character except letters, digits and `-._~`. */
function encodeComponent(text: string): string {
  return encodeURIComponent(text).replace(
    /[!'()*]/g,
    (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

export function encodePath(text: string): string {
  return encodeComponent(text).replaceAll('%2F', '/');
}

/** Returns the query string with its leading `?`, or an empty string if there are no parameters. */
export function encodeQuery(query: Readonly<Record<string, string>> = {}): string {
  const pairs = Object.entries(query).map(([name, value]) =>
    value === '' ? name : `${name}=${encodeComponent(value)}`,
  );
  return pairs.length === 0 ? '' : `?${pairs.join('&')}`;
}
