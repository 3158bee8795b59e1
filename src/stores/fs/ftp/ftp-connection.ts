import { once } from 'node:events';
import { isIP } from 'node:net';
import { posix } from 'node:path';
import { PassThrough, Readable, type Writable } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { Client, enterPassiveModeIPv6, FTPError, type FTPResponse } from 'basic-ftp';
import { escapeLine } from '../../../model/escape.ts';
import { FerryError, hasKind } from '../../../model/ferry-error.ts';
import { addressOf, type ServerLocation } from '../../../model/location.ts';
import { pathFrom } from '../../../model/relative-path.ts';
import { resolveCredentials, trustedCertificates } from '../../net/credentials.ts';
import {
  contextOf,
  networkCause,
  TransientError,
  RESPONSE_TIMEOUT_MS,
  storeError,
  type Operation,
} from '../../net/errors.ts';
import { downloadByCommand, enterPassiveModeOnControlHost, requireFtpInternals } from './basic-ftp-internals.ts';

const EPSV_TIMEOUT_MS = 5000;
const KEEP_ALIVE_MS = 15_000;
const IMPLICIT_TLS_PORT = 990;

/** What a connection has learned about the server. All connections to that server share it. */
export interface ServerQuirks {
  avoidsEpsv?: boolean;
  /** The listing commands that it has refused in a directory which another one could list. */
  readonly refusedListings: Set<string>;
  /** It answers `SIZE` for a file that it has as it does for one that it lacks. */
  hidesSizes?: boolean;
  canRestart?: boolean;
}

/** The server has refused a listing. The connection can still be used. */
export class ListingRefusedError extends FerryError {}

/** A logged-in control connection. Commands and replies have one character for each byte. */
export class FtpConnection {
  /** The working directory after logging in, with a final `/`. It is undefined if the server does not say. */
  home: string | undefined;
  readonly quirks: ServerQuirks;
  #features = new Map<string, string>();
  #restartBytes = 0;
  #completeListingReply: string | undefined;
  #dataHandshake: Promise<unknown> | undefined;
  readonly #client = new Client(RESPONSE_TIMEOUT_MS);
  readonly #domain: string;

  private constructor(domain: string, quirks: ServerQuirks) {
    this.#domain = domain;
    this.quirks = quirks;
    this.#client.ftp.encoding = 'latin1';
    this.#client.prepareTransfer = async () => {
      const reply = await this.#enterPassiveMode(quirks);
      const { dataSocket } = this.#client.ftp;
      this.#dataHandshake =
        dataSocket instanceof TLSSocket
          ? once(dataSocket, 'secureConnect', { signal: AbortSignal.timeout(RESPONSE_TIMEOUT_MS) })
          : undefined;
      this.#dataHandshake?.catch(() => {});
      if (this.#restartBytes > 0) await this.#client.send(`REST ${this.#restartBytes}`);
      return reply;
    };
  }

  static async open(
    { domain, credentials, connectionOptions }: ServerLocation,
    quirks: ServerQuirks,
  ): Promise<FtpConnection> {
    requireFtpInternals();
    const { accessKey = 'anonymous', secretKey = 'ferry@' } = resolveCredentials(credentials);
    const url = new URL(domain);
    const { host, port } = addressOf(url, 21);
    const tls =
      url.protocol === 'ftps:'
        ? { ...trustedCertificates(connectionOptions), host, servername: isIP(host) ? undefined : host }
        : undefined;
    const connection = new FtpConnection(domain, quirks);
    const client = connection.#client;
    try {
      if (tls && port === IMPLICIT_TLS_PORT) await client.connectImplicitTLS(host, port, tls);
      else {
        await client.connect(host, port);
        if (tls) await client.useTLS(tls);
      }
      // A firewall may drop a control connection that is quiet during a long transfer.
      client.ftp.socket.setKeepAlive(true, KEEP_ALIVE_MS).setNoDelay(true);
      await client.login(pathFrom(accessKey), pathFrom(secretKey));
      connection.#features = await client.features();
      if ((connectionOptions.charset ?? 'utf-8') === 'utf-8') await client.sendIgnoringError('OPTS UTF8 ON');
      await client.send('TYPE I');
      if (tls) {
        await client.send('PBSZ 0');
        await client.send('PROT P');
      }
      const home = await client.pwd().catch((error: unknown) => {
        if (!(error instanceof FTPError) || error.code < 500) throw error;
      });
      connection.home = home?.replace(/\/?$/, '/');
      return connection;
    } catch (error) {
      client.close();
      const operation = { verb: 'reach', path: domain };
      if (!(error instanceof FTPError))
        throw new TransientError(isClosedByServer(error) ? 'busy' : 'broken', networkCause(error), operation);
      if (error.code === 421 || /too many|maximum|limit/i.test(error.message))
        throw new TransientError('busy', replyTextOf(error), operation);
      throw storeError('unavailable', `the login was refused (${replyTextOf(error)})`, operation, 'SecretKey');
    }
  }

