import { once } from 'node:events';
import { isIP } from 'node:net';
import { posix } from 'node:path';
import { PassThrough, Readable, type Writable } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { Client, enterPassiveModeIPv6, FTPError, type FTPResponse } from 'basic-ftp';
import { escapeLine } from '../../../model/escape.ts';
import { FerryError } from '../../../model/ferry-error.ts';
import { addressOf, type ServerLocation } from '../../../model/location.ts';
import { pathFrom } from '../../../model/relative-path.ts';
import { resolveCredentials, trustedCertificates } from '../../net/credentials.ts';
import { networkCause, TransientError, RESPONSE_TIMEOUT_MS, storeError, type Operation } from '../../net/errors.ts';
import { downloadByCommand, enterPassiveModeOnControlHost, requireFtpInternals } from './basic-ftp-internals.ts';

const EPSV_TIMEOUT_MS = 5000;
const KEEP_ALIVE_MS = 15_000;
const IMPLICIT_TLS_PORT = 990;

/** What one connection learns, for all that follow it. */
export interface Lessons {
  avoidsEpsv: boolean;
}

/** A logged-in control connection. Commands and replies have one character for each byte. */
export class FtpConnection {
  /** Where the login starts, with a final `/`. */
  home = '/';
  #features = new Map<string, string>();
  #restartBytes = 0;
  #wholeListingReply: string | undefined;
  #secured: Promise<unknown> | undefined;
  readonly #client = new Client(RESPONSE_TIMEOUT_MS);
  readonly #domain: string;

  private constructor(domain: string, lessons: Lessons) {
    this.#domain = domain;
    this.#client.ftp.encoding = 'latin1';
    this.#client.prepareTransfer = async () => {
      const reply = await this.#enterPassiveMode(lessons);
      const { dataSocket } = this.#client.ftp;
      this.#secured =
        dataSocket instanceof TLSSocket
          ? once(dataSocket, 'secureConnect', { signal: AbortSignal.timeout(RESPONSE_TIMEOUT_MS) })
          : undefined;
      this.#secured?.catch(() => {});
      if (this.#restartBytes > 0) await this.#client.send(`REST ${this.#restartBytes}`);
      return reply;
    };
  }

  static async open(
    { domain, credentials: login, connectionOptions: route }: ServerLocation,
    lessons: Lessons,
  ): Promise<FtpConnection> {
    requireFtpInternals();
    const { accessKey = 'anonymous', secretKey = 'ferry@' } = resolveCredentials(login);
    const url = new URL(domain);
    const { host, port } = addressOf(url, 21);
    const tls =
      url.protocol === 'ftps:'
        ? { ...trustedCertificates(route), host, servername: isIP(host) ? undefined : host }
        : undefined;
    const connection = new FtpConnection(domain, lessons);
    const client = connection.#client;
    try {
      if (tls && port === IMPLICIT_TLS_PORT) await client.connectImplicitTLS(host, port, tls);
      else await client.connect(host, port).then(() => tls && client.useTLS(tls));
      // A firewall may drop a control connection that is quiet during a long transfer.
      client.ftp.socket.setKeepAlive(true, KEEP_ALIVE_MS).setNoDelay(true);
      await client.login(pathFrom(accessKey), pathFrom(secretKey));
      connection.#features = await client.features();
      if ((route.charset ?? 'utf-8') === 'utf-8') await client.sendIgnoringError('OPTS UTF8 ON');
      for (const command of ['TYPE I', ...(tls ? ['PBSZ 0', 'PROT P'] : [])]) await client.send(command);
      connection.home = (await client.pwd()).replace(/\/?$/, '/');
      return connection;
    } catch (error) {
      client.close();
      const operation = { verb: 'reach', path: domain };
      if (!(error instanceof FTPError))
        throw new TransientError(
          /FIN|reset|closed/i.test(networkCause(error)) ? 'busy' : 'broken',
          networkCause(error),
          operation,
        );
      if (error.code === 421 || /too many|maximum|limit/i.test(error.message))
        throw new TransientError('busy', wordsOf(error), operation);
      throw storeError('unavailable', `the login was refused (${wordsOf(error)})`, operation);
    }
  }

  get isClosed(): boolean {
    return this.#client.closed;
  }

  has(feature: 'MLST' | 'MFMT'): boolean {
    return this.#features.has(feature);
  }

