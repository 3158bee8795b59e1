import type { Metadata } from '../../../../model/metadata.ts';
import type { Signature } from '../../../../model/entry.ts';
import { MIB } from '../../../../model/units.ts';
import type { RangeReader, SourceFile } from '../../../contract/source.ts';
import { changedError, storeError, type Operation } from '../../../net/errors.ts';
import { erasureCodeOf, type Cluster } from '../cluster.ts';
import { replicasOf } from '../data-node/replica.ts';
import type { ErasureCode } from '../erasure-code.ts';
import type { FileCipher } from '../kms.ts';
import type { FileBlocks, FileStatus, LocatedBlock } from '../messages.ts';
import { statusOf, STILL_BEING_WRITTEN } from '../status.ts';
import { BlockRange, type BlockMap, type BlockReplicas } from './block-range.ts';
import { StripedRange } from './striped-range.ts';

/** Blocks are located this far ahead: a huge file has too many for one reply, and their tokens would expire. */
export const LOCATE_BYTES = 1024 * MIB;

export interface LocatedFile {
  readonly status: FileStatus;
  /** The file's first blocks, with their access tokens. */
  readonly blocks: FileBlocks;
  /** Returns the file's current status, or undefined if it is gone. */
  fetchStatus(signal: AbortSignal): Promise<FileStatus | undefined>;
}

/** One version of a file in HDFS, with the locations of its blocks. */
export class HdfsFile implements SourceFile, BlockMap {
  readonly operation: Operation;
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  metadata: Metadata | undefined;
  readonly signature: Signature;
  readonly version: string;
  readonly #cluster: Cluster;
  readonly #located: LocatedFile;
  readonly #code: ErasureCode | undefined;
  #cipher: FileCipher | undefined;
  #blocks: readonly LocatedBlock[];

  private constructor(cluster: Cluster, operation: Operation, located: LocatedFile) {
    const { status, blocks } = located;
    const { sizeBytes, mtimeUs, metadata, versionNumber } = statusOf(status);
    this.operation = operation;
    this.sizeBytes = sizeBytes;
    this.mtimeUs = mtimeUs;
    this.metadata = metadata;
    this.signature = { sizeBytes, mtimeUs, version: versionNumber };
    this.version = `${status.id.toNumber()}:${sizeBytes}:${mtimeUs}`;
    this.#cluster = cluster;
    this.#located = located;
    this.#code = erasureCodeOf(blocks.erasureCoding ?? status.erasureCoding, operation);
    this.#blocks = this.#closedBlocksOf(blocks);
  }

  static async open(
    cluster: Cluster,
    operation: Operation,
    located: LocatedFile,
    signal: AbortSignal,
  ): Promise<HdfsFile> {
    const file = new HdfsFile(cluster, operation, located);
    // The checksums of an encrypted file are those of its ciphertext, so nothing would notice if it were read as it is.
    const encryption = located.blocks.encryption ?? located.status.encryption;
    if (encryption !== null && file.sizeBytes > 0)
      file.#cipher = await cluster.kms.cipherFor(encryption, operation, signal);
    return file;
  }

  range(offsetBytes: number, lengthBytes: number, signal: AbortSignal): RangeReader {
    const [cluster, code] = [this.#cluster, this.#code];
    const stored =
      code === undefined
        ? new BlockRange(this, cluster, offsetBytes, lengthBytes, signal)
        : new StripedRange(
            { operation: this.operation, cluster, code, locate: this.#locate.bind(this) },
            offsetBytes,
            lengthBytes,
            signal,
          );
    const cipher = this.#cipher?.(offsetBytes);
    if (cipher === undefined) return stored;
    return {
      async read(into) {
        await stored.read(into);
        cipher.update(into).copy(into);
      },
      close: () => stored.close(),
    };
  }

  async blockAt(offsetBytes: number, refresh: boolean, signal: AbortSignal): Promise<BlockReplicas> {
    const located = await this.#locate(offsetBytes, refresh, signal);
    const lengthBytes = located.block.bytes.toNumber();
    return { replicas: replicasOf(located), offsetBytes: located.offset.toNumber(), lengthBytes };
  }

  async requireUnchanged(signal: AbortSignal): Promise<void> {
    this.#requireSameVersion(await this.#located.fetchStatus(signal));
  }

  async close(): Promise<void> {}

  async #locate(offsetBytes: number, refresh: boolean, signal: AbortSignal): Promise<LocatedBlock> {
    const { nameNode } = this.#cluster;
    const holdsOffset = ({ offset, block }: LocatedBlock): boolean =>
      offset.toNumber() <= offsetBytes && offsetBytes < offset.toNumber() + block.bytes.toNumber();
    const cached = refresh ? undefined : this.#blocks.find(holdsOffset);
    if (cached !== undefined) return cached;

    const located = await nameNode.blocks(this.operation, offsetBytes, LOCATE_BYTES, signal);
    // Blocks are located by path, which another file may have taken since.
    this.#requireSameVersion(await nameNode.status(this.operation, signal));
    this.#blocks = this.#closedBlocksOf(located);
    const block = this.#blocks.find(holdsOffset);
    if (block === undefined) throw changedError(this.operation);
    return block;
  }

  #requireSameVersion(current: FileStatus | undefined): void {
    const isSame = (field: 'id' | 'length' | 'mtimeMs'): boolean =>
      current?.[field].equals(this.#located.status[field]) === true;
    if (!isSame('id') || !isSame('length') || !isSame('mtimeMs')) throw changedError(this.operation);
  }

  #closedBlocksOf({ isOpen, length, blocks }: FileBlocks): readonly LocatedBlock[] {
    if (isOpen) throw storeError('open', STILL_BEING_WRITTEN, this.operation);
    if (length.toNumber() !== this.sizeBytes) throw changedError(this.operation);
    return blocks;
  }
}
