import { posix } from 'node:path';
import type { Metadata, TargetMetadata } from '../../../model/metadata.ts';
import { hasKind } from '../../../model/ferry-error.ts';
import type { HdfsLocation } from '../../../model/location.ts';
import { nameOf, pathFrom } from '../../../model/relative-path.ts';
import { NEVER_ABORTED, sharedAbortController } from '../../../util/concurrency.ts';
import type { SourceFile } from '../../contract/source.ts';
import { storeError, type Operation } from '../../net/errors.ts';
import { requireValidHdfsName } from '../../net/names.ts';
import type {
  CreateOptions,
  DirectoryEntry,
  DirectoryPage,
  FileStatus,
  FileSystem,
  FileSystemCapabilities,
  FileSystemGuarantees,
  ModeChooser,
  ReadOptions,
  StatOptions,
  WriteOptions,
  Writer,
} from '../file-system.ts';
import type { FileOperation } from '../operation.ts';
import { changeDirectoryModeByPath, checkByPath, readBackByPath } from '../server/by-path.ts';
import { Cluster } from './cluster.ts';
import type { FileStatus as StatusMessage } from './messages.ts';
import { HdfsMetadata } from './metadata.ts';
import { metadataRequestsTo } from './name-node/metadata-requests.ts';
import { pathOf } from './name-node/name-node.ts';
import { isBelowFile, wasCausedBy } from './name-node/remote-errors.ts';
import { FileLocator } from './read/file-locator.ts';
import { HdfsFile } from './read/hdfs-file.ts';
import { MODE_BITS, statusOf } from './status.ts';
import { FileOpener, newModes } from './write/file-opener.ts';

const FROM_FIRST_NAME = Buffer.alloc(0);
const UNCHANGED_TIME = -1;

/** An HDFS cluster, over its own RPC and block protocols. The NameNode makes each change durable before it replies. */
export class HdfsFileSystem implements FileSystem {
  readonly capabilities: FileSystemCapabilities = {
    timePrecisionUs: 1000,
    concurrency: 16,
    partConcurrency: 2,
    isSequential: true,
  };
  readonly guarantees: FileSystemGuarantees = { renameReplaces: true };
  readonly requireValidName = requireValidHdfsName;
  readonly #cluster: Cluster;
  readonly #locator: FileLocator;
  readonly #opener: FileOpener;
  readonly #metadata: HdfsMetadata;
  readonly #showsOpenFiles: boolean;
  readonly #closing = sharedAbortController();

  constructor(location: HdfsLocation, side: string, options: ReadOptions = {}) {
    this.#cluster = new Cluster(location, side);
    this.#locator = new FileLocator(this.#cluster, this.#closing.signal);
    this.#opener = new FileOpener(this.#cluster);
    this.#metadata = new HdfsMetadata(metadataRequestsTo(this.#cluster.nameNode), options);
    this.#showsOpenFiles = options.showsOpenFiles === true;
  }

  check(operation: FileOperation, signal: AbortSignal): Promise<void> {
    return checkByPath(this, operation, signal);
  }

  stat(operation: Operation, signal: AbortSignal, options?: StatOptions): Promise<FileStatus | undefined> {
    return this.#metadata.stat(operation, signal, options?.isExact);
  }

  /** The cursor is the last name of a page, in hexadecimal. */
  async *list(
    operation: FileOperation,
    cursor: string | undefined,
    signal: AbortSignal,
  ): AsyncGenerator<DirectoryPage> {
    let after: Buffer = Buffer.from(cursor ?? '', 'hex');
    let hasMore = true;
    while (hasMore) {
      const listing = await this.#cluster.nameNode.listing(operation, after, this.#showsOpenFiles, signal);
      const last = listing.entries.at(-1);
      if (last?.name.length === 0) throw storeError('conflict', 'it is not a directory', operation);
      hasMore = listing.remaining > 0;
      if (hasMore && (last === undefined || after.equals(last.name)))
        throw storeError('io', 'the listing makes no progress', operation);
      if (last === undefined) return;
      after = last.name;
      const entries = listing.entries.map((status) => entryOf(pathFrom(status.name), status));
      yield {
        entries: await this.#metadata.forListing(operation.path, entries, signal),
        cursor: after.toString('hex'),
      };
    }
  }

