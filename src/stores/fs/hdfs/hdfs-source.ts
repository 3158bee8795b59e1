import type { Entry } from '../../../model/entry.ts';
import { FerryError } from '../../../model/ferry-error.ts';
import type { HdfsLocation } from '../../../model/location.ts';
import { childOf, pathFrom, Prefix, ROOT, type RelativePath } from '../../../model/relative-path.ts';
import { MIB } from '../../../model/units.ts';
import { sharedAbortController } from '../../../util/concurrency.ts';
import type { FileStat, ListingPage, ProbeResult, Source, SourceCapabilities, SourceFile } from '../../contract.ts';
import { DataNodes } from './data-nodes.ts';
import { accessOf, attributesOf, HdfsFile, LOCATE_BYTES, type Cluster } from './hdfs-file.ts';
import type { FileStatus } from './messages.ts';
import { NameNode } from './name-node.ts';
import { ReadAhead } from './read-ahead.ts';

/** Above this size, two more calls to the NameNode are nothing beside the read. */
const READ_AHEAD_BYTES = MIB;

/** A cluster as a source, over its own RPC and block protocols. */
export class HdfsSource implements Source {
  readonly capabilities: SourceCapabilities = { timePrecisionUs: 1000, concurrency: 16, partConcurrency: 2 };
  readonly #prefix: Prefix;
  readonly #cluster: Cluster;
  readonly #readAhead: ReadAhead;
  readonly #closing = sharedAbortController();

  constructor(location: HdfsLocation) {
    this.#prefix = new Prefix(location.prefix);
    this.#cluster = { nameNode: new NameNode(location), dataNodes: new DataNodes() };
    this.#readAhead = new ReadAhead(this.#cluster.nameNode, this.#prefix, location.user, this.#closing.signal);
  }

  async check(signal: AbortSignal): Promise<void> {
    if ((await this.stat(ROOT, signal))?.kind !== 'directory') {
      throw new FerryError('unavailable', 'it is no longer a directory in HDFS', {
        operation: 'reach the source',
        path: this.#prefix.resolve(ROOT),
      });
    }
    if (!(await this.#cluster.nameNode.hasDataNodes(signal))) {
      throw new FerryError('unavailable', 'the HDFS cluster has no live DataNode');
    }
  }

  async stat(path: RelativePath, signal: AbortSignal): Promise<FileStat | undefined> {
    const status = await this.#cluster.nameNode.status(this.#prefix.resolve(path), signal);
    return status && { ...attributesOf(status), access: accessOf(status) };
  }

  async *list(directory: RelativePath, cursor: string | undefined, signal: AbortSignal): AsyncGenerator<ListingPage> {
    const path = this.#prefix.resolve(directory);
    // The cursor is the last name in hexadecimal.
    for (let after: Buffer = Buffer.from(cursor ?? '', 'hex'), hasMore = true; hasMore;) {
      const { entries, remaining } = await this.#cluster.nameNode.listing(path, after, false, signal);
      const last = entries.at(-1);
      // A file is listed as one entry with no name.
      if (last?.name.length === 0)
        throw new FerryError('conflict', 'it is not a directory', { operation: 'list', path });
      hasMore = remaining > 0;
      if (hasMore && (last === undefined || after.equals(last.name))) {
        throw new FerryError('io', 'the listing makes no progress', { operation: 'list', path, retryable: true });
      }
      if (last === undefined) return;
      after = last.name;
      yield {
        entries: entries.map((status) => ({
          path: childOf(directory, pathFrom(status.name)),
          ...attributesOf(status),
          version: status.id.toNumber(),
        })),
        cursor: after.toString('hex'),
      };
    }
  }

  async open(listed: Entry, signal: AbortSignal): Promise<SourceFile> {
    signal.throwIfAborted();
    const { nameNode } = this.#cluster;
    const path = this.#prefix.resolve(listed.path);
    const lookUp = async (lookUpSignal: AbortSignal): Promise<FileStatus | undefined> =>
      (listed.sizeBytes <= READ_AHEAD_BYTES ? await this.#readAhead.find(listed.path) : undefined) ??
      nameNode.status(path, lookUpSignal);

    const status = await lookUp(signal);
    if (status === undefined) throw new FerryError('not-found', 'no such file in HDFS', { operation: 'read', path });
    if (attributesOf(status).kind !== 'file') {
      throw new FerryError('conflict', 'it is no longer a plain file', { operation: 'read', path });
    }
    const blocks = status.blocks ?? (await nameNode.blocks(path, 0, LOCATE_BYTES, signal));
    return new HdfsFile(this.#cluster, path, status, blocks, lookUp);
  }

  close(): void {
    this.#closing.abort();
    this.#cluster.nameNode.close();
    this.#cluster.dataNodes.close();
  }
}

export async function probeHdfs(location: HdfsLocation, signal: AbortSignal): Promise<ProbeResult> {
  const source = new HdfsSource(location);
  try {
    await source.list(ROOT, undefined, signal).next();
    return { profile: {}, warnings: [] };
  } catch (error) {
    if (!(error instanceof FerryError)) throw error;
    throw new FerryError(error.kind, error.message + remedyFor(error), { cause: error });
  } finally {
    source.close();
  }
}

function remedyFor(error: FerryError): string {
  if (error.kind === 'denied') return '; srcAccessKey names the user to read as';
  if (error.kind !== 'unavailable') return '; check srcPrefix';
  // A NameNode that answered has said what is wrong.
  return error.cause === undefined ? "; srcDomain takes each NameNode's RPC port, as in fs.defaultFS" : '';
}
