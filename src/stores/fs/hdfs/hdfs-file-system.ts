import { FerryError } from '../../../model/ferry-error.ts';
import type { HdfsLocation } from '../../../model/location.ts';
import { pathFrom, Prefix, ROOT } from '../../../model/relative-path.ts';
import { MIB } from '../../../model/units.ts';
import { sharedAbortController } from '../../../util/concurrency.ts';
import type { ProbeResult, SourceFile } from '../../contract.ts';
import { storeError } from '../../net/errors.ts';
import type { DirectoryPage, FileStatus, FileSystemCapabilities, ReadableFileSystem } from '../file-system.ts';
import { FolderOperations, notPlainFileError, type FileOperation } from '../operation.ts';
import { DataNodes } from './data-nodes.ts';
import { accessOf, attributesOf, HdfsFile, LOCATE_BYTES, type Cluster, type StatusFetcher } from './hdfs-file.ts';
import { NameNode } from './name-node.ts';
import { ReadAhead } from './read-ahead.ts';

/** A larger file is looked up by itself, since two more calls to the NameNode cost nothing beside the read. */
const MAX_READ_AHEAD_BYTES = MIB;

/** Reads an HDFS cluster over its own RPC and block protocols. Writing takes WebHDFS. */
export class HdfsFileSystem implements ReadableFileSystem {
  readonly capabilities: FileSystemCapabilities = { timePrecisionUs: 1000, concurrency: 16, partConcurrency: 2 };
  readonly #prefix: Prefix;
  readonly #cluster: Cluster;
  readonly #readAhead: ReadAhead;
  readonly #closing = sharedAbortController();

  constructor(location: HdfsLocation) {
    this.#prefix = new Prefix(location.prefix);
    this.#cluster = { nameNode: new NameNode(location), dataNodes: new DataNodes() };
    this.#readAhead = new ReadAhead(this.#cluster.nameNode, this.#prefix, location.user, this.#closing.signal);
  }

  async check(operation: FileOperation, signal: AbortSignal): Promise<void> {
    if ((await this.stat(operation, signal))?.kind !== 'directory') {
      throw new FerryError('unavailable', 'it is no longer a directory in HDFS', {
        operation: 'reach the source',
        path: this.#prefix.resolve(ROOT),
      });
    }
    if (!(await this.#cluster.nameNode.hasDataNodes(signal))) {
      throw new FerryError('unavailable', 'the HDFS cluster has no live DataNode');
    }
  }

  async stat({ relativePath }: FileOperation, signal: AbortSignal): Promise<FileStatus | undefined> {
    const status = await this.#cluster.nameNode.status(this.#prefix.resolve(relativePath), signal);
    return status && { ...attributesOf(status), access: accessOf(status) };
  }

  /** The cursor is the last name of a page, in hexadecimal. */
  async *list(
    operation: FileOperation,
    cursor: string | undefined,
    signal: AbortSignal,
  ): AsyncGenerator<DirectoryPage> {
    const path = this.#prefix.resolve(operation.relativePath);
    let after: Buffer = Buffer.from(cursor ?? '', 'hex');
    let hasMore = true;
    while (hasMore) {
      const listing = await this.#cluster.nameNode.listing(path, after, false, signal);
      const last = listing.entries.at(-1);
      // A file is listed as one entry with no name.
      if (last?.name.length === 0) throw storeError('conflict', 'it is not a directory', operation);
      hasMore = listing.remaining > 0;
      if (hasMore && (last === undefined || after.equals(last.name)))
        throw storeError('io', 'the listing makes no progress', operation);
      if (last === undefined) return;
      after = last.name;
      const entries = listing.entries.map((status) => ({
        name: pathFrom(status.name),
        ...attributesOf(status),
        versionNumber: status.id.toNumber(),
        fileId: status.id.toNumber() === 0 ? undefined : String(status.id),
      }));
      yield { entries, cursor: after.toString('hex') };
    }
  }

  async open(operation: FileOperation, signal: AbortSignal, listedBytes: number): Promise<SourceFile> {
    signal.throwIfAborted();
    const { nameNode } = this.#cluster;
    const path = this.#prefix.resolve(operation.relativePath);
    const fetchStatus: StatusFetcher = async (fetchSignal) => {
      const isSmall = listedBytes <= MAX_READ_AHEAD_BYTES;
      const cached = isSmall ? await this.#readAhead.find(operation.relativePath) : undefined;
      return cached ?? nameNode.status(path, fetchSignal);
    };

    const status = await fetchStatus(signal);
    if (status === undefined) throw storeError('not-found', 'no such file in HDFS', operation);
    if (attributesOf(status).kind !== 'file') throw notPlainFileError(operation);
    const blocks = status.blocks ?? (await nameNode.blocks(path, 0, LOCATE_BYTES, signal));
    return new HdfsFile(this.#cluster, path, status, blocks, fetchStatus);
  }

  close(): void {
    this.#closing.abort();
    this.#cluster.nameNode.close();
    this.#cluster.dataNodes.close();
  }
}

/** Lists the start of the job's folder. An error then also names the key that is probably wrong. */
export async function probeHdfs(location: HdfsLocation, signal: AbortSignal): Promise<ProbeResult> {
  const fileSystem = new HdfsFileSystem(location);
  try {
    await fileSystem.list(new FolderOperations(location.prefix).on('list', ROOT), undefined, signal).next();
    return { profile: {}, warnings: [] };
  } catch (error) {
    if (!(error instanceof FerryError)) throw error;
    throw new FerryError(error.kind, error.message + remedyFor(error), { cause: error });
  } finally {
    fileSystem.close();
  }
}

function remedyFor(error: FerryError): string {
  if (error.kind === 'denied') return '; srcAccessKey names the user to read as';
  if (error.kind !== 'unavailable') return '; check srcPrefix';
  // An error with a cause comes from a NameNode that has answered, and has said itself what is wrong.
  return error.cause === undefined ? "; srcDomain takes each NameNode's RPC port, as in fs.defaultFS" : '';
}