  get isClosed(): boolean {
    return this.#client.closed;
  }

  has(feature: 'MLST' | 'MFMT' | 'SIZE'): boolean {
    return this.#features.has(feature);
  }

  /**
   * Sends a command and resolves with its reply. Resolves with undefined for status 550, unless the reply says that
   * permission is denied. Status 550 means "no such file", but also many other errors.
   */
  tryCommand(command: string, operation: Operation): Promise<string | undefined> {
    return this.#translateErrors(command, operation, async () => {
      const reply = await this.#client.send(command).catch((error: unknown) => {
        if (
          error instanceof FTPError &&
          error.code === 550 &&
          !replyMatches(error.message, /denied|permission/i, pathIn(command))
        )
          return undefined;
        throw error;
      });
      return reply?.message;
    });
  }

  /** Like `tryCommand`, but resolves with `refused` if the server lacks the command, or does not allow it. */
  tryOptional(command: string, operation: Operation): Promise<string | 'refused' | undefined> {
    return this.tryCommand(command, operation).catch((error: unknown) => {
      if (!hasKind(error, 'denied', 'unsupported')) throw error;
      return 'refused';
    });
  }

  /** Whether a download can start in the middle of a file. */
  async canRestart(operation: Operation): Promise<boolean> {
    if (this.quirks.canRestart === undefined) {
      const isAccepted = (await this.tryOptional('REST 1', operation))?.startsWith('350') === true;
      // The offset would apply to the next transfer.
      if (isAccepted && !(await this.tryOptional('REST 0', operation))?.startsWith('350')) this.close();
      this.quirks.canRestart = isAccepted;
    }
    return this.quirks.canRestart;
  }

  /** Sends a command that must succeed. */
  async command(command: string, operation: Operation): Promise<void> {
    await this.#translateErrors(command, operation, () => this.#client.send(command));
  }

  /** Streams the data of a command into `into`, and resolves with the server's final reply. */
  download(command: string, offsetBytes: number, into: Writable, operation: Operation): Promise<string> {
    return this.#transfer(command, offsetBytes, operation, async () => {
      const { ftp } = this.#client;
      await this.#client.prepareTransfer(ftp);
      return downloadByCommand(ftp, command, into);
    });
  }

  /**
   * Whether the final reply to a listing says that it was truncated. Pure-FTPd, recognised by its `MLST` fact `sizd`,
   * says so only in the language that it was built for. Its reply is therefore compared with its reply to a listing of
   * one line, which is always complete.
   */
  async isTruncated(reply: string, path: string, operation: Operation): Promise<boolean> {
    if (replyMatches(reply, /truncat/i, path)) return true;
    if (!this.#features.get('MLST')?.includes('sizd')) return false;
    this.#completeListingReply ??= await this.download('LIST -d .', 0, new PassThrough().resume(), operation);
    const lastLineWithoutDigits = (text: string): string => text.replace(/^.*\n|\d/gs, '');
    return lastLineWithoutDigits(reply) !== lastLineWithoutDigits(this.#completeListingReply);
  }

  async upload(path: string, offsetBytes: number, content: Readable, operation: Operation): Promise<void> {
    await this.#transfer(`STOR ${path}`, offsetBytes, operation, () =>
      this.#client.uploadFrom(Readable.from(this.#afterHandshake(content), { objectMode: false }), path),
    );
  }

  close(): void {
    this.#client.close();
  }

  /** Holds the content back until TLS is ready. basic-ftp would end an empty file's connection during the handshake. */
  async *#afterHandshake(content: Readable): AsyncGenerator<Buffer> {
    await this.#dataHandshake;
    yield* content;
  }

  /** Closes the connection after a broken transfer, since a late reply could be taken for that of the next command. */
  async #transfer(
    command: string,
    offsetBytes: number,
    operation: Operation,
    run: () => Promise<FTPResponse>,
  ): Promise<string> {
    this.#restartBytes = offsetBytes;
    try {
      const reply = await this.#translateErrors(command, operation, run);
      return reply.message;
    } catch (error) {
      const reply = error instanceof FerryError && error.cause instanceof FTPError ? error.cause : undefined;
      const isListing = /^(LIST|MLSD)/.test(command);
      if (isListing && reply !== undefined && (reply.code >= 500 || reply.code === 450)) {
        const { kind, detail } = error as FerryError;
        throw new ListingRefusedError(kind, detail, { ...contextOf(operation), retryable: reply.code < 500 });
      }
      this.close();
      throw error;
    }
  }

  async #translateErrors<Result>(command: string, operation: Operation, run: () => Promise<Result>): Promise<Result> {
    try {
      return await run();
    } catch (error) {
      if (error instanceof FTPError && error.code !== 421)
        throw Object.assign(errorFromReply(error, command, operation), { cause: error });
      this.close();
      throw error instanceof FerryError
        ? error
        : new TransientError('broken', `${this.#domain}: ${networkCause(error)}`, operation);
    }
  }

  /** Opens a data connection. It tries `EPSV` first, and uses `PASV` once that has failed on this server. */
  async #enterPassiveMode(quirks: ServerQuirks): Promise<FTPResponse> {
    const { ftp } = this.#client;
    if (quirks.avoidsEpsv) return enterPassiveModeOnControlHost(ftp);
    let timer: NodeJS.Timeout | undefined;
    const timeout = new Promise<never>((_, reject) => {
      timer = setTimeout(reject, EPSV_TIMEOUT_MS, new Error('EPSV names a port that does not answer'));
    });
    try {
      return await Promise.race([enterPassiveModeIPv6(ftp), timeout]);
    } catch (error) {
      quirks.avoidsEpsv = !this.isClosed && ftp.socket.remoteFamily !== 'IPv6';
      // Unless the server rejected `EPSV` with a reply, this connection is in an unknown state and cannot be reused.
      if (!(error instanceof FTPError) || !quirks.avoidsEpsv) throw error;
      return this.#enterPassiveMode(quirks);
    } finally {
      clearTimeout(timer);
    }
  }
}

