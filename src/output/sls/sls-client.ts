import http from 'node:http';
import https from 'node:https';
import { createRequire } from 'node:module';
import { isIP } from 'node:net';
import { codeOf } from '../../model/ferry-error.ts';

const TIMEOUT_MS = 20_000;
const RETENTION_DAYS = 30;
/** The characters between the words that a search can find. */
const SEPARATORS = [...', \'";=()[]{}?@&<>/:\n\t\r'];

export interface SlsCredentials {
  readonly endpoint: string;
  readonly accessKeyId: string;
  readonly accessKeySecret: string;
}

export interface SlsLog {
  /** The time is in Unix seconds. */
  readonly timestamp: number;
  readonly content: Record<string, string>;
}

/** The part of Alibaba's client that ferry calls. The package has no types. */
interface Client {
  createProject(project: string, data: { description: string }, options: object): Promise<unknown>;
  createLogStore(
    project: string,
    logstore: string,
    data: { ttl: number; shardCount: number },
    options: object,
  ): Promise<unknown>;
  createIndex(project: string, logstore: string, index: object, options: object): Promise<unknown>;
  postLogStoreLogs(
    project: string,
    logstore: string,
    data: { logs: readonly SlsLog[] },
    options: object,
  ): Promise<unknown>;
}

/** One project of the Simple Log Service. The project and its logstores are created when a write finds them missing. */
export class SlsProject {
  readonly #client: Client;
  readonly #project: string;
  readonly #url: URL;
  /** The logstores that this process has created, and that still lack their index. */
  readonly #unindexed = new Set<string>();

  constructor(credentials: SlsCredentials, project: string) {
    this.#url = new URL(
      credentials.endpoint.includes('://') ? credentials.endpoint : `https://${credentials.endpoint}`,
    );
    const Constructor = createRequire(import.meta.url)('@alicloud/log') as new (credentials: SlsCredentials) => Client;
    this.#client = new Constructor({ ...credentials, endpoint: this.#url.origin });
    this.#project = project;
  }

  async post(logstore: string, logs: readonly SlsLog[]): Promise<void> {
    const post = async (): Promise<void> => {
      if (this.#unindexed.has(logstore)) await this.#createIndex(logstore, Object.keys(logs[0]?.content ?? {}));
      await this.#call((options) => this.#client.postLogStoreLogs(this.#project, logstore, { logs }, options));
    };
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
      this.#client.createLogStore(this.#project, logstore, { ttl: RETENTION_DAYS, shardCount: 2 }, options),
    );
    this.#unindexed.add(logstore);
    await post();
  }

  /** Only the logs that arrive after this can be searched. A login that may not make an index still sends its logs. */
  async #createIndex(logstore: string, fields: readonly string[]): Promise<void> {
    const keys = Object.fromEntries(fields.map((name) => [name, { type: 'text', token: SEPARATORS, doc_value: true }]));
    const index = { line: { token: SEPARATORS }, keys };
    try {
      await this.#call((options) => this.#client.createIndex(this.#project, logstore, index, options));
    } catch (error) {
      if (!['IndexAlreadyExist', 'Unauthorized'].includes(codeOf(error) ?? '')) throw error;
    }
    this.#unindexed.delete(logstore);
  }

  /**
   * Sends a request and checks its HTTP status. Alibaba's client never checks the status, so it would take a gateway's
   * error page for a success. The agent is patched to see the response.
   */
  async #call(request: (options: object) => Promise<unknown>): Promise<void> {
    const { hostname, protocol } = this.#url;
    let status: number | undefined;
    const agent = new (protocol === 'https:' ? https : http).Agent();
    const addRequest = Reflect.get(agent, 'addRequest') as (...parameters: unknown[]) => void;
    Reflect.set(agent, 'addRequest', (outgoing: http.ClientRequest, ...rest: unknown[]) => {
      outgoing.once('response', ({ statusCode }) => {
        status = statusCode;
      });
      addRequest.call(agent, outgoing, ...rest);
    });
    // The client puts the project's name before the endpoint's host name. If the endpoint is an IP address, that
    // combined name can be used only in the Host header.
    const beforeRequest = (options: http.RequestOptions): http.RequestOptions =>
      isIP(hostname) === 0
        ? options
        : { ...options, host: hostname, headers: { ...options.headers, host: options.host ?? '' } };
    await request({ agent, beforeRequest, timeout: TIMEOUT_MS });
    if (status !== 200) throw new Error(`it answered with HTTP status ${status}`);
  }
}
