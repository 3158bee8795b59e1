import { posix } from 'node:path';
import { Readable } from 'node:stream';
import { hasKind, isStoreWide, messageOf } from '../../../model/ferry-error.ts';
import type { ServerLocation } from '../../../model/location.ts';
import { MIB } from '../../../model/units.ts';
import { forEachConcurrently, sharedAbortController } from '../../../util/concurrency.ts';
import type { RangeReader, SourceFile } from '../../contract/source.ts';
import { storeError, type Operation } from '../../net/errors.ts';
import type {
  CreateOptions,
  DirectoryEntry,
  DirectoryPage,
  FileStatus,
  FileSystem,
  FileSystemCapabilities,
  StatOptions,
  WriteOptions,
  Writer,
} from '../file-system.ts';
import type { FileOperation } from '../operation.ts';
import { checkByPath, openByPath, type ByteRange, type FileRequests } from '../server/by-path.ts';
import { ConnectionPool } from '../server/connections.ts';
import { SequentialWriter, type StreamRequests } from '../server/sequential-writer.ts';
import { FtpConnection, type ServerQuirks } from './ftp-connection.ts';
import { SpooledListing } from './ftp-listing.ts';
import { FtpNames } from './ftp-names.ts';
import { ContinuedDownload, FtpRange, type StartDownload } from './ftp-range.ts';
import { isPlainArgument, lineFor, sizeOf, timeOf } from './ftp-status.ts';
import { formatFtpTime, parseShownDate, type ListingLine } from './listing-lines.ts';

const CONNECTIONS_PER_THREAD = 4;
const IDLE_MS = 1000;
const NO_TIME = 'the server has it, but gives no time for it';
const NO_ENTRY = 'the server does not let this user into that directory';
const DIRECTORY: FileStatus = { kind: 'directory', sizeBytes: 0, mtimeUs: 0 };

export class FtpFileSystem implements FileSystem {
  readonly capabilities: FileSystemCapabilities = {
    timePrecisionUs: 1e6,
    concurrency: CONNECTIONS_PER_THREAD,
    partConcurrency: CONNECTIONS_PER_THREAD,
    isSequential: true,
    lacksDirectoryTimes: true,
    mayGarbleNames: true,
  };
  readonly #connections: ConnectionPool<FtpConnection>;
  readonly #names: FtpNames;
  /** What one connection learns about the server, the later ones know from the start. */
  readonly #quirks: ServerQuirks = { refusedListings: new Set() };
  readonly #closing = sharedAbortController();

  constructor(location: ServerLocation, side: string) {
    const limits = { maxConnections: CONNECTIONS_PER_THREAD, maxLeasesPerConnection: 1, idleMs: IDLE_MS };
    this.#connections = new ConnectionPool(location, side, limits, () => FtpConnection.open(location, this.#quirks));
    this.#names = new FtpNames(location.connectionOptions.charset);
  }

  check(operation: FileOperation, signal: AbortSignal): Promise<void> {
    return checkByPath(this, operation, signal);
  }

  requireValidName(operation: Operation): void {
    this.#names.toServer(operation);
  }

  /** The reply 550 means "no such file" and much else, so only the parent directory can show that a path is absent. */
  async stat(operation: Operation, signal: AbortSignal, options?: StatOptions): Promise<FileStatus | undefined> {
    const status = await this.#use(operation, signal, async (ftp, path): Promise<FileStatus | 'absent' | 'unknown'> => {
      const size = operation.followsLink ? 'no-file' : await sizeOf(ftp, path, operation);
      const mtimeUs = size === 'no-file' ? undefined : await timeOf(ftp, path, operation);
      if (typeof size === 'number' && mtimeUs !== undefined) return { kind: 'file', sizeBytes: size, mtimeUs };
      if (await ftp.tryCommand(`CWD ${path}`, operation)) return DIRECTORY;
      const line = size === 'no-file' ? undefined : await lineFor(ftp, path, operation);
      if (line !== undefined)
        return statusOf(typeof size === 'number' ? { ...line, sizeBytes: size } : line, mtimeUs, operation);
      const mayBeFile =
        typeof size === 'number' ||
        mtimeUs !== undefined ||
        (size === 'unknown' && (this.#quirks.hidesSizes || !isPlainArgument(path)));
      if (mayBeFile || options?.isExact || operation.followsLink) return 'unknown';
      return (await ftp.tryCommand(`CWD ${posix.dirname(path)}`, operation)) ? 'absent' : 'unknown';
    });
    if (status === 'unknown') return this.#findInParent(operation, signal);
    return status === 'absent' ? undefined : status;
  }

