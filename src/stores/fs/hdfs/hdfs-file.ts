import type { Access } from '../../../model/access.ts';
import type { Attributes, EntryKind, Signature } from '../../../model/entry.ts';
import { FerryError } from '../../../model/ferry-error.ts';
import { MIB } from '../../../model/units.ts';
import type { RangeReader, SourceFile } from '../../contract.ts';
import { BlockRange, type Block, type BlockMap } from './block-range.ts';
import type { DataNodes } from './data-nodes.ts';
import { decode, type FileBlocks, type FileStatus } from './messages.ts';
import type { NameNode } from './name-node.ts';
import { hdfsAccess } from './permission.ts';

/** Blocks are located this far ahead: a huge file has too many for one reply, and their tokens would expire. */
export const LOCATE_BYTES = 1024 * MIB;

const KINDS: Readonly<Record<number, EntryKind>> = { 1: 'directory', 2: 'file', 3: 'symlink' };
/** Hadoop 3 says in a status's flags that it has an ACL, and Hadoop 2 in a bit above the mode. */
const HAS_ACL_FLAG = 1;
const HAS_ACL_BIT = 1 << 12;
const COPY_OUT = 'use srcDomain=webhdfs://HOST:9870, as with retry --as NAME --set';

export function attributesOf(status: FileStatus): Attributes {
  const kind = KINDS[status.type] ?? 'special';
  return { kind, sizeBytes: kind === 'file' ? status.length.toNumber() : 0, mtimeUs: status.mtimeMs.toNumber() * 1000 };
}

export function accessOf({ permission, flags }: FileStatus): Access | undefined {
  if (permission === null) return undefined;
  return hdfsAccess(permission.bits, (flags & HAS_ACL_FLAG) !== 0 || (permission.bits & HAS_ACL_BIT) !== 0);
}

export interface Cluster {
  readonly nameNode: NameNode;
  readonly dataNodes: DataNodes;
}

export class HdfsFile implements SourceFile, BlockMap {
  readonly path: Buffer;
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  readonly #cluster: Cluster;
  readonly #status: FileStatus;
  readonly #lookUp: (signal: AbortSignal) => Promise<FileStatus | undefined>;
  #blocks: Block[];

  /** Throws for a file that would be read wrongly. An encrypted one would even pass its checksums, as ciphertext. */
  constructor(
    cluster: Cluster,
    path: Buffer,
    status: FileStatus,
    blocks: FileBlocks,
    lookUp: (signal: AbortSignal) => Promise<FileStatus | undefined>,
  ) {
    this.path = path;
    ({ sizeBytes: this.sizeBytes, mtimeUs: this.mtimeUs } = attributesOf(status));
    this.#cluster = cluster;
    this.#status = status;
    this.#lookUp = lookUp;
    this.#blocks = this.#accept(blocks);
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

  async blockAt(offsetBytes: number, afresh: boolean, signal: AbortSignal): Promise<Block> {
    const holds = (block: Block): boolean =>
      block.offsetBytes <= offsetBytes && offsetBytes < block.offsetBytes + block.lengthBytes;
    const known = afresh ? undefined : this.#blocks.find(holds);
    if (known !== undefined) return known;

    const located = await this.#cluster.nameNode.blocks(this.path, offsetBytes, LOCATE_BYTES, signal);
    // Blocks are located by path, which another file may have taken since.
    this.#requireSame(await this.#cluster.nameNode.status(this.path, signal));
    this.#blocks = this.#accept(located);
    const block = this.#blocks.find(holds);
    if (block === undefined) throw this.#changed();
    return block;
  }

  async requireUnchanged(signal: AbortSignal): Promise<void> {
    this.#requireSame(await this.#lookUp(signal));
  }

  async close(): Promise<void> {}

  #requireSame(now: FileStatus | undefined): void {
    const isSame = (field: 'id' | 'length' | 'mtimeMs'): boolean =>
      now?.[field].toNumber() === this.#status[field].toNumber();
    if (!isSame('id') || !isSame('length') || !isSame('mtimeMs')) throw this.#changed();
  }

  #accept(located: FileBlocks): Block[] {
    const coding = located.erasureCoding ?? this.#status.erasureCoding;
    if (coding !== null)
      throw this.#unsupported(`it is erasure-coded, which ferry cannot read over hdfs://; ${COPY_OUT}`);
    if ((located.encryption ?? this.#status.encryption) !== null) {
      throw this.#unsupported(`it is encrypted, which ferry cannot read over hdfs://; ${COPY_OUT}`);
    }
    if (located.isOpen) {
      throw this.#unsupported(
        'it is still being written; retry once its writer has closed it, or after hdfs debug recoverLease',
      );
    }
    if (located.length.toNumber() !== this.sizeBytes) throw this.#changed();
    return located.blocks.map((block) => ({
      located: block,
      offsetBytes: block.offset.toNumber(),
      lengthBytes: decode('BlockLength', block.block).bytes.toNumber(),
    }));
  }

  #unsupported(detail: string): FerryError {
    return new FerryError('unsupported', detail, { operation: 'read', path: this.path });
  }

  #changed(): FerryError {
    return new FerryError('changed', 'it changed while it was being copied', {
      operation: 'read',
      path: this.path,
      retryable: true,
    });
  }
}
