// Sends requests through the `webhdfs` package. Its errors keep only their message, so it serves only for requests
// that need no more than "yes" or "no".

import type { Client } from 'webhdfs';
import { networkCause, RESPONSE_TIMEOUT_MS, TransientError, type Operation } from '../../net/errors.ts';
import { encodePath } from '../../net/http-client.ts';
import { textPathOf } from '../../net/names.ts';
import { ROOT_PATH, type NameNodes } from './name-nodes.ts';

type PackageRequest = (client: Client, path: string, done: (error?: Error | null) => void) => void;

export class PackageClient {
  readonly #nameNodes: NameNodes;
  readonly #tlsOptions: object;

  constructor(nameNodes: NameNodes, tlsOptions: object) {
    this.#nameNodes = nameNodes;
    this.#tlsOptions = tlsOptions;
  }

  async call(operation: Operation, signal: AbortSignal, request: PackageRequest): Promise<void> {
    const { default: webhdfs } = await import('webhdfs');
    const path = encodePath(textPathOf(operation));
    const requestOptions = {
      ...this.#tlsOptions,
      qs: this.#nameNodes.authQuery,
      proxy: false,
      followRedirect: false,
      timeout: RESPONSE_TIMEOUT_MS,
    };
    await this.#nameNodes.withFailover(operation, signal, (origin) => {
      const { protocol, hostname, port } = new URL(origin);
      const options = {
        protocol,
        host: hostname.replace(/^\[|\]$/g, ''),
        port: port || (protocol === 'https:' ? 443 : 80),
        path: ROOT_PATH,
      };
      return new Promise<void>((resolve, reject) => {
        request(webhdfs.createClient(options, requestOptions), path, (error) => {
          if (error) reject(new TransientError('broken', networkCause(error).split('\n')[0] ?? '', operation));
          else resolve();
        });
      });
    });
  }
}