  async lookUp(operation: FileOperation, signal: AbortSignal): Promise<DirectoryEntry | undefined> {
    const entry = await this.#lookUp(operation, signal);
    return entry && (await this.#metadata.forListing(posix.dirname(operation.path), [entry], signal))[0];
  }

  async #lookUp(operation: FileOperation, signal: AbortSignal): Promise<DirectoryEntry | undefined> {
    const { nameNode } = this.#cluster;
    const status = await nameNode.status(operation, signal);
    const entry = status && entryOf(nameOf(operation.relativePath), status);
    if (entry?.kind !== 'file' || !this.#showsOpenFiles) return entry;
    try {
      // Unlike locating its blocks, listing a file does not change its access time.
      const [listed] = (await nameNode.listing(operation, FROM_FIRST_NAME, true, signal)).entries;
      return listed?.name.length === 0 ? entryOf(entry.name, listed) : entry;
    } catch (error) {
      if (hasKind(error, 'not-found') || isBelowFile(error)) return undefined;
      throw error;
    }
  }

  async open(operation: FileOperation, signal: AbortSignal, listedBytes: number): Promise<SourceFile> {
    signal.throwIfAborted();
    const file = await HdfsFile.open(
      this.#cluster,
      operation,
      await this.#locator.locate(operation, listedBytes, signal),
      signal,
    );
    file.metadata = await this.#metadata.complete(operation, file.metadata as Metadata, signal);
    return file;
  }

  async openWriter(operation: FileOperation, options: WriteOptions, signal: AbortSignal): Promise<Writer> {
    const { content, status, release } = await this.#opener.open(operation, options, signal);
    return {
      write: (data, offsetBytes) => content.write(data, offsetBytes),
      sync: () => content.sync(),
      finish: async (mtimeUs, metadata) => {
        await content.complete();
        await this.#setTime(operation, mtimeUs, NEVER_ABORTED);
        if (metadata === undefined) return this.stat(operation, NEVER_ABORTED);
        return this.#metadata.setOnNewFile(operation, statusOf(status), metadata, NEVER_ABORTED);
      },
      readBack: (sizeBytes, readSignal) => this.#readBack({ ...operation, verb: 'read back' }, sizeBytes, readSignal),
      // A file that is closed can be continued at once. Otherwise its lease must be recovered first.
      close: () =>
        content
          .complete()
          .catch(() => {})
          .finally(release),
    };
  }

  async makeDirectory(operation: Operation, { isPrivate }: CreateOptions, signal: AbortSignal): Promise<void> {
    requireValidHdfsName(operation);
    const request = { path: pathOf(operation), makesParents: false, ...newModes(this.#cluster, 0o777, isPrivate) };
    const { value: isMade } = await this.#cluster.nameNode.call('mkdirs', request, operation, signal);
    if (!isMade) throw storeError('io', 'the NameNode refuses', operation);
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

  async setFileMode(operation: Operation, mode: number, signal: AbortSignal): Promise<void> {
    const request = { path: pathOf(operation), permission: { bits: mode & MODE_BITS } };
    await this.#cluster.nameNode.call('setPermission', request, operation, signal);
  }

  changeDirectoryMode(operation: FileOperation, choose: ModeChooser, signal: AbortSignal): Promise<void> {
    return changeDirectoryModeByPath(this, operation, choose, signal);
  }

  rename(operation: Operation, to: Operation, signal: AbortSignal): Promise<void> {
    return this.#rename(operation, to, true, signal);
  }

  async renameIfAbsent(operation: Operation, to: Operation, signal: AbortSignal): Promise<boolean> {
    try {
      await this.#rename(operation, to, false, signal);
      return true;
    } catch (error) {
      // A directory that has the name gives a plain `IOException`.
      if (hasKind(error, 'conflict') && wasCausedBy(error, 'FileAlreadyExistsException', 'IOException')) return false;
      throw error;
    }
  }

  async remove(operation: Operation, signal: AbortSignal): Promise<void> {
    await this.#cluster.nameNode.call('delete', { path: pathOf(operation), isRecursive: false }, operation, signal);
  }

  removeDirectory(operation: Operation, signal: AbortSignal): Promise<void> {
    return this.remove(operation, signal);
  }

  close(): void {
    this.#closing.abort();
    this.#opener.close();
    this.#cluster.close();
  }

  async #rename(operation: Operation, to: Operation, replaces: boolean, signal: AbortSignal): Promise<void> {
    const request = { path: pathOf(operation), newPath: pathOf(to), replaces };
    await this.#cluster.nameNode.call('rename2', request, operation, signal);
  }

  async #setTime(operation: Operation, mtimeUs: number, signal: AbortSignal): Promise<void> {
    const request = {
      path: pathOf(operation),
      mtimeMs: Math.max(0, Math.floor(mtimeUs / 1000)),
      atimeMs: UNCHANGED_TIME,
    };
    await this.#cluster.nameNode.call('setTimes', request, operation, signal);
  }

  async *#readBack(operation: FileOperation, sizeBytes: number, signal: AbortSignal): AsyncGenerator<Buffer> {
    const file = await HdfsFile.open(this.#cluster, operation, await this.#locator.lookUp(operation, signal), signal);
    yield* readBackByPath(({ lengthBytes }) => file.range(0, lengthBytes, signal), sizeBytes, signal);
  }
}

function entryOf(name: string, status: StatusMessage): DirectoryEntry {
  const { kind, sizeBytes, mtimeUs, versionNumber, fileId, metadata } = statusOf(status);
  return {
    name,
    kind,
    sizeBytes,
    mtimeUs,
    versionNumber,
    fileId,
    metadata,
    isOpen: status.blocks?.isOpen || undefined,
  };
}
