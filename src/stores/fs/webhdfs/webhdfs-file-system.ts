import type { Readable } from 'node:stream';
import type { Metadata, TargetMetadata } from '../../../model/metadata.ts';
import { hasKind } from '../../../model/ferry-error.ts';
import type { ServerLocation } from '../../../model/location.ts';
import { pathFrom } from '../../../model/relative-path.ts';
import { sharedAbortController } from '../../../util/concurrency.ts';
import type { RangeReader, SourceFile } from '../../contract/source.ts';
import { trustedCertificates } from '../../net/credentials.ts';
import { isUnresolvedHost, storeError, type Operation } from '../../net/errors.ts';
import { HttpRange } from '../../net/http-range.ts';
import type { Reply } from '../../net/http-reply.ts';
import { requireValidHdfsName, textPathOf } from '../../net/names.ts';
import type {
  CreateOptions,
  DirectoryPage,
  FileStatus,
  FileSystem,
  FileSystemCapabilities,
  ModeChooser,
  ReadOptions,
  StatOptions,
  WriteOptions,
  Writer,
} from '../file-system.ts';
import { HdfsMetadata } from '../hdfs/metadata.ts';
import { MODE_BITS, STILL_BEING_WRITTEN } from '../hdfs/status.ts';
import type { FileOperation } from '../operation.ts';
import {
  changeDirectoryModeByPath,
  checkByPath,
  openByPath,
  type ByteRange,
  type FileRequests,
} from '../server/by-path.ts';
import { SequentialWriter, type StreamRequests } from '../server/sequential-writer.ts';
import { metadataRequestsTo } from './metadata-requests.ts';
import { NameNodes } from './name-nodes.ts';
import { PackageClient } from './package-client.ts';
import type { Query } from './web-login.ts';
import { fetchPage, fetchStatus, statusOf } from './webhdfs-status.ts';
import { upload } from './webhdfs-upload.ts';

export class WebHdfsFileSystem implements FileSystem {
  readonly capabilities: FileSystemCapabilities = {
    timePrecisionUs: 1000,
    concurrency: 8,
    partConcurrency: 2,
    isSequential: true,
    mayGarbleNames: true,
  };
  readonly requireValidName = requireValidHdfsName;
  readonly #nameNodes: NameNodes;
  readonly #packageClient: PackageClient;
  readonly #metadata: HdfsMetadata;
  readonly #tlsOptions: object;
  readonly #closing = sharedAbortController();

  constructor(location: ServerLocation, side: string, options?: ReadOptions) {
    this.#nameNodes = new NameNodes(location, side);
    this.#metadata = new HdfsMetadata(metadataRequestsTo(this.#nameNodes), options);
    this.#tlsOptions = trustedCertificates(location.connectionOptions);
    this.#packageClient = new PackageClient(this.#nameNodes, this.#tlsOptions);
  }

  check(operation: FileOperation, signal: AbortSignal): Promise<void> {
    return checkByPath(this, operation, signal);
  }

  stat(operation: Operation, signal: AbortSignal, options?: StatOptions): Promise<FileStatus | undefined> {
    return this.#metadata.stat(operation, signal, options?.isExact);
  }