  /** Resolves with the reply, or with undefined if that is the one for "no such file", which also stands for much else. */
  ask(command: string, operation: Operation): Promise<string | undefined> {
    return this.#guard(command, operation, async () => {
      const reply = await this.#client.send(command).catch((error: unknown) => {
        if (
          error instanceof FTPError &&
          error.code === 550 &&
          !says(error.message, /denied|permission/i, pathIn(command))
        )
          return undefined;
        throw error;
      });
      return reply?.message;
    });
  }

  async order(command: string, operation: Operation): Promise<void> {
    await this.#guard(command, operation, () => this.#client.send(command));
  }

  /** Resolves with the closing reply. */
  download(command: string, offsetBytes: number, into: Writable, operation: Operation): Promise<string> {
    return this.#transfer(command, offsetBytes, operation, async () => {
      const { ftp } = this.#client;
      await this.#client.prepareTransfer(ftp);
      return downloadByCommand(ftp, command, into);
    });
  }

  /**
   * Pure-FTPd, known by its fact `sizd`, says that it cut a listing short only in the language it was built for. So its words
   * are compared with those for a listing of one line.
   */
  async isCutShort(reply: string, path: string, operation: Operation): Promise<boolean> {
    if (says(reply, /truncat/i, path)) return true;
    if (!this.#features.get('MLST')?.includes('sizd')) return false;
    this.#wholeListingReply ??= await this.download('LIST -d .', 0, new PassThrough().resume(), operation);
    const [words, whole] = [reply, this.#wholeListingReply].map((text) => text.replace(/^.*\n|\d/gs, ''));
    return words !== whole;
  }

  async upload(path: string, offsetBytes: number, content: Readable, operation: Operation): Promise<void> {
    await this.#transfer(`STOR ${path}`, offsetBytes, operation, () =>
      this.#client.uploadFrom(Readable.from(this.#onceSecure(content), { objectMode: false }), path),
    );
  }

  close(): void {
    this.#client.close();
  }

  /** The library would end the connection of an empty file in the middle of its handshake. */
  async *#onceSecure(content: Readable): AsyncGenerator<Buffer> {
    await this.#secured;
    yield* content;
  }

  /** After a transfer that failed, a late reply could be taken for the next command's. */
  async #transfer(
    command: string,
    offsetBytes: number,
    operation: Operation,
    run: () => Promise<FTPResponse>,
  ): Promise<string> {
    this.#restartBytes = offsetBytes;
    return (await this.#guard(command, operation, run).catch((error: unknown) => (this.close(), Promise.reject(error))))
      .message;
  }

  async #guard<Result>(command: string, operation: Operation, run: () => Promise<Result>): Promise<Result> {
    try {
      return await run();
    } catch (error) {
      if (error instanceof FTPError && error.code !== 421) throw refusalOf(error, command, operation);
      this.close();
      throw error instanceof FerryError
        ? error
        : new TransientError('broken', `${this.#domain}: ${networkCause(error)}`, operation);
    }
  }

  /** Opens a data connection. It tries `EPSV` first, and uses `PASV` once that has failed on this server. */
  async #enterPassiveMode(lessons: Lessons): Promise<FTPResponse> {
    const { ftp } = this.#client;
    if (lessons.avoidsEpsv) return enterPassiveModeOnControlHost(ftp);
    let timer: NodeJS.Timeout | undefined;
    const silence = new Promise<never>((_, reject) => {
      timer = setTimeout(reject, EPSV_TIMEOUT_MS, new Error('EPSV names a port that does not answer'));
    });
    try {
      return await Promise.race([enterPassiveModeIPv6(ftp), silence]);
    } catch (error) {
      lessons.avoidsEpsv = !this.isClosed && ftp.socket.remoteFamily !== 'IPv6';
      // Unless the server refused it outright, only a new connection is in a known state.
      if (!(error instanceof FTPError) || !lessons.avoidsEpsv) throw error;
      return this.#enterPassiveMode(lessons);
    } finally {
      clearTimeout(timer);
    }
  }
}

function wordsOf({ message }: FTPError): string {
  return escapeLine(Buffer.from(message.split('\n').at(-1)?.slice(0, 200) ?? '', 'latin1'));
}

/** Replies echo paths, whose words are not the server's. */
export function says(reply: string, words: RegExp, path: string): boolean {
  const echoes = [path, posix.basename(path)].filter((echo) => words.test(echo));
  return words.test(echoes.reduce((rest, echo) => rest.replaceAll(echo, ''), reply));
}

function pathIn(command: string): string {
  return command.replace(/^\w+ (\d{14} )?/, '');
}

function refusalOf(error: FTPError, command: string, operation: Operation): FerryError {
  const said = `the server says: ${wordsOf(error)}`;
  const has = (words: RegExp): boolean => says(error.message, words, pathIn(command));
  const lacksRoom = error.code === 452 || error.code === 552 || has(/no space|disk full|quota|failure writing to/i);
  if (lacksRoom && /^(STOR|MKD) /.test(command)) return storeError('full', said, operation);
  if (error.code === 553 && has(/name/i)) return storeError('invalid-name', said, operation);
  if (error.code < 500) return new TransientError('broken', said, operation);
  return storeError([530, 550, 553].includes(error.code) ? 'denied' : 'unsupported', said, operation);
}