function replyTextOf({ message }: FTPError): string {
  return escapeLine(Buffer.from(message.split('\n').at(-1)?.slice(0, 200) ?? '', 'latin1'));
}

/** Whether a reply matches the pattern. Replies repeat the path, so a match within the path does not count. */
export function replyMatches(reply: string, pattern: RegExp, path: string): boolean {
  const echoes = [path, posix.basename(path)].filter((echo) => pattern.test(echo));
  return pattern.test(echoes.reduce((rest, echo) => rest.replaceAll(echo, ''), reply));
}

function pathIn(command: string): string {
  return command.replace(/^\w+ (\d{14} )?/, '');
}

function errorFromReply(error: FTPError, command: string, operation: Operation): FerryError {
  const detail = `the server says: ${replyTextOf(error)}`;
  const has = (pattern: RegExp): boolean => replyMatches(error.message, pattern, pathIn(command));
  const isFull = error.code === 452 || error.code === 552 || has(/no space|disk full|quota|failure writing to/i);
  if (isFull && /^(STOR|MKD) /.test(command)) return storeError('full', detail, operation);
  if (error.code === 553 && has(/name/i)) return storeError('invalid-name', detail, operation);
  if (error.code < 500) return new TransientError('broken', detail, operation);
  return storeError([530, 550, 553].includes(error.code) ? 'denied' : 'unsupported', detail, operation);
}

/**
 * A server with too many connections may close a new one without a reply. basic-ftp gives that error no code of its own,
 * so the text decides. `networkCause` describes a system error by its code, and so leaves the server's name out.
 */
function isClosedByServer(error: unknown): boolean {
  return /FIN|reset|closed/i.test(networkCause(error));
}
