import { createHash } from 'node:crypto';
import { Socket } from 'node:net';
import type { ConnectConfig, SFTPWrapper } from 'ssh2';
import SftpClient from 'ssh2-sftp-client';
import { readSecretFile } from '../../../config/credentials-file.ts';
import { FerryError, hasKind, messageOf, type ErrorKind } from '../../../model/ferry-error.ts';
import { addressOf, type ServerLocation } from '../../../model/location.ts';
import { KIB, MIB } from '../../../model/units.ts';
import { resolveCredentials } from '../../net/credentials.ts';
import {
  networkCause,
  TransientError,
  NO_RESPONSE,
  RESPONSE_TIMEOUT_MS,
  storeError,
  type Operation,
} from '../../net/errors.ts';
import { SftpInternals, type OpenSshExtension } from './ssh2-internals.ts';

/** The error kind for each SFTP status code. */
const KINDS_BY_STATUS: Readonly<Record<number, ErrorKind>> = {
  2: 'not-found',
  3: 'denied',
  5: 'invalid-name',
  8: 'unsupported',
};
/** With its header, a request of this size fits in eight SSH packets, and is just below OpenSSH's limit. */
const MAX_CHUNK_BYTES = 252 * KIB;
const EXTRA_WINDOW_BYTES = 14 * MIB;
/**
 * Limits the bytes in flight for one file, by the round-trip time. More than the network holds only queues up in the
 * server, which halves the speed of OpenSSH.
 */
const IN_FLIGHT = { minBytes: 512 * KIB, bytesPerMs: 100 * KIB, maxBytes: 8 * MIB };
const HIGH_LATENCY_MS = 5;
/** They come after the usual algorithms, so a server that has a better one uses that. */
const LEGACY_ALGORITHMS = {
  kex: { append: ['diffie-hellman-group14-sha1', 'diffie-hellman-group-exchange-sha1', 'diffie-hellman-group1-sha1'] },
  serverHostKey: { append: ['ssh-dss'] },
  cipher: { append: ['aes256-cbc', 'aes192-cbc', 'aes128-cbc', '3des-cbc'] },
  hmac: { append: ['hmac-sha1-96', 'hmac-md5'] },
} as ConnectConfig['algorithms'];

type Callback<Value> = (error?: Error | null, value?: Value) => void;

/** ssh2 writes each packet in three pieces. This socket sends all writes of one event loop turn together. */
class BatchingSocket extends Socket {
  override write(data: Uint8Array): boolean {
    if (this.writableCorked === 0) {
      this.cork();
      setImmediate(() => this.uncork());
    }
    return super.write(data);
  }
}

