import { FerryError, messageOf, type ErrorKind } from '../../../model/ferry-error.ts';
import { formatAddress, type Address, type HdfsLocation } from '../../../model/location.ts';
import { unlessAborted } from '../../../util/concurrency.ts';
import { decode, encodeDelimited, type FileBlocks, type FileStatus, type Listing } from './messages.ts';
import { RemoteError, RpcConnection } from './rpc-connection.ts';
import { ConnectionError } from './socket-reader.ts';

/** After these exceptions, another NameNode may serve the call. */
const STANDBY_EXCEPTIONS = ['StandbyException', 'ObserverRetryOnActiveException'];

const KINDS_BY_EXCEPTION: Readonly<Record<string, ErrorKind>> = {
  FileNotFoundException: 'not-found',
  AccessControlException: 'denied',
  ParentNotDirectoryException: 'conflict',
  UnresolvedPathException: 'conflict',
  InvalidPathException: 'invalid-name',
  SafeModeException: 'unavailable',
  RetriableException: 'unavailable',
  RpcNoSuchProtocolException: 'unavailable',
  RpcNoSuchMethodException: 'unavailable',
};

const KERBEROS_MESSAGE =
  'the cluster requires Kerberos, which ferry cannot use; ' +
  'use srcDomain=webhdfs://HOST:9870, with a delegation token from hdfs fetchdt as srcSessionToken';

interface RpcCall {
  readonly method: string;
  readonly request: Uint8Array;
  readonly operation: string;
  readonly path: Buffer;
}

/** The RPC client for a cluster's NameNodes. It fails over to whichever of them is active. */
export class NameNode {
  readonly #addresses: readonly Address[];
  readonly #user: string;
  readonly #connections: (RpcConnection | undefined)[] = [];
  #activeIndex = 0;

  constructor({ nameNodes, user }: HdfsLocation) {
    this.#addresses = nameNodes;
    this.#user = user;
  }

  async status(path: Buffer, signal: AbortSignal): Promise<FileStatus | undefined> {
    const request = encodeDelimited('PathRequest', { path });
    const reply = await this.#call({ method: 'getFileInfo', request, operation: 'look up', path }, signal);
    return decode('StatusReply', reply).status ?? undefined;
  }

  async listing(path: Buffer, startAfter: Buffer, withBlocks: boolean, signal: AbortSignal): Promise<Listing> {
    const request = encodeDelimited('ListingRequest', { path, startAfter, withBlocks });
    const reply = await this.#call({ method: 'getListing', request, operation: 'list', path }, signal);
    const { listing } = decode('ListingReply', reply);
    if (listing === null) throw new FerryError('not-found', 'no such directory in HDFS', { operation: 'list', path });
    return listing;
  }

  async blocks(path: Buffer, offset: number, length: number, signal: AbortSignal): Promise<FileBlocks> {
    const request = encodeDelimited('BlocksRequest', { path, offset, length });
    const reply = await this.#call({ method: 'getBlockLocations', request, operation: 'read', path }, signal);
    const { blocks } = decode('BlocksReply', reply);
    if (blocks === null) throw new FerryError('not-found', 'no such file in HDFS', { operation: 'read', path });
    return blocks;
  }

  async hasDataNodes(signal: AbortSignal): Promise<boolean> {
    const request = encodeDelimited('Empty', {});
    const reply = await this.#call(
      { method: 'getFsStats', request, operation: 'look up', path: Buffer.from('/') },
      signal,
    );
    return decode('Capacity', reply).bytes.toNumber() > 0;
  }

  close(): void {
    for (const connection of this.#connections) connection?.close();
  }

  async #call(call: RpcCall, signal: AbortSignal): Promise<Buffer> {
    const firstIndex = this.#activeIndex;
    const failures: string[] = [];
    for (let tried = 0; tried < this.#addresses.length; tried += 1) {
      const index = (firstIndex + tried) % this.#addresses.length;
      try {
        const reply = await unlessAborted(this.#callNode(index, call), signal);
        this.#activeIndex = index;
        return reply;
      } catch (error) {
        signal.throwIfAborted();
        const isStandby = error instanceof RemoteError && STANDBY_EXCEPTIONS.includes(error.className);
        if (error instanceof RemoteError && !isStandby) throw toFerryError(error, call);
        failures[index] =
          `${formatAddress(this.#addresses[index] as Address)}: ${isStandby ? 'it is on standby' : messageOf(error)}`;
      }
    }
    throw new FerryError('unavailable', `cannot reach an active HDFS NameNode at ${failures.join('; ')}`);
  }

  /** Retries once if a connection that has worked breaks, since the NameNode closes idle connections. */
  async #callNode(index: number, { method, request }: RpcCall): Promise<Buffer> {
    const connection = this.#connectionTo(index);
    const wasWorking = connection.hasAnswered;
    try {
      return await connection.call(method, request);
    } catch (error) {
      if (!(error instanceof ConnectionError && wasWorking)) throw error;
      return this.#connectionTo(index).call(method, request);
    }
  }

  #connectionTo(index: number): RpcConnection {
    const existing = this.#connections[index];
    if (existing !== undefined && !existing.isBroken) return existing;
    const connection = new RpcConnection(this.#addresses[index] as Address, this.#user);
    this.#connections[index] = connection;
    return connection;
  }
}

function toFerryError(error: RemoteError, { operation, path }: RpcCall): FerryError {
  if (error.isFatal) {
    // Failed authentication has the same class as a denied file. Only the message says that Kerberos is required.
    const detail = error.message.includes('KERBEROS')
      ? KERBEROS_MESSAGE
      : `the HDFS NameNode refused the connection: ${error.message}`;
    return new FerryError('unavailable', detail, { cause: error });
  }
  const kind = KINDS_BY_EXCEPTION[error.className] ?? 'io';
  return new FerryError(kind, error.message || error.className, {
    operation,
    path,
    retryable: kind === 'io',
    cause: error,
  });
}
