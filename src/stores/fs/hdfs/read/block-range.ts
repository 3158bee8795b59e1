import { FerryError, messageOf } from '../../../../model/ferry-error.ts';
import { formatAddress } from '../../../../model/location.ts';
import { CRC32C } from '../../../../util/crc.ts';
import type { RangeReader } from '../../../contract/source.ts';
import { storeError, type Operation } from '../../../net/errors.ts';
import type { Cluster } from '../cluster.ts';
import type { BlockData, ReadConnection } from '../data-node/read-connection.ts';
import type { DataNode, Replica } from '../data-node/replica.ts';
import { HandshakeError } from '../data-node/transfer-security.ts';
import { ConnectionError, TimeoutError } from '../hadoop-socket.ts';
import { ON_CLUSTER } from '../name-node/name-node.ts';

export interface BlockReplicas {
  readonly replicas: readonly Replica[];
  readonly offsetBytes: number;
  readonly lengthBytes: number;
}

export interface BlockMap {
  readonly operation: Operation;
  /** With `refresh`, the NameNode is asked again, since replicas move and their access tokens expire. */
  blockAt(offsetBytes: number, refresh: boolean, signal: AbortSignal): Promise<BlockReplicas>;
}

interface ReplicaStream {
  readonly node: DataNode;
  readonly connection: ReadConnection;
  /** A broken connection counts as a failure only if it was new and delivered no data. */
  hasWorked: boolean;
  hasAnswered: boolean;
}

interface Failure {
  readonly cause: string;
  /** The failure is that of the DataNode or of the way to it, and says nothing about the replica. */
  readonly isOutage: boolean;
}

const EMPTY: BlockData = { data: Buffer.alloc(0) };

/** Reads a range of a file, block after block. When a replica fails, it continues from the same byte in another. */
export class BlockRange implements RangeReader {
  readonly #blockMap: BlockMap;
  readonly #cluster: Cluster;
  readonly #signal: AbortSignal;
  readonly #endBytes: number;
  readonly #onAbort = (): void => this.#stream?.connection.close(this.#signal.reason);
  /** The failures in the current block, by the name of the DataNode. */
  readonly #failures = new Map<string, Failure>();
  #positionBytes: number;
  #stream: ReplicaStream | undefined;
  #unread = EMPTY;
  /** The position at which the replicas were last located again. */
  #refreshedAtBytes = -1;

  constructor(blockMap: BlockMap, cluster: Cluster, offsetBytes: number, lengthBytes: number, signal: AbortSignal) {
    this.#blockMap = blockMap;
    this.#cluster = cluster;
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
      const chosen = this.#stream === undefined ? await this.#connect() : undefined;
      const stream = this.#stream as ReplicaStream;
      try {
        if (chosen !== undefined) {
          const offset = this.#positionBytes - chosen.block.offsetBytes;
          const length = Math.min(chosen.block.lengthBytes - offset, this.#endBytes - this.#positionBytes);
          await stream.connection.request(chosen.replica, offset, length);
          stream.hasAnswered = true;
        }
        const received = await stream.connection.next();
        this.#positionBytes += received.data.length;
        stream.hasWorked ||= received.data.length > 0;
        return received;
      } catch (error) {
        stream.connection.close();
        this.#stream = undefined;
        this.#signal.throwIfAborted();
        if (error instanceof FerryError) throw error;
        if (!(error instanceof ConnectionError && stream.hasWorked)) this.#addFailure(stream, error);
      }
    }
  }

  /** A DataNode that accepts a request and then closes the connection has found that its replica is cut short. */
  #addFailure({ node, hasAnswered }: ReplicaStream, error: unknown): void {
    const { dataNodes } = this.#cluster;
    const isUnreachable = error instanceof TimeoutError || (error instanceof ConnectionError && !hasAnswered);
    if (isUnreachable) dataNodes.avoid(node);
    const cause = `DataNode ${formatAddress({ host: dataNodes.hostOf(node), port: node.port })}: ${messageOf(error)}`;
    this.#failures.set(node.name, { cause, isOutage: isUnreachable || error instanceof HandshakeError });
  }

  /** Picks a replica of the block at the current position. The NameNode has put the nearest first. */
  async #connect(): Promise<{ block: BlockReplicas; replica: Replica }> {
    const { dataNodes } = this.#cluster;
    for (let refresh = false; ; refresh = true) {
      const block = await this.#blockMap.blockAt(this.#positionBytes, refresh, this.#signal);
      this.#signal.throwIfAborted();
      const untried = block.replicas.filter(({ node }) => !this.#failures.has(node.name));
      const replica = untried.find(({ node }) => !dataNodes.isAvoided(node)) ?? untried[0];
      if (replica !== undefined) {
        const reused = dataNodes.takeIdle(replica.node);
        const connection = reused ?? dataNodes.connectToRead(replica);
        this.#stream = { node: replica.node, connection, hasWorked: reused !== undefined, hasAnswered: false };
        return { block, replica };
      }
      if (this.#refreshedAtBytes === this.#positionBytes) throw await this.#noReplicaError();
      this.#refreshedAtBytes = this.#positionBytes;
      this.#failures.clear();
    }
  }

  async #endBlock({ node, connection }: ReplicaStream): Promise<void> {
    try {
      await connection.finish();
      this.#cluster.dataNodes.release(node, connection);
    } catch {
      // Every byte has arrived and been checked. Only the connection is lost.
      connection.close();
    }
    this.#stream = undefined;
    this.#failures.clear();
  }

  async #noReplicaError(): Promise<FerryError> {
    const failures = [...this.#failures.values()];
    const causes = failures.map(({ cause }) => cause).join('; ');
    if (failures.length > 0 && failures.every(({ isOutage }) => isOutage))
      return new FerryError('unavailable', `cannot reach HDFS ${causes}`);
    if (failures.length === 0 && (await this.#lacksDataNodes()))
      return new FerryError('unavailable', 'the HDFS cluster has no live DataNode');
    const detail = `no good replica holds byte ${this.#positionBytes} (${causes || 'the block is missing'}); run hdfs fsck on it`;
    return storeError('corrupt', detail, this.#blockMap.operation);
  }

  /** A Router fails this call if any of its clusters is down, which says nothing about the one that holds the file. */
  #lacksDataNodes(): Promise<boolean> {
    return this.#cluster.nameNode.call('getFsStats', {}, ON_CLUSTER, this.#signal).then(
      ({ bytes }) => bytes.toNumber() === 0,
      () => false,
    );
  }
}
