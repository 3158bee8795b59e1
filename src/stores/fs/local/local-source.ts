import { constants, promises, type BigIntStats, type Dir, type Dirent, type PathLike } from 'node:fs';
import type { Access } from '../../../model/access.ts';
import type { Entry } from '../../../model/entry.ts';
import { codeOf, type FerryError } from '../../../model/ferry-error.ts';
import type { LocalLocation } from '../../../model/location.ts';
import { childOf, pathFrom, type RelativePath } from '../../../model/relative-path.ts';
import type { StoreProfile } from '../../../model/store-profile.ts';
import { narrowedByAcl } from '../../../system/acl.ts';
import { forEachConcurrently } from '../../../util/concurrency.ts';
import type { FileStat, ListingPage, Source, SourceCapabilities, SourceFile } from '../../contract.ts';
import { accessOf, attributesOf, kindOf, signatureOf } from './attributes.ts';
import type { Directory } from './directory-handles.ts';
import { Folder } from './folder.ts';
import { Links } from './links.ts';
import { LocalFile, readWhole } from './local-file.ts';
import { failure, fromSystemError, isAbsence } from './system-errors.ts';

const PAGE_ENTRIES = 500;
const MOUNT_PART_LANES = 4;

/** Since the scan, a pipe may have taken the file's name. It is not waited for. */
const READ_FLAGS = constants.O_RDONLY | constants.O_NONBLOCK;

export class LocalSource implements Source {
  readonly capabilities: SourceCapabilities;
  readonly readWhole: Source['readWhole'];
  readonly #folder: Folder;
  readonly #links: Links | undefined;
  readonly #readFlags: number;

  /** With `avoided`, it follows symbolic links, except into those folders. */
  constructor(location: LocalLocation, profile: StoreProfile, avoided?: readonly string[]) {
    this.#folder = new Folder('source', location, profile, avoided !== undefined);
    this.#links = avoided && new Links(this.#folder.prefix, avoided);
    const { concurrency, isLocalDisk } = this.#folder;
    this.capabilities = { timePrecisionUs: 1, concurrency, partConcurrency: isLocalDisk ? 1 : MOUNT_PART_LANES };
    this.#readFlags = this.#links === undefined ? READ_FLAGS | constants.O_NOFOLLOW : READ_FLAGS;
    if (isLocalDisk) {
      this.readWhole = (path, into) =>
        this.#folder.at(path, (reach) => readWhole(reach, this.#readFlags, into)).catch(() => undefined);
    }
  }

  async check(): Promise<void> {
    this.#folder.check();
  }

  async stat(path: RelativePath): Promise<FileStat | undefined> {
    const own = await this.#folder.lstat(path);
    if (own === undefined) return undefined;
    try {
      const stats = await this.#followed(path, own);
      let access = accessOf(stats);
      if (stats.isFile()) access = await this.#folder.at(path, (reach, parent) => this.#accessOf(parent, reach, stats));
      else if (stats.isDirectory())
        access = await this.#folder.directories.use(path, (directory) =>
          this.#accessOf(directory, directory.path, stats),
        );
      return { ...attributesOf(stats), access };
    } catch (error) {
      if (isAbsence(error)) return undefined;
      throw fromSystemError(error, 'look up', this.#folder.prefix.resolve(path));
    }
  }

  async readLink(path: RelativePath): Promise<Buffer> {
    try {
      return await this.#folder.at(path, (reach) => promises.readlink(reach, 'buffer'));
    } catch (error) {
      throw this.#readError(error, 'read the link', path);
    }
  }

  async *list(path: RelativePath, _cursor: string | undefined, signal: AbortSignal): AsyncGenerator<ListingPage> {
    const { calls, directories, prefix } = this.#folder;
    const lease = directories.acquire(path);
    let handle: Dir | undefined;
    try {
      const directory = await lease.directory;
      handle = await calls.opendir(Buffer.from(directory.path));
      for (let names; (names = await this.#readPage(handle, prefix.resolve(path))).length > 0;) {
        signal.throwIfAborted();
        yield { entries: await this.#describe(path, directory, names), cursor: undefined };
      }
    } catch (error) {
      signal.throwIfAborted();
      throw fromSystemError(error, 'list', prefix.resolve(path));
    } finally {
      handle?.closeSync();
      directories.release(lease);
    }
  }

  async open({ path }: Entry, signal: AbortSignal): Promise<SourceFile> {
    signal.throwIfAborted();
    const { calls, prefix } = this.#folder;
    const whole = prefix.resolveFast(path);
    let fd: number | undefined;
    try {
      return await this.#folder.at(path, async (reach, parent) => {
        fd = await calls.open(reach, this.#readFlags);
        const stats = await calls.fstat(fd);
        if (!stats.isFile()) throw failure('conflict', 'it is no longer a plain file', 'read', whole);
        return new LocalFile(calls, whole, fd, stats, await this.#accessOf(parent, fd, stats));
      });
    } catch (error) {
      if (fd !== undefined) await calls.close(fd);
      throw this.#readError(error, 'read', path);
    }
  }

  close(): void {
    this.#folder.close();
  }

  #accessOf(within: Directory, target: number | PathLike, stats: BigIntStats): Promise<Access> {
    return narrowedByAcl(this.#folder.calls.libc, this.#folder.aclKindIn(within), target, accessOf(stats));
  }

  async #followed(path: RelativePath, own: BigIntStats): Promise<BigIntStats> {
    return (own.isSymbolicLink() && (await this.#links?.targetOf(path))) || own;
  }

  #readError(error: unknown, operation: string, path: RelativePath): FerryError {
    const whole = this.#folder.prefix.resolve(path);
    if (codeOf(error) === 'ELOOP') return failure('conflict', 'it is now a symbolic link', operation, whole);
    if (codeOf(error) === 'ENOTDIR')
      return failure('conflict', 'a directory above it is now a symbolic link or a file', operation, whole);
    return fromSystemError(error, operation, whole);
  }

  async #readPage(handle: Dir, whole: Buffer): Promise<Dirent<Buffer>[]> {
    const names: Dirent<Buffer>[] = [];
    try {
      while (names.length < PAGE_ENTRIES) {
        const name = await this.#folder.calls.readdir(handle);
        if (name === null) break;
        names.push(name);
      }
    } catch (error) {
      // Where a file system gives no kinds, Node looks each name up. One of them being gone says nothing of the rest.
      if (isAbsence(error)) throw failure('changed', 'it changed while it was listed', 'list', whole, error);
      throw fromSystemError(error, 'list', whole);
    }
    return names;
  }

  async #describe(parent: RelativePath, directory: Directory, names: readonly Dirent<Buffer>[]): Promise<Entry[]> {
    const { calls, concurrency } = this.#folder;
    const entries: Entry[] = [];
    await forEachConcurrently(names, concurrency, async (name) => {
      const path = childOf(parent, pathFrom(name.name));
      try {
        const own = await calls.lstat(directory.reach(path));
        const stats = this.#links === undefined ? own : await this.#followed(path, own);
        const { sizeBytes, mtimeUs, version } = signatureOf(stats);
        entries.push({ path, kind: kindOf(stats), sizeBytes, mtimeUs, version });
      } catch {
        // It was listed, so it goes on the books. Reading it will say whether it has vanished, or why it cannot be read.
        const kind = this.#links !== undefined && name.isSymbolicLink() ? 'file' : kindOf(name);
        entries.push({ path, kind, sizeBytes: 0, mtimeUs: Date.now() * 1000, lacksAttributes: true });
      }
    });
    return entries;
  }
}
