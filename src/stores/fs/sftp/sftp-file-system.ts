import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { InputAttributes, SFTPWrapper, Stats } from 'ssh2';
import type { Metadata, TargetMetadata } from '../../../model/metadata.ts';
import { hasKind } from '../../../model/ferry-error.ts';
import type { ServerLocation } from '../../../model/location.ts';
import { pathFrom } from '../../../model/relative-path.ts';
import { forEachConcurrently } from '../../../util/concurrency.ts';
import type { SymbolicLink } from '../../contract/destination.ts';
import type { RangeReader, SourceFile } from '../../contract/source.ts';
import { changedError, ignoreUnlessTransient, storeError, TransientError, type Operation } from '../../net/errors.ts';
import { textPathOf } from '../../net/names.ts';
import { NO_LINKS } from '../../temporary-name.ts';
import type {
  CreateOptions,
  DirectoryPage,
  FileStatus,
  FileSystem,
  FileSystemCapabilities,
  ModeChooser,
  StatOptions,
  WriteOptions,
  Writer,
} from '../file-system.ts';
import type { FileOperation } from '../operation.ts';
import { changeDirectoryModeByPath, checkByPath, openByPath, type ByteRange } from '../server/by-path.ts';
import {
  attributesOfHandle,
  ifRefused,
  setAttributes,
  setModeAndOwner,
  statusOf,
  timesOf,
  type AttributeTarget,
} from './attributes.ts';
import { DownloadHandles } from './download-handles.ts';
import { LinkGuard } from './link-guard.ts';
import { closeHandle, type OpenHandle } from './open-handle.ts';
import { SessionPool, SESSIONS_PER_THREAD } from './session-pool.ts';
import { detectFullDisk, type Session } from './session.ts';
import { readDirectory, REPLACEMENT } from './sftp-listing.ts';
import { SftpRange } from './sftp-range.ts';
import { SftpWriter } from './sftp-writer.ts';

const TARGET_NOT_UTF8 = "the link's target is not UTF-8, which ferry cannot pass over SFTP";

/** ssh2 has this method, but its types do not declare it. */
type WithLsetstat = SFTPWrapper & { ext_openssh_lsetstat: SFTPWrapper['setstat'] };

export class SftpFileSystem implements FileSystem {
  readonly capabilities: FileSystemCapabilities;
  readonly #sessions: SessionPool;
  readonly #links: LinkGuard;
  readonly #maxExtraHandles: number;

  constructor(location: ServerLocation, side: string) {
    const hasFewHandles = location.connectionOptions.maxOpenFiles !== undefined;
    this.capabilities = {
      timePrecisionUs: 1e6,
      concurrency: 64,
      partConcurrency: 2,
      mayGarbleNames: true,
      hasFewHandles,
    };
    this.#sessions = new SessionPool(location, side);
    this.#links = new LinkGuard(location.prefix, this);
    this.#maxExtraHandles = hasFewHandles ? 0 : SESSIONS_PER_THREAD - 1;
  }

  check(operation: FileOperation, signal: AbortSignal): Promise<void> {
    return checkByPath(this, operation, signal);
  }

  requireValidName(operation: Operation): void {
    textPathOf(operation);
  }

  async stat(operation: Operation, signal: AbortSignal, options?: StatOptions): Promise<FileStatus | undefined> {
    const ask = (request: 'stat' | 'lstat'): Promise<Stats> =>
      this.#sessions.call<Stats>(operation, signal, (sftp, path, done) => sftp[request](path, done));
    try {
      // A server that does not know LSTAT has no links.
      const stats = await (operation.followsLink
        ? ask('stat')
        : ask('lstat').catch((error: unknown) =>
            hasKind(error, 'unsupported') ? ask('stat') : Promise.reject(error),
          ));
      const status = statusOf(stats);
      if (options?.isExact && status.lacksAttributes)
        throw storeError('unsupported', 'the server does not give its kind, size and time', operation);
      return status;
    } catch (error) {
      if (!hasKind(error, 'not-found')) throw error;
      // A name that was garbled in the listing is not found either, although its file has not vanished.
      if (options?.isExact && textPathOf(operation).includes(REPLACEMENT))
        throw storeError('invalid-name', 'the name is not UTF-8, and ferry cannot ask for it over SFTP', operation);
      return undefined;
    }
  }

  realPath(operation: FileOperation, signal: AbortSignal): Promise<string> {
    return this.#sessions
      .call<string>(operation, signal, (sftp, path, done) => sftp.realpath(path, done))
      .then(
        pathFrom,
        ifRefused(async () => ''),
      );
  }

  async *list(operation: FileOperation, _cursor: unknown, signal: AbortSignal): AsyncGenerator<DirectoryPage> {
    await this.#links.refuseLinkAtOrAbove(operation, signal);
    let directory: OpenHandle;
    try {
      directory = await this.#sessions.open(operation, signal, (sftp, path, done) => sftp.opendir(path, done));
    } catch (error) {
      const isOtherKind = hasKind(error, 'not-found') && (await this.stat(operation, signal, { isExact: true }));
      throw isOtherKind ? storeError('conflict', 'it is not a directory', operation) : error;
    }
    try {
      yield* readDirectory(directory, operation, signal);
    } finally {
      await closeHandle(directory, operation).catch(() => {});
    }
  }

