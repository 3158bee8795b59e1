import type { Access } from '../../../model/access.ts';
import type { Attributes, EntryKind, Signature } from '../../../model/entry.ts';
import { FerryError } from '../../../model/ferry-error.ts';
import { MIB } from '../../../model/units.ts';
import type { RangeReader, SourceFile } from '../../contract.ts';
import { BlockRange, type Block, type BlockMap } from './block-range.ts';
import type { DataNodes } from './data-nodes.ts';
import { decode, type FileBlocks, type FileStatus } from './messages.ts';
import type { NameNode } from './name-node.ts';
import { hdfsAccess, isMarkedWithAcl } from './permission.ts';

/** Blocks are located this far ahead: a huge file has too many for one reply, and their tokens would expire. */
export const LOCATE_BYTES = 1024 * MIB;

const KINDS: Readonly<Record<number, EntryKind>> = { 1: 'directory', 2: 'file', 3: 'symlink' };
const USE_WEBHDFS = 'use srcDomain=webhdfs://HOST:9870, as with retry --as NAME --set';

export function attributesOf(status: FileStatus): Attributes {
  const kind = KINDS[status.type] ?? 'special';
  return { kind, sizeBytes: kind === 'file' ? status.length.toNumber() : 0, mtimeUs: status.mtimeMs.toNumber() * 1000 };
}

export function accessOf({ permission, flags }: FileStatus): Access | undefined {
  if (permission === null) return undefined;
  return hdfsAccess(permission.bits, isMarkedWithAcl(flags, permission.bits));
}

export interface Cluster {
  readonly nameNode: NameNode;
  readonly dataNodes: DataNodes;
}

/** Returns the file's current status, or undefined if it is gone. */
export type StatusFetcher = (signal: AbortSignal) => Promise<FileStatus | undefined>;

/** One version of a file in HDFS, with the locations of its blocks. */
export class HdfsFile implements SourceFile, BlockMap {
  readonly path: Buffer;
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  readonly #cluster: Cluster;
  readonly #status: FileStatus;
  readonly #fetchStatus: StatusFetcher;
  #blocks: Block[];

  /** Throws for a file that would be read wrongly. An encrypted one would even pass its checksums, as ciphertext. */
  constructor(cluster: Cluster, path: Buffer, status: FileStatus, blocks: FileBlocks, fetchStatus: StatusFetcher) {
    this.path = path;
    const { sizeBytes, mtimeUs } = attributesOf(status);
    this.sizeBytes = sizeBytes;
    this.mtimeUs = mtimeUs;
    this.#cluster = cluster;
    this.#status = status;
    this.#fetchStatus = fetchStatus;
    this.#blocks = this.#readableBlocksOf(blocks);
  }

  get access(): Access | undefined {
    return accessOf(this.#status);
  }

  get signature(): Signature {
    return { sizeBytes: this.sizeBytes, mtimeUs: this.mtimeUs, version: this.#status.id.toNumber() };
  }

  get version(): string {
    return `${this.#status.id.toNumber()}:${this.sizeBytes}:${this.mtimeUs}`;
  }

  range(offsetBytes: number, lengthBytes: number, signal: AbortSignal): RangeReader {
    return new BlockRange(this, this.#cluster.dataNodes, offsetBytes, lengthBytes, signal);
  }

  async blockAt(offsetBytes: number, skipsCache: boolean, signal: AbortSignal): Promise<Block> {
    const holdsOffset = (block: Block): boolean =>
      block.offsetBytes <= offsetBytes && offsetBytes < block.offsetBytes + block.lengthBytes;
    const cached = skipsCache ? undefined : this.#blocks.find(holdsOffset);
    if (cached !== undefined) return cached;

    const located = await this.#cluster.nameNode.blocks(this.path, offsetBytes, LOCATE_BYTES, signal);
    // Blocks are located by path, which another file may have taken since.
    this.#requireSameVersion(await this.#cluster.nameNode.status(this.path, signal));
    this.#blocks = this.#readableBlocksOf(located);
    const block = this.#blocks.find(holdsOffset);
    if (block === undefined) throw this.#changedError();
    return block;
  }

  async requireUnchanged(signal: AbortSignal): Promise<void> {
    this.#requireSameVersion(await this.#fetchStatus(signal));
  }

  async close(): Promise<void> {}

  #requireSameVersion(current: FileStatus | undefined): void {
    const isSame = (field: 'id' | 'length' | 'mtimeMs'): boolean =>
      current?.[field].toNumber() === this.#status[field].toNumber();
    if (!isSame('id') || !isSame('length') || !isSame('mtimeMs')) throw this.#changedError();
  }

  #readableBlocksOf(located: FileBlocks): Block[] {
    const coding = located.erasureCoding ?? this.#status.erasureCoding;
    if (coding !== null)
      throw this.#unsupportedError(`it is erasure-coded, which ferry cannot read over hdfs://; ${USE_WEBHDFS}`);
    if ((located.encryption ?? this.#status.encryption) !== null) {
      throw this.#unsupportedError(`it is encrypted, which ferry cannot read over hdfs://; ${USE_WEBHDFS}`);
    }
    if (located.isOpen) {
      throw this.#unsupportedError(
        'it is still being written; retry once its writer has closed it, or after hdfs debug recoverLease',
      );
    }
    if (located.length.toNumber() !== this.sizeBytes) throw this.#changedError();
    return located.blocks.map((block) => ({
      located: block,
      offsetBytes: block.offset.toNumber(),
      lengthBytes: decode('BlockLength', block.block).bytes.toNumber(),
    }));
  }

  #unsupportedError(detail: string): FerryError {
    return new FerryError('unsupported', detail, { operation: 'read', path: this.path });
  }

  #changedError(): FerryError {
    return new FerryError('changed', 'it changed while it was being copied', {
      operation: 'read',
      path: this.path,
      retryable: true,
    });
  }
}
