// The client for a cluster's key management server (KMS), which decrypts the key of each file in an encryption zone.

import type { Cipher } from 'node:crypto';
import { escapeMessage } from '../../../model/escape.ts';
import { FerryError } from '../../../model/ferry-error.ts';
import type { HdfsLocation } from '../../../model/location.ts';
import { Backoff } from '../../middleware/retry.ts';
import { storeError, TransientError, type Operation } from '../../net/errors.ts';
import type { HttpClient } from '../../net/http-client.ts';
import type { Kerberos } from '../../net/kerberos.ts';
import { counterModeCipher, SUITES } from './counter-mode.ts';
import type { Encryption } from './messages.ts';
import type { DefaultsFetcher } from './name-node/cluster-defaults.ts';
import type { NameNode } from './name-node/name-node.ts';

/** Returns a cipher for a file's content, which starts at this offset. */
export type FileCipher = (offsetBytes: number) => Cipher;

interface KmsParts {
  readonly location: HdfsLocation;
  readonly nameNode: NameNode;
  readonly defaults: DefaultsFetcher;
  readonly kerberos: Kerberos;
}

interface KmsRequest {
  readonly path: string;
  readonly body: Buffer;
  readonly operation: Operation;
  readonly signal: AbortSignal;
}

export class Kms {
  readonly #parts: KmsParts;
  readonly #backoff = new Backoff();
  /** The cookie with which each server remembers the login, by its origin. */
  readonly #cookies = new Map<string, string>();
  #http: HttpClient | undefined;
  #activeIndex = 0;

  constructor(parts: KmsParts) {
    this.#parts = parts;
  }

  async cipherFor(encryption: Encryption, operation: Operation, signal: AbortSignal): Promise<FileCipher> {
    const { suite, iv, keyName, keyVersion, encryptedKey } = encryption;
    if (!Object.values(SUITES).includes(suite))
      throw storeError('unsupported', `it is encrypted with an unknown cipher (${suite})`, operation);
    const { origins, root } = await this.#servers(operation);
    const user = this.#parts.nameNode.usesKerberos ? '' : `&user.name=${encodeURIComponent(this.#parts.location.user)}`;
    const request = {
      path: `${root}/v1/keyversion/${encodeURIComponent(keyVersion)}/_eek?eek_op=decrypt${user}`,
      body: Buffer.from(
        JSON.stringify({ name: keyName, iv: iv.toString('base64'), material: encryptedKey.toString('base64') }),
      ),
      operation,
      signal,
    };
    const key = await this.#withFailover(origins, request);
    if (key.length !== encryptedKey.length) throw storeError('io', 'the KMS answers with no key', operation);
    return (offsetBytes) => counterModeCipher(suite, key, iv, offsetBytes);
  }

  close(): void {
    this.#http?.close();
  }

  /** A provider is written as `kms://SCHEME@HOST;HOST:PORT/PATH`. As in Hadoop, the NameNode's word comes first. */
  async #servers(operation: Operation): Promise<{ origins: string[]; root: string }> {
    const provider = (await this.#parts.defaults()).keyProvider || this.#parts.location.hadoop?.keyProvider;
    const [, scheme, hosts, port = '', root = ''] =
      /^kms:\/\/(https?)@([\w.;-]+)(:\d+)?(\/[\w./-]*?)?\/?$/i.exec(provider ?? '') ?? [];
    if (hosts !== undefined) return { origins: hosts.split(';').map((host) => `${scheme}://${host}${port}`), root };
    const cause =
      provider === undefined
        ? 'the NameNode names no KMS; set srcHadoopConfDir or destHadoopConfDir'
        : "the cluster's keys are not in a KMS; copy it over webhdfs://";
    throw storeError('unsupported', `it is in an encryption zone, but ${cause}`, operation);
  }

  async #withFailover(origins: readonly string[], request: KmsRequest): Promise<Buffer> {
    const tryEach = async (): Promise<Buffer> => {
      const failures: TransientError[] = [];
      for (const index of origins.map((_, step) => (this.#activeIndex + step) % origins.length)) {
        try {
          const key = await this.#decrypt(origins[index] as string, request);
          this.#activeIndex = index;
          return key;
        } catch (error) {
          if (!(error instanceof TransientError)) throw error;
          failures.push(error);
        }
      }
      throw new TransientError('broken', failures.map(({ detail }) => detail).join('; '), request.operation);
    };
    return this.#backoff.run(tryEach, request.signal).catch((error: unknown) => {
      if (!(error instanceof TransientError)) throw error;
      throw new FerryError('unavailable', `cannot use the cluster's KMS at ${error.detail}`, { cause: error });
    });
  }

  async #decrypt(origin: string, request: KmsRequest): Promise<Buffer> {
    const { path, body, operation, signal } = request;
    const { location, nameNode, kerberos } = this.#parts;
    const { HttpClient } = await import('../../net/http-client.ts');
    this.#http ??= new HttpClient(origin, location.connectionOptions ?? {});
    const cookie = this.#cookies.get(origin);
    const headers: Record<string, string> = { 'content-type': 'application/json' };
    if (cookie !== undefined) headers.cookie = cookie;
    else if (nameNode.usesKerberos) headers.authorization = await kerberos.negotiateHeader(origin);
    const reply = await this.#http.send(() => ({ origin, method: 'POST', path, headers }), { body }, operation, signal);
    const text = await reply.text();
    const newCookie = /^hadoop\.auth="?[^";]+"?/.exec(reply.headers['set-cookie'] ?? '')?.[0];
    if (newCookie !== undefined) this.#cookies.set(origin, newCookie);
    if (reply.status === 200) return Buffer.from(/"material"\s*:\s*"([^"]*)"/.exec(text)?.[1] ?? '', 'base64');

    // An exception comes from the KMS itself, and is about this key. Any other error is about the login or the server.
    const message = /"RemoteException".*"message"\s*:\s*"((?:[^"\\]|\\.){0,300})/s.exec(text)?.[1];
    if (message !== undefined && reply.status !== 401)
      throw storeError(reply.status === 403 ? 'denied' : 'io', `the KMS says: ${escapeMessage(message)}`, operation);
    this.#cookies.delete(origin);
    if (cookie !== undefined) return this.#decrypt(origin, request);
    const cause = reply.status === 401 || reply.status === 403 ? 'it refuses the login' : `HTTP ${reply.status}`;
    throw new TransientError('broken', `${origin}: ${cause}`, operation);
  }
}
