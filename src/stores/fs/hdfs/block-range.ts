import { FerryError, messageOf } from '../../../model/ferry-error.ts';
import { formatAddress, type Address } from '../../../model/location.ts';
import { CRC32C } from '../../../util/crc.ts';
import type { RangeReader } from '../../contract.ts';
import type { DataConnection, BlockData } from './data-connection.ts';
import type { DataNodes } from './data-nodes.ts';
import type { LocatedBlock } from './messages.ts';
import { ConnectionError } from './socket-reader.ts';

export interface Block {
  readonly located: LocatedBlock;
  readonly offsetBytes: number;
  readonly lengthBytes: number;
}

export interface BlockMap {
  readonly path: Buffer;
  /** With `refresh`, the NameNode is asked again, since replicas move and their access tokens expire. */
  blockAt(offsetBytes: number, refresh: boolean, signal: AbortSignal): Promise<Block>;
}

interface ReplicaStream {
  readonly address: Address;
  readonly connection: DataConnection;
  /** A broken connection counts as a failure of the replica only if it was new and delivered no data. */
  hasWorked: boolean;
}

const EMPTY: BlockData = { data: Buffer.alloc(0) };

/** Reads a range of a file, block after block. When a replica fails, it continues from the same byte in another. */
export class BlockRange implements RangeReader {
  readonly #blockMap: BlockMap;
  readonly #dataNodes: DataNodes;
  readonly #signal: AbortSignal;
  readonly #endBytes: number;
  readonly #onAbort = (): void => this.#stream?.connection.close(this.#signal.reason);
  /** The error of each failed replica of the current block, by address. */
  readonly #failures = new Map<string, unknown>();
  #positionBytes: number;
  #stream: ReplicaStream | undefined;
  #unread = EMPTY;
  #hasRefreshedReplicas = false;

  constructor(blockMap: BlockMap, dataNodes: DataNodes, offsetBytes: number, lengthBytes: number, signal: AbortSignal) {
    this.#blockMap = blockMap;
    this.#dataNodes = dataNodes;
    this.#signal = signal;
    this.#positionBytes = offsetBytes;
    this.#endBytes = offsetBytes + lengthBytes;
    signal.addEventListener('abort', this.#onAbort);
  }

  /** Fills `into`, and returns the CRC32C of its bytes. */
  async read(into: Buffer): Promise<number> {
    let crc32c = 0;
    for (let filled = 0; filled < into.length;) {
      const { data, crc32c: knownCrc32c } = this.#unread === EMPTY ? await this.#nextData() : this.#unread;
      const copied = data.copy(into, filled);
      const isWhole = copied === data.length;
      crc32c =
        isWhole && knownCrc32c !== undefined
          ? CRC32C.join(crc32c, knownCrc32c, copied)
          : CRC32C.of(data.subarray(0, copied), crc32c);
      this.#unread = isWhole ? EMPTY : { data: data.subarray(copied) };
      filled += copied;
      if (isWhole && this.#stream?.connection.isDrained) await this.#endBlock(this.#stream);
    }
    return crc32c;
  }

  close(): void {
    this.#signal.removeEventListener('abort', this.#onAbort);
    this.#stream?.connection.close();
  }

  async #nextData(): Promise<BlockData> {
    for (;;) {
      this.#signal.throwIfAborted();
      const block = this.#stream === undefined ? await this.#connect() : undefined;
      const stream = this.#stream as ReplicaStream;
      try {
        if (block !== undefined) {
          const offset = this.#positionBytes - block.offsetBytes;
          const length = Math.min(block.lengthBytes - offset, this.#endBytes - this.#positionBytes);
          await stream.connection.request(block.located, offset, length);
        }
        const received = await stream.connection.next();
        this.#positionBytes += received.data.length;
        stream.hasWorked ||= received.data.length > 0;
        return received;
      } catch (error) {
        stream.connection.close();
        this.#stream = undefined;
        this.#signal.throwIfAborted();
        if (error instanceof ConnectionError && stream.hasWorked) continue;
        if (error instanceof ConnectionError) this.#dataNodes.markUnreachable(stream.address);
        this.#failures.set(formatAddress(stream.address), error);
      }
    }
  }

  /** Picks a replica of the block at the current position, and returns that block. */
  async #connect(): Promise<Block> {
    for (let refresh = false; ; refresh = true) {
      const block = await this.#blockMap.blockAt(this.#positionBytes, refresh, this.#signal);
      this.#signal.throwIfAborted();
      const replicas = block.located.nodes.map(({ id }): Address => ({ host: id.ip, port: id.port }));
      const address = this.#dataNodes
        .sortByPreference(replicas)
        .find((replica) => !this.#failures.has(formatAddress(replica)));
      if (address !== undefined) {
        const reused = this.#dataNodes.takeIdle(address);
        this.#stream = {
          address,
          connection: reused ?? this.#dataNodes.connect(address),
          hasWorked: reused !== undefined,
        };
        return block;
      }
      if (this.#hasRefreshedReplicas) throw this.#noReplicaError();
      this.#hasRefreshedReplicas = true;
      this.#failures.clear();
    }
  }

  async #endBlock({ address, connection }: ReplicaStream): Promise<void> {
    try {
      await connection.finish();
      this.#dataNodes.release(address, connection);
    } catch {
      // Every byte has arrived and been checked. Only the connection is lost.
      connection.close();
    }
    this.#stream = undefined;
    this.#failures.clear();
    this.#hasRefreshedReplicas = false;
  }

  #noReplicaError(): FerryError {
    const causes = [...this.#failures].map(([node, error]) => `DataNode ${node}: ${messageOf(error)}`).join('; ');
    if (this.#failures.size > 0 && [...this.#failures.values()].every((error) => error instanceof ConnectionError)) {
      return new FerryError('unavailable', `cannot reach HDFS ${causes}`);
    }
    const detail = `no good replica holds byte ${this.#positionBytes} (${causes || 'the block is missing'}); run hdfs fsck on it`;
    return new FerryError('corrupt', detail, { operation: 'read', path: this.#blockMap.path, retryable: true });
  }
}
