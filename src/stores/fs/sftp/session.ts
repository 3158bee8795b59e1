import { createHash } from 'node:crypto';
import { Socket } from 'node:net';
import type { ConnectConfig, SFTPWrapper } from 'ssh2';
import SftpClient from 'ssh2-sftp-client';
import { FerryError, messageOf, type ErrorKind } from '../../../model/ferry-error.ts';
import { addressOf, type ServerLocation } from '../../../model/location.ts';
import { KIB, MIB } from '../../../model/units.ts';
import { resolveCredentials, readSecretFile } from '../../net/credentials.ts';
import {
  networkCause,
  TransientError,
  NO_RESPONSE,
  RESPONSE_TIMEOUT_MS,
  storeError,
  type Operation,
} from '../../net/errors.ts';
import { SftpInternals, type OpenSshExtension } from './ssh2-internals.ts';

/** The protocol's status codes. */
const KINDS: Readonly<Record<number, ErrorKind>> = { 2: 'not-found', 3: 'denied', 5: 'invalid-name', 8: 'unsupported' };
const MORE_WINDOW_BYTES = 14 * MIB;
/** For one file. More than the line holds only piles up in the server, which slows OpenSSH by half. */
const IN_FLIGHT = { leastBytes: 512 * KIB, bytesPerMs: 100 * KIB, mostBytes: 8 * MIB };
const FAR_FROM_MS = 5;

type Callback<Value> = (error?: Error | null, value?: Value) => void;

/** ssh2 writes each packet in three pieces. These leave together, with all others of the same turn. */
class GatheringSocket extends Socket {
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
  readonly #pending = new Set<(cause: string) => void>();
  readonly #silence = setTimeout(() => this.#pending.size > 0 && this.close(NO_RESPONSE), RESPONSE_TIMEOUT_MS).unref();
  #roundTripMs = Infinity;
  #sftp!: SFTPWrapper;
  #internals!: SftpInternals;

  private constructor(domain: string) {
    this.#domain = domain;
    this.#socket = new GatheringSocket().connect(addressOf(new URL(domain), 22));
    this.#socket
      .setNoDelay()
      .setKeepAlive(true, 15_000)
      .on('error', (error) => this.close(networkCause(error)))
      .on('close', () => this.close());
  }

