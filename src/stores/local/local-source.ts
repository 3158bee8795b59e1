import { constants, type BigIntStats, type Dir, type Dirent } from 'node:fs';
import type { Attributes, Entry } from '../../model/entry.ts';
import { codeOf } from '../../model/ferry-error.ts';
import type { LocalLocation } from '../../model/job.ts';
import { childOf, pathFrom, type RelativePath } from '../../model/relative-path.ts';
import type { Anchor } from '../../model/run.ts';
import { inLanes } from '../../runtime/concurrency.ts';
import type { Page, RangeReader, Source, SourceAbilities, SourceFile } from '../store.ts';
import { attributesOf, kindOf, mtimeUsOf } from './attributes.ts';
import type { FileCalls } from './file-calls.ts';
import { Folder } from './folder.ts';
import { failure, fromSystemError, isAbsence } from './system-errors.ts';

const PAGE_ENTRIES = 500;
const MOUNT_PART_LANES = 4;

/** Since the scan, a link or a pipe may have taken the file's name. The one is not followed, the other not waited for. */
const READ_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

export class LocalSource implements Source {
  readonly abilities: SourceAbilities;
  readonly #folder: Folder;

  constructor(location: LocalLocation, anchor: Anchor) {
    this.#folder = new Folder('source', location, anchor);
    const { lanes, isLocalDisk } = this.#folder;
    this.abilities = { timePrecisionUs: 1, lanes, partLanes: isLocalDisk ? 1 : MOUNT_PART_LANES };
  }

  async check(): Promise<void> {
    this.#folder.check();
  }

  stat(path: RelativePath): Promise<Attributes | undefined> {
    return this.#folder.stat(path);
  }

  async *list(directory: RelativePath, _cursor: string | undefined, signal: AbortSignal): AsyncGenerator<Page> {
    const whole = this.#folder.prefix.resolve(directory);
    let handle: Dir;
    try {
      handle = await this.#folder.calls.opendir(whole);
    } catch (error) {
      throw fromSystemError(error, 'list', whole);
    }
    try {
      for (
        let names = await this.#readPage(handle, whole);
        names.length > 0;
        names = await this.#readPage(handle, whole)
      ) {
        signal.throwIfAborted();
        yield { entries: await this.#describe(directory, names), cursor: undefined };
      }
    } finally {
      handle.closeSync();
    }
  }

  async open({ path }: Entry, signal: AbortSignal): Promise<SourceFile> {
    signal.throwIfAborted();
    const { calls, prefix } = this.#folder;
    const whole = prefix.resolveFast(path);
    let fd: number | undefined;
    try {
      fd = await calls.open(whole, READ_FLAGS);
      const stats = await calls.fstat(fd);
      if (!stats.isFile()) throw failure('conflict', 'it is no longer a plain file', 'read', whole);
      return new LocalFile(calls, whole, fd, stats);
    } catch (error) {
      if (fd !== undefined) await calls.close(fd);
      if (codeOf(error) === 'ELOOP') throw failure('conflict', 'it is now a symbolic link', 'read', whole);
      throw fromSystemError(error, 'read', whole);
    }
  }

  close(): void {}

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

  async #describe(directory: RelativePath, names: readonly Dirent<Buffer>[]): Promise<Entry[]> {
    const { calls, prefix, lanes } = this.#folder;
    const entries: Entry[] = [];
    await inLanes(names, lanes, async (name) => {
      const path = childOf(directory, pathFrom(name.name));
      try {
        const { kind, sizeBytes, mtimeUs } = attributesOf(await calls.lstat(prefix.resolveFast(path)));
        entries.push({ path, kind, sizeBytes, mtimeUs });
      } catch {
        // It was listed, so it goes on the books. Reading it will say whether it has vanished, or why it cannot be read.
        entries.push({ path, kind: kindOf(name), sizeBytes: 0, mtimeUs: Date.now() * 1000 });
      }
    });
    return entries;
  }
}

class LocalFile implements SourceFile {
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  readonly #calls: FileCalls;
  readonly #path: Buffer | string;
  readonly #fd: number;
  readonly #stats: BigIntStats;

  constructor(calls: FileCalls, path: Buffer | string, fd: number, stats: BigIntStats) {
    this.sizeBytes = Number(stats.size);
    this.mtimeUs = mtimeUsOf(stats);
    this.#calls = calls;
    this.#path = path;
    this.#fd = fd;
    this.#stats = stats;
  }

  /** The change time is there because a writer can set the other time back. */
  get version(): string {
    const { ino, size, mtimeNs, ctimeNs } = this.#stats;
    return `${ino}:${size}:${mtimeNs}:${ctimeNs}`;
  }

  range(offsetBytes: number, _lengthBytes: number, signal: AbortSignal): RangeReader {
    let position = offsetBytes;
    return {
      read: async (into) => {
        signal.throwIfAborted();
        try {
          for (let filled = 0; filled < into.length;) {
            const bytes = await this.#calls.read(this.#fd, into, filled, position);
            if (bytes === 0) throw failure('changed', 'it shrank while it was being copied', 'read', this.#path);
            filled += bytes;
            position += bytes;
          }
        } catch (error) {
          throw fromSystemError(error, 'read', this.#path);
        }
      },
      close: () => {},
    };
  }

  async confirm(): Promise<void> {
    try {
      const now = await this.#calls.fstat(this.#fd);
      const then = this.#stats;
      if (now.size !== then.size || now.mtimeNs !== then.mtimeNs || now.ctimeNs !== then.ctimeNs) {
        throw failure('changed', 'it changed while it was being copied', 'read', this.#path);
      }
    } catch (error) {
      throw fromSystemError(error, 'read', this.#path);
    }
  }

  async close(): Promise<void> {
    try {
      await this.#calls.close(this.#fd);
    } catch {
      // Nothing was written, so nothing can be lost.
    }
  }
}
