import { escapeMessage } from '../../../model/escape.ts';
import { FerryError, hasKind, type ErrorKind } from '../../../model/ferry-error.ts';
import type { ServerLocation } from '../../../model/location.ts';
import { NEVER_ABORTED, unlessAborted } from '../../../util/concurrency.ts';
import { cachedUntilFailure } from '../../../util/memoize.ts';
import { Backoff } from '../../middleware/retry.ts';
import { type Operation, storeError, TransientError } from '../../net/errors.ts';
import { encodePath, encodeQuery, HttpClient } from '../../net/http-client.ts';
import type { Reply } from '../../net/http-reply.ts';
import { CLOCK_REMEDY, KerberosError } from '../../net/kerberos.ts';
import { textPathOf } from '../../net/names.ts';
import { WebLogin, type Query, type TokenRequest } from './web-login.ts';

export const ROOT_PATH = '/webhdfs/v1';

/** Every I/O error except "not found" has status 403, so only the exception tells them apart. */
const KINDS_BY_EXCEPTION: readonly [RegExp, ErrorKind][] = [
  [/^FileNotFound/, 'not-found'],
  [/is not a directory|^(FileAlreadyExists|ParentNotDirectory)/, 'conflict'],
  [/^(AccessControl|Authorization)/, 'denied'],
  [/^(InvalidPath|PathComponentTooLong)|Invalid path name|not a valid DFS filename/, 'invalid-name'],
  [/Quota\w*Exceeded|could only be (written|replicated) to 0/, 'full'],
  [/^(SafeMode|Security|InvalidToken|Authentication)|Failed to find datanode/, 'unavailable'],
  [/^(Checksum|BlockMissing)/, 'corrupt'],
  [/^(IllegalArgument|UnsupportedOperation|QueryParam)/, 'unsupported'],
];
const KERBEROS_MESSAGE =
  'the server refuses the login; for Kerberos, set srcKeytab or destKeytab, or give a delegation token from hdfs fetchdt as srcSessionToken or destSessionToken';
/** Decoded once, this is a name that is unlikely to exist. Decoded twice, it is no valid path. */
const DECODING_TEST_PATH = `${ROOT_PATH}/.ferry-%25zz`;

/** The HTTP client for a cluster's NameNodes. It fails over to whichever of them is active. */
export class NameNodes {
  readonly http: HttpClient;
  readonly login: WebLogin;
  readonly #origins: readonly string[];
  readonly #hostMap: ReadonlyMap<string, string>;
  readonly #backoff = new Backoff();
  readonly #decodesTwice = cachedUntilFailure(() => this.#testDecoding());
  #activeIndex = 0;

