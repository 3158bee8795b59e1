import { FerryError, messageOf, type ErrorKind } from '../../../model/ferry-error.ts';
import { formatAddress, type Address, type HdfsLocation } from '../../../model/location.ts';
import { unlessAborted } from '../../../util/concurrency.ts';
import { decode, encodeDelimited, type FileBlocks, type FileStatus, type Listing } from './messages.ts';
import { RemoteError, RpcConnection } from './rpc-connection.ts';
import { WireError } from './wire.ts';

/** Another NameNode may serve the call. */
const NOT_ACTIVE = ['StandbyException', 'ObserverRetryOnActiveException'];

const KINDS: Readonly<Record<string, ErrorKind>> = {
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

const KERBEROS =
  'the cluster requires Kerberos, which ferry cannot use; ' +
  'use srcDomain=webhdfs://HOST:9870, with a delegation token from hdfs fetchdt as srcSessionToken';

interface Call {
  readonly method: string;
  readonly request: Uint8Array;
  readonly operation: string;
  readonly path: Buffer;
}

/** A cluster's active NameNode, whichever of the addresses that is now. */
export class NameNode {
  readonly #addresses: readonly Address[];
  readonly #user: string;
  readonly #connections: (RpcConnection | undefined)[] = [];
  #active = 0;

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

  async #call(call: Call, signal: AbortSignal): Promise<Buffer> {
    const first = this.#active;
    const refusals: string[] = [];
    for (let tried = 0; tried < this.#addresses.length; tried += 1) {
      const at = (first + tried) % this.#addresses.length;
      try {
        const reply = await unlessAborted(this.#callAt(at, call), signal);
        this.#active = at;
        return reply;
      } catch (error) {
        signal.throwIfAborted();
        const isStandby = error instanceof RemoteError && NOT_ACTIVE.includes(error.className);
        if (error instanceof RemoteError && !isStandby) throw translate(error, call);
        refusals[at] =
          `${formatAddress(this.#addresses[at] as Address)}: ${isStandby ? 'it is on standby' : messageOf(error)}`;
      }
    }
    throw new FerryError('unavailable', `cannot reach an active HDFS NameNode at ${refusals.join('; ')}`);
  }

  async #callAt(at: number, { method, request }: Call): Promise<Buffer> {
    const connection = this.#connectionTo(at);
    const wasWorking = connection.hasAnswered;
    try {
      return await connection.call(method, request);
    } catch (error) {
      if (!(error instanceof WireError && wasWorking)) throw error;
      return this.#connectionTo(at).call(method, request);
    }
  }

  #connectionTo(at: number): RpcConnection {
    if (this.#connections[at]?.isBroken) this.#connections[at] = undefined;
    return (this.#connections[at] ??= new RpcConnection(this.#addresses[at] as Address, this.#user));
  }
}

function translate(error: RemoteError, { operation, path }: Call): FerryError {
  if (error.isFatal) {
    // A refused login and a refused file have the same class. Only the words say which login is wanted.
    const detail = error.message.includes('KERBEROS')
      ? KERBEROS
      : `the HDFS NameNode refused the connection: ${error.message}`;
    return new FerryError('unavailable', detail, { cause: error });
  }
  const kind = KINDS[error.className] ?? 'io';
  return new FerryError(kind, error.message || error.className, {
    operation,
    path,
    retryable: kind === 'io',
    cause: error,
  });
}