  /** The cursor is the last name of a page. */
  async *list(operation: Operation, cursor: string | undefined, signal: AbortSignal): AsyncGenerator<DirectoryPage> {
    let after = cursor;
    let hasMore = true;
    while (hasMore) {
      const { statuses, remainingCount } = await fetchPage(this.#nameNodes, operation, after, signal);
      const lastName = statuses.at(-1)?.pathSuffix;
      // A file is listed as one entry with no name.
      if (lastName === '') throw storeError('conflict', 'it is not a directory', operation);
      hasMore = remainingCount > 0;
      if (hasMore && (lastName ?? after) === after) throw storeError('io', 'the listing makes no progress', operation);
      after = lastName ?? after;
      const entries = statuses.map((status) => ({ name: pathFrom(status.pathSuffix), ...statusOf(status) }));
      yield { entries: await this.#metadata.forListing(operation.path, entries, signal), cursor: after };
    }
  }

  async open(operation: FileOperation, signal: AbortSignal): Promise<SourceFile> {
    const requests: FileRequests = {
      stat: (statSignal, options) => this.stat(operation, statSignal, options),
      read: (range, readSignal) => this.#read(operation, range, readSignal),
    };
    const file = await openByPath(operation, requests, signal);
    if (await this.#isBeingWritten(operation, file.sizeBytes, signal))
      throw storeError('open', STILL_BEING_WRITTEN, operation);
    return file;
  }

  async openWriter(operation: Operation, { resumeFrom, isPrivate }: WriteOptions): Promise<Writer> {
    const { signal } = this.#closing;
    const create = { op: 'CREATE', createflag: 'CREATE,OVERWRITE,SYNC_BLOCK', ...(isPrivate && { permission: '600' }) };
    const requests: StreamRequests = {
      send: (offsetBytes, content) =>
        offsetBytes === 0
          ? this.#upload({ method: 'PUT', query: create, expectedStatus: 201 }, content, operation)
          : this.#upload({ method: 'POST', query: { op: 'APPEND' }, expectedStatus: 200 }, content, operation),
      canAppend: async () => {
        const status = await fetchStatus(this.#nameNodes, operation, signal);
        // Nothing can be appended to an erasure-coded file.
        return status !== undefined && status.ecBit !== true;
      },
      finish: async (mtimeUs, metadata) => {
        await this.#setTime(operation, mtimeUs, signal);
        const status = await this.stat(operation, signal);
        return status && metadata ? this.#metadata.setOnNewFile(operation, status, metadata, signal) : status;
      },
      read: (range, readSignal) => this.#read({ ...operation, verb: 'read back' }, range, readSignal),
    };
    // HDFS only appends. What it holds past the checkpoint came from the same version, so those bytes are skipped.
    return new SequentialWriter(requests, resumeFrom?.storedBytes);
  }

  async makeDirectory(operation: Operation, { isPrivate }: CreateOptions, signal: AbortSignal): Promise<void> {
    await this.#nameNodes.call('PUT', { op: 'MKDIRS', ...(isPrivate && { permission: '700' }) }, operation, signal);
  }

  async setDirectoryMetadata(
    operation: Operation,
    mtimeUs: number,
    metadata: TargetMetadata | undefined,
    signal: AbortSignal,
  ): Promise<Metadata | undefined> {
    await this.#setTime(operation, mtimeUs, signal);
    return metadata && (await this.#metadata.set(operation, undefined, metadata, signal)).metadata;
  }

  setFileMetadata(
    operation: Operation,
    identity: string | undefined,
    target: TargetMetadata,
    signal: AbortSignal,
  ): Promise<FileStatus> {
    return this.#metadata.set(operation, identity, target, signal);
  }

  setFileMode(operation: Operation, mode: number, signal: AbortSignal): Promise<void> {
    return this.#packageClient.call(operation, signal, (client, path, done) =>
      client.chmod(path, (mode & MODE_BITS).toString(8), done),
    );
  }

  changeDirectoryMode(operation: FileOperation, choose: ModeChooser, signal: AbortSignal): Promise<void> {
    return changeDirectoryModeByPath(this, operation, choose, signal);
  }

  async rename(operation: Operation, to: Operation, signal: AbortSignal): Promise<void> {
    const query = { op: 'RENAME', destination: textPathOf(to), renameoptions: 'OVERWRITE' };
    const reply = await this.#nameNodes.call<{ boolean?: boolean }>('PUT', query, operation, signal);
    if (reply.boolean === false) throw storeError('io', 'the NameNode refuses', operation);
  }

  remove(operation: Operation, signal: AbortSignal): Promise<void> {
    return this.#packageClient.call(operation, signal, (client, path, done) => client.unlink(path, false, done));
  }

  async removeDirectory(operation: Operation, signal: AbortSignal): Promise<void> {
    await this.#nameNodes.call('DELETE', { op: 'DELETE', recursive: 'false' }, operation, signal);
  }

  close(): void {
    this.#closing.abort();
    this.#nameNodes.http.close();
  }

  async #setTime(operation: Operation, mtimeUs: number, signal: AbortSignal): Promise<void> {
    const modificationtime = String(Math.max(0, Math.floor(mtimeUs / 1000)));
    await this.#nameNodes.call('PUT', { op: 'SETTIMES', modificationtime }, operation, signal);
  }

  /** The status of a file that is being written has a stale length, and does not say so. */
  async #isBeingWritten(operation: Operation, sizeBytes: number, signal: AbortSignal): Promise<boolean> {
    type Blocks = { LocatedBlocks?: { isUnderConstruction: boolean } };
    try {
      const query = { op: 'GET_BLOCK_LOCATIONS', offset: '0', length: '1' };
      const { LocatedBlocks } = await this.#nameNodes.call<Blocks>('GET', query, operation, signal);
      return Boolean(LocatedBlocks?.isUnderConstruction);
    } catch (error) {
      if (!hasKind(error, 'unsupported')) throw error;
    }
    // A gateway may lack that request. A file is then being written if it has bytes past its length.
    const reply = await this.#download({ offset: String(Math.max(0, sizeBytes - 1)) }, operation, signal);
    try {
      if (sizeBytes > 0) await reply.next(1);
      return (await reply.next()) !== undefined;
    } finally {
      reply.close();
    }
  }

  #read(operation: Operation, { offsetBytes, lengthBytes }: ByteRange, signal: AbortSignal): RangeReader {
    const range = { offset: String(offsetBytes), length: String(lengthBytes) };
    return new HttpRange(
      offsetBytes,
      async () => ({ reply: await this.#download(range, operation, signal), positionBytes: offsetBytes }),
      operation,
      signal,
    );
  }

  #download(range: Query, operation: Operation, signal: AbortSignal): Promise<Reply> {
    return this.#nameNodes.withFailover(operation, signal, async (origin) => {
      const dataNode = await this.#nameNodes.dataNodeFor(origin, 'GET', { op: 'OPEN', ...range }, operation, signal);
      // A gateway sends the content itself.
      if (!(dataNode instanceof URL)) return dataNode;
      try {
        return await this.#nameNodes.send(dataNode.origin, 'GET', dataNode.search, operation, signal);
      } catch (error) {
        throw explainUnknownHost(error, dataNode, operation);
      }
    });
  }