  async *list(operation: Operation, _cursor: unknown, signal: AbortSignal): AsyncGenerator<DirectoryPage> {
    for await (const lines of this.#listLines(operation, signal)) {
      const entries: DirectoryEntry[] = [];
      await forEachConcurrently(lines, CONNECTIONS_PER_THREAD, async (line) => {
        entries.push(await this.#entryOf(line, operation, signal));
      });
      yield { entries };
    }
  }

  async open(operation: FileOperation, signal: AbortSignal, listedBytes: number): Promise<SourceFile> {
    const isSequential =
      listedBytes > MIB &&
      !(this.#quirks.canRestart ?? (await this.#use(operation, signal, (ftp) => ftp.canRestart(operation))));
    const download = new ContinuedDownload((range) => this.#read(operation, range, signal));
    const requests: FileRequests = {
      stat: (statSignal, options) => this.stat(operation, statSignal, options),
      read: (range, readSignal) => (isSequential ? download.read(range) : this.#read(operation, range, readSignal)),
      endDownload: async () => void download.close(),
    };
    return Object.assign(await openByPath(operation, requests, signal), { isSequential });
  }

  async openWriter(operation: Operation, { resumeFrom }: WriteOptions): Promise<Writer> {
    const { signal } = this.#closing;
    const requests: StreamRequests = {
      send: (offsetBytes, content) => this.#upload(operation, offsetBytes, content, signal),
      finish: async (mtimeUs) => {
        await this.#trySetTime(operation, mtimeUs, signal);
        return (await this.stat(operation, signal)) ?? this.stat(operation, signal, { isExact: true });
      },
      read: (range, readSignal) => this.#read({ ...operation, verb: 'read back' }, range, readSignal),
    };
    // Whatever lies past the checkpoint is overwritten.
    return new SequentialWriter(requests, resumeFrom?.writtenBytes);
  }

  /** ProFTPD refuses `REST` before `STOR` unless it has `AllowStoreRestart`, and other servers ignore it. */
  async testResume(operation: Operation, signal: AbortSignal): Promise<boolean> {
    try {
      for (const offsetBytes of [0, 1])
        await this.#upload(operation, offsetBytes, Readable.from([Buffer.of(0)]), signal);
      return (await this.stat(operation, signal))?.sizeBytes === 2;
    } catch (error) {
      if (isStoreWide(error)) throw error;
      return false;
    }
  }

  makeDirectory(operation: Operation, _options: CreateOptions, signal: AbortSignal): Promise<void> {
    return this.#use(operation, signal, (ftp, path) => ftp.command(`MKD ${path}`, operation));
  }

  /** It does nothing, since few servers can set a directory's time. */
  async setDirectoryMetadata(): Promise<undefined> {}

  rename(operation: Operation, to: Operation, signal: AbortSignal, onSend?: () => void): Promise<void> {
    return this.#use(operation, signal, async (ftp, path) => {
      const target = this.#serverPathOf(ftp, to);
      onSend?.();
      await ftp.command(`RNFR ${path}`, operation);
      try {
        await ftp.command(`RNTO ${target}`, operation);
      } catch (error) {
        if (ftp.isClosed) throw error;
        // Pure-FTPd replies 451 whatever is in the way, so no reply counts as transient here.
        throw storeError('denied', messageOf(error).replace(/^.*?: (?=the server)/, ''), operation);
      }
    });
  }

  async remove(operation: Operation, signal: AbortSignal): Promise<void> {
    await this.#use(operation, signal, (ftp, path) => ftp.tryCommand(`DELE ${path}`, operation));
  }

  removeDirectory(operation: Operation, signal: AbortSignal): Promise<void> {
    return this.#use(operation, signal, (ftp, path) => ftp.command(`RMD ${path}`, operation));
  }

  close(): void {
    this.#closing.abort();
    this.#connections.close();
  }

  #read(operation: Operation, { offsetBytes, sizeBytes }: ByteRange, signal: AbortSignal): RangeReader {
    const begin: StartDownload = (into) =>
      this.#connections.hold(async (lease) => {
        const command = `RETR ${this.#serverPathOf(lease.connection, operation)}`;
        const startBytes = offsetBytes > 0 && (await lease.connection.canRestart(operation)) ? offsetBytes : 0;
        const ended = lease.connection.download(command, startBytes, into, operation);
        return { lease, ended, unwantedBytes: offsetBytes - startBytes };
      }, signal);
    return new FtpRange(begin, sizeBytes - offsetBytes, operation, signal);
  }

  /** Only connecting is retried, because a stream cannot be sent twice. */
  async #upload(operation: Operation, offsetBytes: number, content: Readable, signal: AbortSignal): Promise<void> {
    const { connection: ftp, release } = await this.#connections.hold(async (lease) => lease, signal);
    try {
      const path = this.#serverPathOf(ftp, operation);
      // vsftpd accepts an offset past the end of a file, and fills the gap with zeros.
      const size = offsetBytes > 0 ? await sizeOf(ftp, path, operation) : 0;
      const sizeBytes = size === 'unknown' ? (await lineFor(ftp, path, operation))?.sizeBytes : size;
      if (typeof sizeBytes !== 'number' || sizeBytes < offsetBytes)
        throw storeError('io', 'its temporary is gone or cut short', operation);
      await ftp.upload(path, offsetBytes, content, operation);
    } finally {
      release();
    }
  }

  /** If the server cannot set the time, the write probe warns of that, and `notKept` counts it. */
  async #trySetTime(operation: Operation, mtimeUs: number, signal: AbortSignal): Promise<void> {
    await this.#use(operation, signal, (ftp, path) =>
      ftp.tryCommand(`${ftp.has('MFMT') ? 'MFMT' : 'MDTM'} ${formatFtpTime(mtimeUs)} ${path}`, operation),
    ).catch(ignoreFileError);
  }

  /** Asks for the time of a file whose line in the listing has none. */
  async #entryOf(line: ListingLine, listing: Operation, signal: AbortSignal): Promise<DirectoryEntry> {
    const { name, kind, sizeBytes = 0 } = line;
    const operation = { verb: listing.verb, path: posix.join(listing.path, name) };
    let mtimeUs = kind === 'file' ? line.mtimeUs : 0;
    mtimeUs ??= await this.#use(operation, signal, (ftp, path) => timeOf(ftp, path, operation)).catch(ignoreFileError);
    mtimeUs ??= parseShownDate(line.shownDate);
    return { name, kind, sizeBytes, mtimeUs: mtimeUs ?? Date.now() * 1000, lacksAttributes: mtimeUs === undefined };
  }

  /** Looks for the path in the listing of its parent. */
  async #findInParent(operation: Operation, signal: AbortSignal): Promise<FileStatus | undefined> {
    const parent = posix.dirname(operation.path);
    const name = posix.basename(operation.path);
    if (parent === operation.path) throw storeError('denied', NO_ENTRY, operation);
    try {
      for await (const lines of this.#listLines({ ...operation, path: parent }, signal)) {
        const line = lines.find((each) => each.name === name);
        if (line === undefined) continue;
        if (line.kind !== 'file' || operation.followsLink) return { ...DIRECTORY, kind: line.kind };
        this.#quirks.hidesSizes = true;
        const mtimeUs = await this.#use(operation, signal, (ftp, path) => timeOf(ftp, path, operation));
        return statusOf(line, mtimeUs, operation);
      }
    } catch (error) {
      if (!hasKind(error, 'not-found', 'conflict')) throw error;
    }
    return undefined;
  }

  async *#listLines(operation: Operation, signal: AbortSignal): AsyncGenerator<ListingLine[]> {
    const listing = await SpooledListing.create(operation);
    try {
      const download = () => this.#use(operation, signal, (ftp, path) => listing.download(ftp, path));
      // Another connection may make the directory between the refusal and the look at its parent.
      const reply = (await download()) ?? (await this.#requireDirectory(operation, signal).then(download));
      if (reply === undefined) throw storeError('denied', NO_ENTRY, operation);
      yield* listing.pages(reply, this.#names);
    } finally {
      await listing.close();
    }
  }

  /** For a path that the server has refused to enter. It throws unless the parent lists a directory there. */
  async #requireDirectory(operation: Operation, signal: AbortSignal): Promise<void> {
    const status = await this.#findInParent({ ...operation, followsLink: true }, signal);
    if (status === undefined) throw storeError('not-found', 'no such directory', operation);
    if (status.kind !== 'directory') throw storeError('conflict', 'it is not a directory', operation);
  }

  async #use<Result>(
    operation: Operation,
    signal: AbortSignal,
    work: (ftp: FtpConnection, path: string) => Promise<Result>,
  ): Promise<Result> {
    this.requireValidName(operation);
    return this.#connections.use((ftp) => work(ftp, this.#serverPathOf(ftp, operation)), signal);
  }

  /** Returns the absolute path, in the server's character set. */
  #serverPathOf({ home }: FtpConnection, operation: Operation): string {
    const path = this.#names.toServer(operation);
    if (path.startsWith('/')) return path;
    if (home === undefined)
      throw storeError(
        'unavailable',
        'the server does not say where the login starts; start the prefix with /',
        operation,
      );
    return posix.join(home, path);
  }
}

/** `mtimeUs` is the answer to `MDTM`. The date in a line of `LIST` is the last resort. */
function statusOf(line: ListingLine, mtimeUs: number | undefined, operation: Operation): FileStatus {
  const { kind, sizeBytes } = line;
  const timeUs = kind === 'file' ? (line.mtimeUs ?? mtimeUs ?? parseShownDate(line.shownDate)) : 0;
  if (sizeBytes === undefined) throw storeError('denied', 'the server does not give its size', operation);
  if (timeUs === undefined) throw storeError('denied', NO_TIME, operation);
  return { kind, sizeBytes, mtimeUs: timeUs };
}

/** Ignores an error that concerns only one file. That error shows again when the file is copied or verified. */
function ignoreFileError(error: unknown): undefined {
  if (hasKind(error, 'denied', 'invalid-name', 'unsupported')) return undefined;
  throw error;
}
