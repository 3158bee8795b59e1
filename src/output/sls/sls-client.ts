import http from 'node:http';
import https from 'node:https';
import { createRequire } from 'node:module';
import { isIP } from 'node:net';
import { codeOf } from '../../model/ferry-error.ts';

const TIMEOUT_MS = 20_000;
const KEPT_DAYS = 30;

export interface SlsLogin {
  readonly endpoint: string;
  readonly accessKeyId: string;
  readonly accessKeySecret: string;
}

export interface SlsLog {
  /** Unix seconds. */
  readonly timestamp: number;
  readonly content: Record<string, string>;
}

/** The part of Alibaba's client that ferry calls. The package has no types. */
interface Client {
  createProject(project: string, data: { description: string }, options: object): Promise<unknown>;
  createLogStore(
    project: string,
    store: string,
    data: { ttl: number; shardCount: number },
    options: object,
  ): Promise<unknown>;
  postLogStoreLogs(
    project: string,
    store: string,
    data: { logs: readonly SlsLog[] },
    options: object,
  ): Promise<unknown>;
}

/** One project of the Simple Log Service. It and its logstores are made when a write finds them missing. */
export class SlsProject {
  readonly #client: Client;
  readonly #project: string;
  readonly #url: URL;

  constructor(login: SlsLogin, project: string) {
    this.#url = new URL(login.endpoint.includes('://') ? login.endpoint : `https://${login.endpoint}`);
    const Constructor = createRequire(import.meta.url)('@alicloud/log') as new (login: SlsLogin) => Client;
    this.#client = new Constructor({ ...login, endpoint: this.#url.origin });
    this.#project = project;
  }

  async post(store: string, logs: readonly SlsLog[]): Promise<void> {
    const post = (): Promise<void> =>
      this.#call((options) => this.#client.postLogStoreLogs(this.#project, store, { logs }, options));
    try {
      return await post();
    } catch (error) {
      if (codeOf(error) === 'ProjectNotExist') {
        await this.#call((options) => this.#client.createProject(this.#project, { description: 'ferry' }, options));
      } else if (codeOf(error) !== 'LogStoreNotExist') {
        throw error;
      }
    }
    await this.#call((options) =>
      this.#client.createLogStore(this.#project, store, { ttl: KEPT_DAYS, shardCount: 2 }, options),
    );
    await post();
  }

  /** The client never looks at a reply's status, so it would take a gateway's error page for success. */
  async #call(request: (options: object) => Promise<unknown>): Promise<void> {
    const { hostname, protocol } = this.#url;
    let status: number | undefined;
    const agent = new (protocol === 'https:' ? https : http).Agent();
    const addRequest = Reflect.get(agent, 'addRequest') as (...given: unknown[]) => void;
    Reflect.set(agent, 'addRequest', (sent: http.ClientRequest, ...rest: unknown[]) => {
      sent.once('response', ({ statusCode }) => (status = statusCode));
      addRequest.call(agent, sent, ...rest);
    });
    // The project goes before the endpoint's name. Before an address, it can stand only in the Host header.
    const beforeRequest = (options: http.RequestOptions): http.RequestOptions =>
      isIP(hostname) === 0
        ? options
        : { ...options, host: hostname, headers: { ...options.headers, host: options.host ?? '' } };
    await request({ agent, beforeRequest, timeout: TIMEOUT_MS });
    if (status !== 200) throw new Error(`it answered with HTTP status ${status}`);
  }
}