  async #upload(
    { method, query, expectedStatus }: { method: string; query: Query; expectedStatus: number },
    content: Readable,
    operation: Operation,
  ): Promise<void> {
    const { signal } = this.#closing;
    const dataNode = await this.#nameNodes.withFailover(operation, signal, (origin) =>
      this.#nameNodes.dataNodeFor(origin, method, query, operation, signal),
    );
    if (!(dataNode instanceof URL))
      throw storeError('unavailable', 'the NameNode names no DataNode to write to', operation);
    const url = { dataNode, path: await this.#nameNodes.pathForGetOrDataNode(operation, signal) };
    const reply = await upload(url, method, content, this.#tlsOptions, operation).catch((error: unknown) => {
      throw explainUnknownHost(error, dataNode, operation);
    });
    if (reply.status !== expectedStatus) throw this.#nameNodes.errorFromReply(reply.status, reply.text, operation);
  }
}

/** If the DataNode's name does not resolve, returns an error that names the remedy. Any other is returned as it is. */
function explainUnknownHost(error: unknown, { host }: URL, operation: Operation): unknown {
  if (!isUnresolvedHost(error)) return error;
  const remedy = 'if its name does not resolve here, give its address in srcHostMap or destHostMap';
  return storeError('unavailable', `DataNode ${host} is unknown; ${remedy}`, operation);
}