/** One SSH connection with one SFTP channel, on which many requests are in flight. */
export class Session {
  isClosed = false;
  readonly #socket: Socket;
  readonly #domain: string;
  /** A function for each request in flight, which fails that request. */
  readonly #pending = new Set<(cause: string) => void>();
  readonly #responseTimer = setTimeout(() => {
    if (this.#pending.size > 0) this.close(NO_RESPONSE);
  }, RESPONSE_TIMEOUT_MS).unref();
  /** The shortest round trip so far. */
  #roundTripMs = Infinity;
  #sftp!: SFTPWrapper;
  #internals!: SftpInternals;

  private constructor(domain: string) {
    this.#domain = domain;
    this.#socket = new BatchingSocket().connect(addressOf(new URL(domain), 22));
    this.#socket
      .setNoDelay()
      .setKeepAlive(true, 15_000)
      .on('error', (error) => this.close(networkCause(error)))
      .on('end', () => this.close())
      .on('close', () => this.close());
  }

  static async open({ domain, credentials, connectionOptions }: ServerLocation, side: string): Promise<Session> {
    const { accessKey: username, secretKey, privateKeyFile } = resolveCredentials(credentials);
    const authentication =
      privateKeyFile === undefined
        ? { password: secretKey, tryKeyboard: true }
        : { privateKey: readSecretFile(privateKeyFile), passphrase: secretKey };
    const session = new Session(domain);
    // The package's types lack its second parameter. Without that, it prints connection events to the console.
    const client = new (SftpClient as new (name: string, listeners: object) => SftpClient)('ferry', {
      error: (error: Error) => session.close(error.message),
    });
    client.on('keyboard-interactive', (...values: unknown[]) => {
      const [prompts, respond] = values.slice(-2) as [unknown[], (answers: unknown[]) => void];
      respond(prompts.map(() => secretKey));
    });
    let offeredFingerprint: string | undefined;
    const trusted = trustedKeysIn(connectionOptions.hostKey);
    const config: ConnectConfig = {
      sock: session.#socket,
      username,
      ...authentication,
      readyTimeout: RESPONSE_TIMEOUT_MS,
      algorithms: {
        ...(connectionOptions.legacyAlgorithms && LEGACY_ALGORITHMS),
        ...(trusted.algorithms.length > 0 && { serverHostKey: trusted.algorithms as [] }),
      },
      hostVerifier: (key: Buffer) => {
        offeredFingerprint = fingerprintOf(key);
        return trusted.fingerprints.includes(offeredFingerprint);
      },
    };
    const operation = { verb: 'reach', path: domain };
    try {
      session.#sftp = await session.#unlessClosed(client.connect(config));
      session.#internals = new SftpInternals(session.#sftp);
    } catch (error) {
      session.close();
      if (error instanceof FerryError) throw error;
      const detail = messageOf(error).replace(/^\w+: /, '');
      if (offeredFingerprint !== undefined && !trusted.fingerprints.includes(offeredFingerprint)) {
        const problem = connectionOptions.hostKey === undefined ? 'is not known' : `is not the one in ${side}HostKey`;
        throw storeError(
          'unavailable',
          `its host key ${problem}; if ssh-keygen -l on the server agrees, set ${side}HostKey=${offeredFingerprint}`,
          operation,
          'HostKey',
        );
      }
      if (/no matching/i.test(detail)) {
        const remedy = connectionOptions.legacyAlgorithms
          ? ''
          : `; for an old server, set ${side}LegacyAlgorithms=true`;
        throw storeError('unavailable', `it offers no algorithm that ferry allows (${detail})${remedy}`, operation);
      }
      if (/authentication|privateKey|host key/i.test(detail))
        throw storeError('unavailable', `the login was refused (${detail})`, operation, 'SecretKey');
      // A server with too many connections accepts one more and then closes it, without an error message.
      const isBusy = session.#socket.bytesWritten > 0 && /closed|ended|lost|reset|unexpected|channel/i.test(detail);
      throw new TransientError(isBusy ? 'busy' : 'broken', detail, operation);
    }
    session.#socket.on('data', () => session.#responseTimer.refresh());
    // ssh2's window of 2 MiB would limit a distant server to that much for each round trip.
    session.#internals.enlargeWindow(EXTRA_WINDOW_BYTES);
    session.#sftp
      .on('end', () => session.close())
      .on('close', () => session.close())
      .on('error', (error: Error) => session.close(error.message));
    return session;
  }

  /** The most data that one read or write request should carry. */
  get chunkBytes(): number {
    return Math.min(MAX_CHUNK_BYTES, this.#internals.maxRequestBytes);
  }

  get inFlightBytes(): number {
    return Math.min(IN_FLIGHT.maxBytes, IN_FLIGHT.minBytes + this.#roundTripMs * IN_FLIGHT.bytesPerMs);
  }

  get hasHighLatency(): boolean {
    return this.#roundTripMs >= HIGH_LATENCY_MS;
  }

  has(extension: OpenSshExtension): boolean {
    return this.#internals.hasExtension(extension);
  }

  /** Sends one request. A status from the server becomes a store error, and a lost connection a transient one. */
  call<Value = void>(
    operation: Operation,
    request: (sftp: SFTPWrapper, callback: Callback<Value>) => void,
  ): Promise<Value> {
    return new Promise((resolve, reject) => {
      const fail = (cause: string): void =>
        reject(new TransientError('broken', `${this.#domain}: ${cause}`, operation));
      if (this.isClosed) return fail('the connection was closed');
      if (this.#pending.size === 0) this.#responseTimer.refresh();
      this.#pending.add(fail);
      const sentMs = performance.now();
      request(this.#sftp, (error, value) => {
        this.#roundTripMs = Math.min(this.#roundTripMs, performance.now() - sentMs);
        this.#pending.delete(fail);
        const code = (error as { code?: unknown } | undefined)?.code;
        if (!error) resolve(value as Value);
        else if (typeof code === 'number')
          reject(storeError(KINDS_BY_STATUS[code] ?? 'io', `the server says: ${error.message}`, operation));
        else fail(error.message);
      });
    });
  }

  /** `data` holds at most `chunkBytes`, and may be changed as soon as this returns. */
  write(handle: Buffer, data: Buffer, offsetBytes: number, operation: Operation): Promise<void> {
    return this.call(operation, (_sftp, done) => this.#internals.write(handle, data, offsetBytes, done));
  }

  /** Call it only if the server has the extension `fsync`. A gateway may announce that for a store which has no such thing. */
  async sync(handle: Buffer, operation: Operation): Promise<void> {
    try {
      await this.call(operation, (sftp, done) => sftp.ext_openssh_fsync(handle, done));
    } catch (error) {
      if (!hasKind(error, 'unsupported')) throw error;
    }
  }

  close(cause = 'the connection was closed'): void {
    this.isClosed = true;
    clearTimeout(this.#responseTimer);
    // It is still undefined if the login has failed.
    this.#internals?.close();
    this.#socket.destroy();
    for (const fail of this.#pending) fail(cause);
    this.#pending.clear();
  }

  /** Fails if the session closes first. ssh2's own timeout ends at authentication, before the channel is open. */
  #unlessClosed<Result>(work: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      // The rejection is delayed, so that the library's more exact error comes first if it has one.
      const fail = (cause: string): void => {
        setImmediate(reject, new Error(cause));
      };
      this.#pending.add(fail);
      void work.then(resolve, reject).finally(() => this.#pending.delete(fail));
    });
  }
}

/**
 * Returns a `full` error in place of a general failure if the directory's disk is nearly full. Version 3 of SFTP has
 * one status code for all such failures.
 */
export async function detectFullDisk(
  error: unknown,
  session: Session,
  directory: string,
  operation: Operation,
): Promise<unknown> {
  if (!(error instanceof FerryError) || error.kind !== 'io' || session.isClosed || !session.has('statvfs'))
    return error;
  const space = await session
    .call<{ f_bavail: number; f_frsize: number }>(operation, (sftp, done) => sftp.ext_openssh_statvfs(directory, done))
    .catch(() => undefined);
  return space !== undefined && space.f_bavail * space.f_frsize < 1024 * KIB
    ? storeError('full', "the server's disk is full", operation)
    : error;
}

function fingerprintOf(key: Buffer): string {
  return `SHA256:${createHash('sha256').update(key).digest('base64').replace(/=+$/, '')}`;
}

/**
 * Parses the `HostKey` setting, which holds fingerprints, or public keys in the format of `known_hosts`. A server has
 * several keys, so the types of the public keys say which ones to ask for.
 */
function trustedKeysIn(hostKey = ''): { fingerprints: string[]; algorithms: string[] } {
  const keys = [...hostKey.matchAll(/((?:ssh|ecdsa)-[\w-]+)\s+(AAAA[\w+/=]+)/g)];
  const listedFingerprints = Array.from(hostKey.matchAll(/SHA256:([\w+/]{43})/gi), ([, hash]) => `SHA256:${hash}`);
  const algorithms = keys.flatMap(([, type = '']) =>
    type === 'ssh-rsa' ? ['rsa-sha2-512', 'rsa-sha2-256', type] : type,
  );
  return {
    fingerprints: [...listedFingerprints, ...keys.map(([, , key = '']) => fingerprintOf(Buffer.from(key, 'base64')))],
    algorithms: listedFingerprints.length === 0 ? algorithms : [],
  };
}