  static async open(
    { domain, credentials: login, connectionOptions: route }: ServerLocation,
    side: string,
  ): Promise<Session> {
    const { accessKey: username, secretKey, privateKeyFile } = resolveCredentials(login);
    const secret =
      privateKeyFile === undefined
        ? { password: secretKey, tryKeyboard: true }
        : { privateKey: readSecretFile(privateKeyFile), passphrase: secretKey };
    const session = new Session(domain);
    const client = new (SftpClient as new (name: string, listeners: object) => SftpClient)('ferry', {
      error: (error: Error) => session.close(error.message),
    });
    client.on('keyboard-interactive', (...given: unknown[]) =>
      (given.at(-1) as (answers: unknown[]) => void)((given.at(-2) as []).map(() => secretKey)),
    );
    let offered: string | undefined;
    const trusted = trustedKeysIn(route.hostKey);
    const config: ConnectConfig = {
      ...{ sock: session.#socket, username, ...secret, readyTimeout: RESPONSE_TIMEOUT_MS },
      ...(trusted.algorithms.length > 0 && { algorithms: { serverHostKey: trusted.algorithms as [] } }),
      hostVerifier: (key: Buffer) => trusted.fingerprints.includes((offered = fingerprintOf(key))),
    };
    const operation = { verb: 'reach', path: domain };
    try {
      session.#sftp = await session.#unlessLost(client.connect(config));
      session.#internals = new SftpInternals(session.#sftp);
    } catch (error) {
      session.close();
      if (error instanceof FerryError) throw error;
      const said = messageOf(error).replace(/^\w+: /, '');
      if (offered !== undefined && !trusted.fingerprints.includes(offered)) {
        const known = route.hostKey === undefined ? 'is not known' : `is not the one in ${side}HostKey`;
        throw storeError(
          'unavailable',
          `its host key ${known}; if ssh-keygen -l on the server agrees, set ${side}HostKey=${offered}`,
          operation,
        );
      }
      if (/authentication|privateKey|host key/i.test(said))
        throw storeError('unavailable', `the login was refused (${said})`, operation);
      // A server with too many connections takes one more and then drops it, without a word.
      throw new TransientError(
        session.#socket.bytesWritten > 0 && /closed|ended|lost|reset|unexpected|channel/i.test(said)
          ? 'busy'
          : 'broken',
        said,
        operation,
      );
    }
    session.#socket.on('data', () => session.#silence.refresh());
    // ssh2 lets the server have 2 MiB in flight, which would hold a far one to that much a round trip.
    session.#internals.enlargeWindow(MORE_WINDOW_BYTES);
    session.#sftp
      .on('end', () => session.close())
      .on('close', () => session.close())
      .on('error', (error: Error) => session.close(error.message));
    return session;
  }

  /** The most that one request should carry. */
  get chunkBytes(): number {
    return Math.min(128 * KIB, this.#internals.maxRequestBytes);
  }

  get inFlightBytes(): number {
    return Math.min(IN_FLIGHT.mostBytes, IN_FLIGHT.leastBytes + this.#roundTripMs * IN_FLIGHT.bytesPerMs);
  }

  get isFar(): boolean {
    return this.#roundTripMs >= FAR_FROM_MS;
  }

  has(extension: OpenSshExtension): boolean {
    return this.#internals.hasExtension(extension);
  }

  call<Value = void>(
    operation: Operation,
    request: (sftp: SFTPWrapper, callback: Callback<Value>) => void,
  ): Promise<Value> {
    return new Promise((resolve, reject) => {
      const lose = (cause: string): void =>
        reject(new TransientError('broken', `${this.#domain}: ${cause}`, operation));
      if (this.isClosed) return lose('the connection was closed');
      if (this.#pending.size === 0) this.#silence.refresh();
      this.#pending.add(lose);
      const sentMs = performance.now();
      request(this.#sftp, (error, value) => {
        this.#roundTripMs = Math.min(this.#roundTripMs, performance.now() - sentMs);
        this.#pending.delete(lose);
        const code = (error as { code?: unknown } | undefined)?.code;
        if (!error) resolve(value as Value);
        else if (typeof code === 'number')
          reject(storeError(KINDS[code] ?? 'io', `the server says: ${error.message}`, operation));
        else lose(error.message);
      });
    });
  }

  close(cause = 'the connection was closed'): void {
    this.isClosed = true;
    clearTimeout(this.#silence);
    this.#socket.destroy();
    for (const lose of this.#pending) lose(cause);
    this.#pending.clear();
  }

  /** ssh2's own timeout ends with the login, before the server has opened the channel. */
  #unlessLost<Result>(work: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      // The library's own word for what happened comes first, if it has one.
      const lose = (cause: string): void => void setImmediate(reject, new Error(cause));
      this.#pending.add(lose);
      void work.then(resolve, reject).finally(() => this.#pending.delete(lose));
    });
  }
}

/** Version 3 of the protocol has one code for all failures, a full disk included. */
export async function explained(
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

/** Fingerprints, and public keys as `known_hosts` has them. A server has several keys, so those name which to ask for. */
function trustedKeysIn(hostKey = ''): { fingerprints: string[]; algorithms: string[] } {
  const keys = [...hostKey.matchAll(/((?:ssh|ecdsa)-[\w-]+)\s+(AAAA[\w+/=]+)/g)];
  const printed = Array.from(hostKey.matchAll(/SHA256:([\w+/]{43})/gi), ([, hash]) => `SHA256:${hash}`);
  const algorithms = keys.flatMap(([, type = '']) =>
    type === 'ssh-rsa' ? ['rsa-sha2-512', 'rsa-sha2-256', type] : type,
  );
  return {
    fingerprints: [...printed, ...keys.map(([, , key = '']) => fingerprintOf(Buffer.from(key, 'base64')))],
    algorithms: printed.length === 0 ? algorithms : [],
  };
}