  open(operation: FileOperation, signal: AbortSignal): Promise<SourceFile> {
    const stat = async (statSignal: AbortSignal, options?: StatOptions): Promise<FileStatus | undefined> => {
      const [status] = await Promise.all([
        this.stat(operation, statSignal, options),
        this.#links.refuseLinkAbove(operation, statSignal),
      ]);
      return status;
    };
    const handles = this.#handlesFor(operation, signal);
    const read = (range: ByteRange, readSignal: AbortSignal): RangeReader =>
      new SftpRange(() => handles.borrow(), range, operation, readSignal);
    return openByPath(operation, { stat, read, endDownload: () => handles.close() }, signal);
  }

  async readLink(operation: FileOperation, signal: AbortSignal): Promise<Buffer> {
    await this.#links.refuseLinkAbove(operation, signal);
    const target = await this.#sessions.call<string>(operation, signal, (sftp, path, done) =>
      sftp.readlink(path, done),
    );
    if (target.includes(REPLACEMENT)) throw storeError('invalid-name', TARGET_NOT_UTF8, operation);
    return Buffer.from(target);
  }

  async openWriter(
    operation: FileOperation,
    { resumeFrom, isPrivate }: WriteOptions,
    signal: AbortSignal,
  ): Promise<Writer> {
    await this.#links.refuseLinkAbove(operation, signal);
    const attributes = isPrivate ? { mode: 0o600 } : {};
    const open = (): Promise<OpenHandle> => this.#openToWrite(operation, resumeFrom ? 'r+' : 'wx', attributes, signal);
    const handle = await open().catch(async (error: unknown) => {
      if (resumeFrom || error instanceof TransientError || !hasKind(error, 'io')) throw error;
      // An OPEN whose reply was lost has created the file, which would be in the way of every later OPEN.
      await this.remove(operation, signal);
      return open();
    });
    return new SftpWriter(handle, operation, {
      maxExtraHandles: this.#maxExtraHandles,
      openAgain: () => this.#openToWrite(operation, 'r+', {}, signal),
      read: (range, readSignal) => this.#readBack({ ...operation, verb: 'read back' }, range, readSignal),
    });
  }

  makeDirectory(operation: Operation, { isPrivate }: CreateOptions, signal: AbortSignal): Promise<void> {
    const attributes = isPrivate ? { mode: 0o700 } : {};
    return this.#sessions.call(operation, signal, (sftp, path, done) => sftp.mkdir(path, attributes, done));
  }

  async makeLink(operation: FileOperation, link: SymbolicLink, signal: AbortSignal): Promise<void> {
    await this.#links.refuseLinkAbove(operation, signal);
    if (!isUtf8(link.target)) throw storeError('invalid-name', TARGET_NOT_UTF8, operation);
    // An earlier request, whose reply was lost, may have created the link.
    await this.remove(operation, signal);
    try {
      await this.#sessions.call(operation, signal, (sftp, path, done) =>
        sftp.symlink(link.target.toString(), path, done),
      );
    } catch (error) {
      throw hasKind(error, 'unsupported') ? storeError('unsupported', NO_LINKS, operation) : error;
    }
    await this.#trySetLinkAttributes(operation, timesOf(link.mtimeUs), signal);
    const target: AttributeTarget = {
      stat: () => this.#sessions.call<Stats>(operation, signal, (sftp, path, done) => sftp.lstat(path, done)),
      set: (attributes) => this.#trySetLinkAttributes(operation, attributes, signal),
    };
    if (link.metadata !== undefined) await setModeAndOwner(target, link.metadata);
  }

  async setDirectoryMetadata(
    operation: FileOperation,
    mtimeUs: number,
    metadata: TargetMetadata | undefined,
    signal: AbortSignal,
  ): Promise<Metadata | undefined> {
    await setAttributes(await this.#attributesAt(operation, signal), mtimeUs, metadata);
    return metadata && (await this.stat(operation, signal))?.metadata;
  }

  /**
   * The change goes through a handle, so that it cannot follow a link that takes the file's name meanwhile. A server that
   * lets nothing be read gives no handle, and gets the path.
   */
  async setFileMetadata(
    operation: FileOperation,
    _identity: unknown,
    metadata: TargetMetadata,
    signal: AbortSignal,
  ): Promise<FileStatus> {
    await this.#links.refuseLinkAbove(operation, signal);
    const file = await this.#sessions
      .open(operation, signal, (sftp, path, done) => sftp.open(path, 'r', {}, done))
      .catch((error: unknown) => {
        if (!hasKind(error, 'denied')) throw error;
      });
    if (file === undefined) {
      const target = await this.#attributesAt(operation, signal);
      await setModeAndOwner(target, metadata);
      return statusOf(await target.stat());
    }
    try {
      const target = attributesOfHandle(file, operation);
      const [opened, named] = await Promise.all([target.stat(), this.stat(operation, signal)]);
      if (!isDeepStrictEqual(statusOf(opened), named)) throw changedError(operation);
      await setModeAndOwner(target, metadata);
      return statusOf(await target.stat());
    } finally {
      await closeHandle(file, operation).catch(() => {});
    }
  }

  setFileMode(operation: Operation, mode: number, signal: AbortSignal): Promise<void> {
    return this.#setStat(operation, { mode }, signal);
  }

  changeDirectoryMode(operation: FileOperation, choose: ModeChooser, signal: AbortSignal): Promise<void> {
    return changeDirectoryModeByPath(this, operation, choose, signal);
  }

  syncDirectories(operations: readonly Operation[], signal: AbortSignal): Promise<void> {
    return forEachConcurrently(operations, this.capabilities.concurrency, (operation) =>
      this.#syncDirectory(operation, signal),
    );
  }

  async rename(operation: Operation, to: Operation, signal: AbortSignal, onSend?: () => void): Promise<void> {
    const target = textPathOf(to);
    return this.#sessions.call(operation, signal, (sftp, path, done, session) => {
      onSend?.();
      if (session.has('posix-rename')) sftp.ext_openssh_rename(path, target, done);
      else sftp.rename(path, target, done);
    });
  }

  async remove(operation: Operation, signal: AbortSignal): Promise<void> {
    try {
      await this.#sessions.call(operation, signal, (sftp, path, done) => sftp.unlink(path, done));
    } catch (error) {
      if (!hasKind(error, 'not-found')) throw error;
    }
  }

  removeDirectory(operation: Operation, signal: AbortSignal): Promise<void> {
    return this.#sessions.call(operation, signal, (sftp, path, done) => sftp.rmdir(path, done));
  }

  close(): void {
    this.#sessions.close();
  }

  #handlesFor(operation: Operation, signal: AbortSignal): DownloadHandles {
    const open = (): Promise<OpenHandle> =>
      this.#sessions.open(operation, signal, (sftp, path, done) => sftp.open(path, 'r', {}, done));
    return new DownloadHandles(open, operation, this.#maxExtraHandles > 0);
  }

  #readBack(operation: Operation, range: ByteRange, signal: AbortSignal): RangeReader {
    const handles = this.#handlesFor(operation, signal);
    const reader = new SftpRange(() => handles.borrow(), range, operation, signal);
    return { read: (into) => reader.read(into), close: () => void handles.close() };
  }

  /** If the server gives no reason for a failure, this finds out whether its disk is full. */
  #openToWrite(
    operation: Operation,
    mode: 'r+' | 'wx',
    attributes: InputAttributes,
    signal: AbortSignal,
  ): Promise<OpenHandle> {
    return this.#sessions.open(
      operation,
      signal,
      (sftp, path, done) => sftp.open(path, mode, attributes, done),
      (error, session) => detectFullDisk(error, session, posix.dirname(textPathOf(operation)), operation),
    );
  }

  async #attributesAt(operation: FileOperation, signal: AbortSignal): Promise<AttributeTarget> {
    await this.#links.refuseLinkAtOrAbove(operation, signal);
    return {
      stat: () => this.#sessions.call<Stats>(operation, signal, (sftp, path, done) => sftp.stat(path, done)),
      set: (attributes) => this.#setStat(operation, attributes, signal),
    };
  }

  #setStat(operation: Operation, attributes: InputAttributes, signal: AbortSignal): Promise<void> {
    return this.#sessions.call(operation, signal, (sftp, path, done) => sftp.setstat(path, attributes, done));
  }

  /** Only OpenSSH can change the link itself. The standard request would change the link's target. */
  async #trySetLinkAttributes(operation: Operation, attributes: InputAttributes, signal: AbortSignal): Promise<void> {
    await this.#sessions
      .call(operation, signal, (sftp, path, done, session) =>
        session.has('lsetstat') ? (sftp as WithLsetstat).ext_openssh_lsetstat(path, attributes, done) : done(),
      )
      .catch(ignoreUnlessTransient);
  }

  /** OpenSSH opens a directory like a file. A server that does not has no way to sync one. */
  #syncDirectory(operation: Operation, signal: AbortSignal): Promise<void> {
    const path = textPathOf(operation);
    const sync = async (session: Session): Promise<void> => {
      if (!session.has('fsync')) return;
      const handle = await session
        .call<Buffer>(operation, (sftp, done) => sftp.open(path, 'r', done))
        .catch(ignoreUnlessTransient);
      if (handle === undefined) return;
      await session
        .sync(handle, operation)
        .finally(() => session.call(operation, (sftp, done) => sftp.close(handle, done)));
    };
    // It opens a handle, so it counts toward `MaxOpenFiles`.
    return this.#sessions.hold(({ connection, release }) => sync(connection).finally(release), signal);
  }
}