  constructor({ domain, credentials, connectionOptions }: ServerLocation, side: string) {
    this.#origins = domain.split(',').map((each) => {
      const { protocol, hostname, port } = new URL(each);
      return protocol === 'swebhdfs:' ? `https://${hostname}:${port || 9871}` : `http://${hostname}:${port || 9870}`;
    });
    this.#hostMap = new Map(
      connectionOptions.hostMap?.map((pair) => pair.toLowerCase().split('=') as [string, string]),
    );
    this.login = new WebLogin(credentials, side);
    this.http = new HttpClient(domain, connectionOptions);
  }

  /**
   * Runs `attempt` against each NameNode in turn, the last active one first, until one gives no transient error. An
   * attempt includes any request to a DataNode that follows a redirect.
   */
  withFailover<Result>(
    operation: Operation,
    signal: AbortSignal,
    attempt: (origin: string) => Promise<Result>,
  ): Promise<Result> {
    return this.#backoff.run(async () => {
      const causes = new Set<string>();
      let nature: TransientError['nature'] = 'broken';
      for (const index of this.#origins.map((_, step) => (this.#activeIndex + step) % this.#origins.length)) {
        try {
          const result = await attempt(this.#origins[index]!);
          this.#activeIndex = index;
          return result;
        } catch (error) {
          if (!(error instanceof TransientError)) throw error;
          if (error.nature === 'busy') nature = 'busy';
          causes.add(error.detail);
        }
      }
      throw new TransientError(nature, [...causes].join('; '), operation);
    }, signal);
  }

  /** Sends a request that the NameNode answers itself, and returns the parsed JSON. */
  call<Result>(method: string, query: Query, operation: Operation, signal: AbortSignal): Promise<Result> {
    return this.withFailover(operation, signal, async (origin) => {
      const search = encodeQuery({ ...query, ...(await this.authQueryFor(origin, operation, signal)) });
      const reply = await this.send(origin, method, search, operation, signal);
      const text = await reply.text();
      // Only a request that changes something may have an empty reply.
      const isValid = text === '' ? method !== 'GET' : text.startsWith('{');
      if (!isValid) throw storeError('unavailable', `${origin} does not speak WebHDFS`, operation);
      return JSON.parse(text || '{}') as Result;
    });
  }

  /**
   * Asks the NameNode which DataNode serves a read or a write. Callers use only the origin and the query of the URL,
   * since the redirect rewrites names that are not in Unicode form NFC.
   */
  async dataNodeFor(
    origin: string,
    method: string,
    query: Query,
    operation: Operation,
    signal: AbortSignal,
  ): Promise<URL | Reply> {
    const search = encodeQuery({ ...query, ...(await this.authQueryFor(origin, operation, signal)) });
    const reply = await this.send(origin, method, search, operation, signal, true);
    // A gateway serves the content itself.
    if (reply.status === 200) return reply;
    await reply.text();
    const url = new URL(reply.location!, origin);
    if (origin.startsWith('https:') && url.protocol !== 'https:') {
      const remedy = 'set dfs.http.policy=HTTPS_ONLY in the cluster, or use webhdfs://';
      throw new FerryError('unavailable', `${origin} redirects to a DataNode without TLS; ${remedy}`);
    }
    url.hostname = this.#hostMap.get(url.hostname) ?? url.hostname;
    return url;
  }

  /** Throws for any undocumented status. Such a reply may be a proxy's page, which must not be taken for content. */
  async send(
    origin: string,
    method: string,
    search: string,
    operation: Operation,
    signal: AbortSignal,
    allowsRedirect = false,
  ): Promise<Reply> {
    const path = method === 'GET' ? await this.pathForGetOrDataNode(operation, signal) : pathOf(operation);
    const request = { origin, method, path: path + search, headers: {} };
    const reply = await this.http.send(() => request, {}, operation, signal);
    if (reply.status === 200 || (allowsRedirect && reply.status === 307 && reply.location)) return reply;
    throw this.errorFromReply(reply.status, await reply.text(), operation, reply.headers['www-authenticate']);
  }

  /** Returns the query parameters that authenticate a request. */
  authQueryFor(origin: string, operation: Operation, signal: AbortSignal): Promise<Query> {
    // Many requests may wait for one token, so it is not fetched under the signal of any of them.
    const requestToken: TokenRequest = async (authorization) => {
      const request = {
        origin,
        method: 'GET',
        path: `${ROOT_PATH}/?op=GETDELEGATIONTOKEN`,
        headers: { authorization },
      };
      const reply = await this.http.send(() => request, {}, operation, NEVER_ABORTED);
      const text = await reply.text();
      const token = /"urlString":\s*"([\w-]+)"/.exec(text)?.[1];
      if (token !== undefined) return token;
      if (text.includes('"RemoteException"')) throw this.errorFromReply(reply.status, text, operation);
      throw new KerberosError(
        `${origin} gives no delegation token for the Kerberos ticket (HTTP ${reply.status}); ${CLOCK_REMEDY}`,
      );
    };
    return unlessAborted(this.login.queryFor(origin, requestToken), signal);
  }

  /** Returns the path for a `GET`, or for any request to a DataNode. Some servers decode those twice. */
  async pathForGetOrDataNode(operation: Operation, signal: AbortSignal): Promise<string> {
    const text = textPathOf(operation);
    const needsTwoEncodings = /[+%]/.test(text) && (await unlessAborted(this.#decodesTwice(), signal));
    return needsTwoEncodings ? ROOT_PATH + encodePath(text.replace(/[+%]/g, encodeURIComponent)) : pathOf(operation);
  }

  /** Turns an error reply into ferry's error. The delegation token is removed from the message. */
  errorFromReply(status: number, text: string, operation: Operation, authenticationSchemes = ''): FerryError {
    const fieldOf = (name: string): string =>
      new RegExp(`"${name}":\\s*"((?:[^"\\\\]|\\\\[^n])*)`).exec(text)?.[1] ?? '';
    const serverMessage = escapeMessage(
      `${fieldOf('exception') || `HTTP ${status}`}: ${fieldOf('message').slice(0, 300)}`,
    ).replace(/: $/, '');
    const detail = this.login.withoutToken(serverMessage);
    // Messages repeat paths. A word in a path must not decide the kind of the error.
    const message = fieldOf('message').replaceAll('\\/', '/').replaceAll(textPathOf(operation), '/');
    const textWithoutPaths = `${fieldOf('exception')}: ${message.replace(/\/\S*/g, '')}`;
    if (/^(Standby|ObserverRetry)|state standby/.test(textWithoutPaths))
      return new TransientError('broken', 'a NameNode is on standby', operation);
    if (status === 429 || status === 503 || textWithoutPaths.startsWith('Retriable'))
      return new TransientError('busy', detail, operation);
    const isLoginRefused =
      status === 401 || /^(InvalidToken|Security)/.test(textWithoutPaths) || isTokenPage(status, text);
    if (isLoginRefused && this.login.onRefusal(/negotiate/i.test(authenticationSchemes)))
      return new TransientError('broken', `the server refuses the login (${detail})`, operation);
    if (status === 401 && fieldOf('exception') === '') return storeError('unavailable', KERBEROS_MESSAGE, operation);
    return storeError(
      KINDS_BY_EXCEPTION.find(([pattern]) => pattern.test(textWithoutPaths))?.[1] ??
        (status === 401 ? 'unavailable' : 'io'),
      detail,
      operation,
    );
  }

  /** Hadoop 3.1.1, 3.1.2 and 3.2.0 decode some paths twice (HDFS-14423). They would serve `a b` in place of `a+b`. */
  #testDecoding(): Promise<boolean> {
    const operation = { verb: 'look up', path: '/' };
    return this.withFailover(operation, NEVER_ABORTED, async (origin) => {
      const search = encodeQuery({
        op: 'GETFILESTATUS',
        ...(await this.authQueryFor(origin, operation, NEVER_ABORTED)),
      });
      const request = { origin, method: 'GET', path: DECODING_TEST_PATH + search, headers: {} };
      const reply = await this.http.send(() => request, {}, operation, NEVER_ABORTED);
      const text = await reply.text();
      if (text.includes('URLDecoder')) return true;
      const error = this.errorFromReply(reply.status, text, operation, reply.headers['www-authenticate']);
      if (reply.status === 200 || hasKind(error, 'not-found', 'denied')) return false;
      throw error;
    });
  }
}

/** Returns the path for a request that makes a NameNode change something. */
export function pathOf(operation: Operation): string {
  return ROOT_PATH + encodePath(textPathOf(operation));
}

/** Since Hadoop 3.3, a filter in front of WebHDFS refuses an expired token with a page, and not with JSON. */
function isTokenPage(status: number, text: string): boolean {
  return status === 403 && text.includes('SecretManager$InvalidToken');
}
