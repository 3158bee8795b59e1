import { escapeMessage } from '../../../model/escape.ts';
import { FerryError, type ErrorKind } from '../../../model/ferry-error.ts';
import type { ServerLocation } from '../../../model/location.ts';
import { Backoff } from '../../middleware/retry.ts';
import { type Operation, storeError, TransientError } from '../../net/errors.ts';
import { encodePath, encodeQuery, HttpClient } from '../../net/http-client.ts';
import type { Reply } from '../../net/http-reply.ts';
import { textPathOf } from '../../net/names.ts';

export const ROOT_PATH = '/webhdfs/v1';

/** Every I/O error but "not found" is a 403, so only the exception's name tells them apart. */
const KINDS: readonly [RegExp, ErrorKind][] = [
  [/^FileNotFound/, 'not-found'],
  [/is not a directory|^(FileAlreadyExists|ParentNotDirectory)/, 'conflict'],
  [/^(AccessControl|Authorization)/, 'denied'],
  [/^(InvalidPath|PathComponentTooLong)|Invalid path name|not a valid DFS filename/, 'invalid-name'],
  [/Quota\w*Exceeded|could only be (written|replicated) to 0/, 'full'],
  [/^(SafeMode|Security|InvalidToken|Authentication)|Failed to find datanode/, 'unavailable'],
  [/^(Checksum|BlockMissing)/, 'corrupt'],
  [/^(IllegalArgument|UnsupportedOperation)/, 'unsupported'],
];
const KERBEROS = 'the cluster requires Kerberos; give a delegation token from hdfs fetchdt as the SessionToken';

export type Query = Readonly<Record<string, string>>;

/** A cluster's NameNodes over HTTP. After a standby or a dead one, both hops are made again with the next. */
export class NameNodes {
  readonly http: HttpClient;
  readonly login: Query;
  readonly #origins: readonly string[];
  readonly #hosts: ReadonlyMap<string, string>;
  readonly #backoff = new Backoff();
  #active = 0;

  constructor({ domain, credentials: { accessKey = '', sessionToken }, connectionOptions: route }: ServerLocation) {
    this.#origins = domain.split(',').map((each) => {
      const { protocol, hostname, port } = new URL(each);
      return protocol === 'swebhdfs:' ? `https://${hostname}:${port || 9871}` : `http://${hostname}:${port || 9870}`;
    });
    this.#hosts = new Map(route.hostMap?.map((pair) => pair.toLowerCase().split('=') as [string, string]));
    this.login = sessionToken === undefined ? { 'user.name': accessKey } : { delegation: sessionToken };
    this.http = new HttpClient(domain, route);
  }

  withFailover<Result>(
    operation: Operation,
    signal: AbortSignal,
    attempt: (origin: string) => Promise<Result>,
  ): Promise<Result> {
    return this.#backoff.run(async () => {
      const causes = new Set<string>();
      let nature: TransientError['nature'] = 'broken';
      for (const at of this.#origins.map((_, step) => (this.#active + step) % this.#origins.length)) {
        try {
          const result = await attempt(this.#origins[at]!);
          this.#active = at;
          return result;
        } catch (error) {
          if (!(error instanceof TransientError)) throw error;
          if (error.nature === 'busy') nature = 'busy';
          causes.add(error.summary.replace(/^.*?…: /, ''));
        }
      }
      throw new TransientError(nature, [...causes].join('; '), operation);
    }, signal);
  }

  /** An operation that the NameNode answers itself. */
  call<Answer>(method: string, query: Query, operation: Operation, signal: AbortSignal): Promise<Answer> {
    return this.withFailover(operation, signal, async (origin) => {
      const text = await (
        await this.send(origin, method, encodeQuery({ ...query, ...this.login }), operation, signal)
      ).text();
      // Only a change may be answered with nothing.
      if (!(text === '' ? method !== 'GET' : text.startsWith('{')))
        throw storeError('unavailable', `${origin} does not speak WebHDFS`, operation);
      return JSON.parse(text || '{}') as Answer;
    });
  }

  /** The first hop. The redirect rewrites names that are not in NFC, so only its host and query are taken. */
  async dataNodeFor(
    origin: string,
    method: string,
    query: Query,
    operation: Operation,
    signal: AbortSignal,
  ): Promise<URL | Reply> {
    const reply = await this.send(origin, method, encodeQuery({ ...query, ...this.login }), operation, signal, true);
    // A gateway serves the content itself.
    if (reply.status === 200) return reply;
    await reply.text();
    const url = new URL(reply.headers.location!, origin);
    url.hostname = this.#hosts.get(url.hostname) ?? url.hostname;
    return url;
  }

  /** Any other status than the documented ones may be a proxy's, whose page is neither an answer nor content. */
  async send(
    origin: string,
    method: string,
    search: string,
    operation: Operation,
    signal: AbortSignal,
    isFirstHop = false,
  ): Promise<Reply> {
    const request = { origin, method, path: pathOf(operation) + search, headers: {} };
    const reply = await this.http.send(() => request, {}, operation, signal);
    if (reply.status === 200 || (isFirstHop && reply.status === 307 && reply.headers.location)) return reply;
    throw this.refusal(reply.status, await reply.text(), operation);
  }

  refusal(status: number, text: string, operation: Operation): FerryError {
    const fieldOf = (name: string): string =>
      new RegExp(`"${name}":\\s*"((?:[^"\\\\]|\\\\[^n])*)`).exec(text)?.[1] ?? '';
    const { delegation } = this.login;
    const said = escapeMessage(
      `${fieldOf('exception') || `HTTP ${status}`}: ${fieldOf('message').slice(0, 300)}`,
    ).replace(/: $/, '');
    const detail = delegation === undefined ? said : said.replaceAll(delegation, '…');
    // Messages echo paths, whose words are not the server's.
    const message = fieldOf('message').replaceAll('\\/', '/').replaceAll(textPathOf(operation), '/');
    const words = `${fieldOf('exception')}: ${message.replace(/\/\S*/g, '')}`;
    if (/^(Standby|ObserverRetry)|state standby/.test(words))
      return new TransientError('broken', 'a NameNode is on standby', operation);
    if (status === 429 || status === 503 || words.startsWith('Retriable'))
      return new TransientError('busy', detail, operation);
    if (status === 401 && delegation === undefined) return storeError('unavailable', KERBEROS, operation);
    return storeError(
      KINDS.find(([pattern]) => pattern.test(words))?.[1] ?? (status === 401 ? 'unavailable' : 'io'),
      detail,
      operation,
    );
  }
}

export function pathOf(operation: Operation): string {
  return ROOT_PATH + encodePath(textPathOf(operation));
}
