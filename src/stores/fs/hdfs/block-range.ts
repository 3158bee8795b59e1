import { FerryError, messageOf } from '../../../model/ferry-error.ts';
import { formatAddress, type Address } from '../../../model/location.ts';
import { CRC32C } from '../../../util/crc.ts';
import type { RangeReader } from '../../contract.ts';
import type { DataConnection, Piece } from './data-connection.ts';
import type { DataNodes } from './data-nodes.ts';
import type { LocatedBlock } from './messages.ts';
import { WireError } from './wire.ts';

export interface Block {
  readonly located: LocatedBlock;
  readonly offsetBytes: number;
  readonly lengthBytes: number;
}

export interface BlockMap {
  readonly path: Buffer;
  /** `afresh` asks the NameNode again: replicas move, and their access tokens expire. */
  blockAt(offsetBytes: number, afresh: boolean, signal: AbortSignal): Promise<Block>;
}

interface Stream {
  readonly address: Address;
  readonly connection: DataConnection;
  /** A broken connection counts against a replica only if it was new and gave nothing. */
  hasWorked: boolean;
}

const EMPTY: Piece = { data: Buffer.alloc(0) };

/** Reads a range of a file, block after block. When a replica fails, it goes on from the same byte in another. */
export class BlockRange implements RangeReader {
  readonly #map: BlockMap;
  readonly #nodes: DataNodes;
  readonly #signal: AbortSignal;
  readonly #endBytes: number;
  readonly #onAbort = (): void => this.#stream?.connection.close(this.#signal.reason);
  /** What has gone wrong with each replica of the current block. */
  readonly #failures = new Map<string, unknown>();
  #positionBytes: number;
  #stream: Stream | undefined;
  #unread = EMPTY;
  #hasAskedAgain = false;

  constructor(map: BlockMap, nodes: DataNodes, offsetBytes: number, lengthBytes: number, signal: AbortSignal) {
    this.#map = map;
    this.#nodes = nodes;
    this.#signal = signal;
    this.#positionBytes = offsetBytes;
    this.#endBytes = offsetBytes + lengthBytes;
    signal.addEventListener('abort', this.#onAbort);
  }

  async read(into: Buffer): Promise<number> {
    let crc32c = 0;
    for (let filled = 0; filled < into.length;) {
      const { data, crc32c: known } = this.#unread === EMPTY ? await this.#nextPiece() : this.#unread;
      const copied = data.copy(into, filled);
      const isWhole = copied === data.length;
      crc32c =
        isWhole && known !== undefined
          ? CRC32C.join(crc32c, known, copied)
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

  async #nextPiece(): Promise<Piece> {
    for (;;) {
      this.#signal.throwIfAborted();
      const block = this.#stream === undefined ? await this.#connect() : undefined;
      const stream = this.#stream as Stream;
      try {
        if (block !== undefined) {
          const offset = this.#positionBytes - block.offsetBytes;
          const length = Math.min(block.lengthBytes - offset, this.#endBytes - this.#positionBytes);
          await stream.connection.request(block.located, offset, length);
        }
        const piece = await stream.connection.next();
        this.#positionBytes += piece.data.length;
        stream.hasWorked ||= piece.data.length > 0;
        return piece;
      } catch (error) {
        stream.connection.close();
        this.#stream = undefined;
        this.#signal.throwIfAborted();
        if (error instanceof WireError && stream.hasWorked) continue;
        if (error instanceof WireError) this.#nodes.suspect(stream.address);
        this.#failures.set(formatAddress(stream.address), error);
      }
    }
  }

  /** Picks a replica of the block at the current position, and returns that block. */
  async #connect(): Promise<Block> {
    for (let afresh = false; ; afresh = true) {
      const block = await this.#map.blockAt(this.#positionBytes, afresh, this.#signal);
      this.#signal.throwIfAborted();
      const replicas = block.located.nodes.map(({ id }): Address => ({ host: id.ip, port: id.port }));
      const address = this.#nodes.inOrder(replicas).find((replica) => !this.#failures.has(formatAddress(replica)));
      if (address !== undefined) {
        const reused = this.#nodes.reuse(address);
        this.#stream = { address, connection: reused ?? this.#nodes.connect(address), hasWorked: reused !== undefined };
        return block;
      }
      if (this.#hasAskedAgain) throw this.#noReplica();
      this.#hasAskedAgain = true;
      this.#failures.clear();
    }
  }

  async #endBlock({ address, connection }: Stream): Promise<void> {
    try {
      await connection.finish();
      this.#nodes.keep(address, connection);
    } catch {
      // Every byte has arrived and been checked. Only the connection is lost.
      connection.close();
    }
    this.#stream = undefined;
    this.#failures.clear();
    this.#hasAskedAgain = false;
  }

  #noReplica(): FerryError {
    const causes = [...this.#failures].map(([node, error]) => `DataNode ${node}: ${messageOf(error)}`).join('; ');
    if (this.#failures.size > 0 && [...this.#failures.values()].every((error) => error instanceof WireError)) {
      return new FerryError('unavailable', `cannot reach HDFS ${causes}`);
    }
    const detail = `no good replica holds byte ${this.#positionBytes} (${causes || 'the block is missing'}); run hdfs fsck on it`;
    return new FerryError('corrupt', detail, { operation: 'read', path: this.#map.path, retryable: true });
  }
}
