import type { Access, TargetAccess } from '../../../model/access.ts';
import { hasKind, isStoreWide } from '../../../model/ferry-error.ts';
import { isPlain, parentOf, ROOT, withAncestors, type RelativePath } from '../../../model/relative-path.ts';
import type { StoreProfile } from '../../../model/store-profile.ts';
import { MIB } from '../../../model/units.ts';
import { forEachConcurrently } from '../../../util/concurrency.ts';
import type {
  DestinationCapabilities,
  FileStat,
  SymbolicLink,
  ProbeResult,
  StagedDestination,
  WriteResult,
  FileWriter,
  TemporaryName,
} from '../../contract.ts';
import { lockName } from '../../net/connection-slots.ts';
import { storeError, type Operation } from '../../net/errors.ts';
import { NAME_TAKEN, NO_LINKS, temporaryPath } from '../../temporary-name.ts';
import { foldedName } from '../name-collisions.ts';
import type { FileServer, Found, Writing } from './file-server.ts';
import { ServerDirectories } from './server-directories.ts';
import { ServerFolder, versionOf } from './server-folder.ts';
import { probeServer, type ServerTraits } from './server-probe.ts';

export class ServerDestination extends ServerFolder implements StagedDestination {
  readonly kind = 'staged';
  readonly capabilities: DestinationCapabilities;
  readonly #keepsModes: boolean;
  readonly #needsSwap: boolean;
  readonly #directories: ServerDirectories;
  /** The identity of each finished temporary, until it is published or discarded. */
  readonly #finished = new Map<RelativePath, string>();

  constructor(server: FileServer, prefix: string, profile: StoreProfile, keepsModes: boolean) {
    super(server, prefix);
    const traits = profile as ServerTraits;
    // A writer keeps its own requests in flight, and a server's disk takes a file best in order.
    this.capabilities = {
      ...server.capabilities,
      partConcurrency: 1,
      fixedAccess: traits.fixedAccess && [traits.fixedAccess],
    };
    this.#keepsModes = keepsModes;
    this.#needsSwap = traits.needsSwap === true;
    this.#directories = new ServerDirectories(server, prefix, traits, keepsModes);
  }

  async probe(tag: string, signal: AbortSignal, whileThere = async (_name: string) => {}): Promise<ProbeResult> {
    const ownsTop = await this.#directories.makeTop(signal);
    const trial = { tag, keepsModes: this.#keepsModes, whileThere };
    const { keepsTimes, ...traits } = await probeServer(this, trial, signal);
    return {
      profile: { ...traits, ownsTop },
      warnings: keepsTimes ? [] : ['the destination does not keep times, so only auditMode=simple can pass'],
    };
  }

  async stat(path: RelativePath, signal: AbortSignal): Promise<FileStat | undefined> {
    if (path !== ROOT && !isPlain(path)) return undefined;
    const found = await this.server.stat(this.operation('look up', path), signal);
    if (found === undefined || path === ROOT) return found;
    // What lies behind a link, or under another spelling, is not this path's copy.
    await this.makeDirectory(parentOf(path), signal);
    await this.#directories.collisions?.refuseTwin(path);
    return found;
  }

  makeDirectory(path: RelativePath, signal: AbortSignal): Promise<void> {
    return this.#directories.make(path, signal);
  }

  setDirectoryMetadata(
    path: RelativePath,
    mtimeUs: number,
    signal: AbortSignal,
    access?: TargetAccess,
  ): Promise<Access[]> {
    return this.#directories.stamp(path, mtimeUs, signal, access);
  }

  restrictDirectory(
    path: RelativePath,
    excessOf: (held: Access) => Promise<number>,
    signal: AbortSignal,
  ): Promise<void> {
    return this.#directories.restrict(path, excessOf, signal);
  }

  async setFileMode(path: RelativePath, mode: number, signal: AbortSignal): Promise<void> {
    await this.server.setMode?.(this.operation('narrow the mode of', path), mode, signal);
  }

  async create(name: TemporaryName, _sizeBytes: number, signal: AbortSignal): Promise<FileWriter> {
    await this.#prepare(name, signal);
    return this.#open(name, undefined, signal);
  }

  async createLink(name: TemporaryName, link: SymbolicLink, signal: AbortSignal): Promise<WriteResult> {
    const { server } = this;
    const operation = this.#writing(name);
    if (server.makeLink === undefined) throw storeError('unsupported', NO_LINKS, operation);
    await this.#prepare(name, signal);
    await this.#directories.writeIn(parentOf(name.path), signal, async () =>
      server.makeLink?.(operation, link, signal),
    );
    const [found, target] = await Promise.all([server.stat(operation, signal), server.readLink?.(operation, signal)]);
    if (found?.kind !== 'symlink' || !target?.equals(link.target))
      throw storeError('corrupt', 'the link reads back with another target', operation);
    this.#finished.set(temporaryPath(name), versionOf(found));
    return { sizeBytes: 0, mtimeUs: found.mtimeUs, identity: versionOf(found), access: found.access };
  }

  async resume(
    name: TemporaryName,
    writtenBytes: number,
    _leftBytes: number,
    signal: AbortSignal,
  ): Promise<FileWriter> {
    const found = await this.stat(temporaryPath(name), signal);
    if (found?.kind !== 'file' || found.sizeBytes < writtenBytes)
      throw storeError('not-found', 'its temporary is gone or cut short', this.operation('go on with', name.path));
    // A crash may have come after it was given a read-only mode.
    if (((found.access?.mode ?? 0o200) & 0o200) === 0)
      throw storeError('not-found', 'its temporary is read-only', this.operation('go on with', name.path));
    // A temporary that version 0.1.0 left may be readable by everyone.
    if (this.#keepsModes && ((found.access?.mode ?? 0) & 0o077) !== 0)
      await this.setFileMode(temporaryPath(name), 0o600, signal).catch((error: unknown) => {
        if (isStoreWide(error)) throw error;
      });
    return this.#open(name, { writtenBytes, heldBytes: found.sizeBytes }, signal);
  }

  async takeOver(name: TemporaryName, tag: string, signal: AbortSignal): Promise<boolean> {
    if ((await this.stat(temporaryPath(name), signal)) === undefined) return false;
    await this.moveToFreeName(temporaryPath(name), temporaryPath({ ...name, tag }), signal);
    return true;
  }

  async discard(name: TemporaryName, signal: AbortSignal): Promise<void> {
    if (!isPlain(name.path)) return;
    this.#finished.delete(temporaryPath(name));
    try {
      await this.server.remove(this.operation('remove', temporaryPath(name)), signal);
      const aside = asidePath(name);
      if (!this.#needsSwap || (await this.stat(aside, signal)) === undefined) return;
      // After half a swap, the old file is the only one.
      if ((await this.stat(name.path, signal)) === undefined) await this.moveToFreeName(aside, name.path, signal);
      else await this.server.remove(this.operation('remove', aside), signal);
    } catch (error) {
      if (!hasKind(error, 'invalid-name', 'conflict')) throw error;
    }
  }

  /** `finish` has done it. */
  async syncFiles(): Promise<void> {}

  /** No server can be told to leave a name alone that is taken, so the look comes just before the rename. */
  async publish(name: TemporaryName, signal: AbortSignal, mustBeNew = false): Promise<void> {
    const { collisions } = this.#directories;
    // No other thread may give a file a twin of the name meanwhile.
    const unlock = collisions && (await lockName(this.prefix + foldedName(name.path), signal));
    try {
      const held = mustBeNew || collisions !== undefined ? await this.stat(name.path, signal) : undefined;
      if (mustBeNew && held !== undefined && held.kind !== 'directory')
        throw storeError('name-taken', NAME_TAKEN, this.operation('write', name.path));
      await this.#replace(name, signal);
      collisions?.noteMade(name.path);
    } finally {
      unlock?.();
    }
  }

  async syncDirectories(directories: Iterable<RelativePath>, signal: AbortSignal): Promise<void> {
    await forEachConcurrently(withAncestors(directories), this.capabilities.concurrency, async (directory) =>
      this.server.syncDirectory?.(this.operation('sync', directory), signal),
    );
  }

  async identityOf(path: RelativePath, signal: AbortSignal): Promise<string | undefined> {
    const found = await this.server.stat(this.operation('look up', path), signal);
    return found?.id === undefined ? undefined : versionOf(found);
  }

  move(from: RelativePath, to: RelativePath, signal: AbortSignal, onSend?: () => void): Promise<void> {
    const target = this.operation('', to).path;
    return this.server.rename(
      { ...this.operation('rename a temporary to', from), shownPath: target },
      target,
      signal,
      onSend,
    );
  }

  /** A rename whose reply was lost fails when it is repeated, so the two names have the last word. */
  async moveToFreeName(from: RelativePath, to: RelativePath, signal: AbortSignal): Promise<void> {
    await this.move(from, to, signal).catch(async (error: unknown) => {
      if (isStoreWide(error) || (await this.stat(from, signal)) || !(await this.stat(to, signal))) throw error;
    });
  }

  async #replace(name: TemporaryName, signal: AbortSignal): Promise<void> {
    const [from, aside] = [temporaryPath(name), asidePath(name)];
    const operation = this.operation('write', name.path);
    const identity = this.#finished.get(from);
    this.#finished.delete(from);
    const fileAtName = async (): Promise<Found | undefined> => {
      const found = await this.stat(name.path, signal);
      if (found?.kind === 'directory') throw storeError('conflict', 'a directory there has the same name', operation);
      return found;
    };
    // HttpFS would move the file into the directory, and call that a success.
    if (this.#needsSwap) await fileAtName();
    let sends = 0;
    try {
      await this.move(from, name.path, signal, () => (sends += 1));
    } catch (error) {
      if (isStoreWide(error)) throw error;
      const target = await fileAtName();
      if ((await this.stat(from, signal)) === undefined) {
        // A rename whose reply was lost fails when it is repeated. Short of that, an old file may share size and time.
        if (target && versionOf(target) === identity && (sends > 1 || target.id !== undefined)) return;
        throw storeError('not-found', 'its temporary is gone', operation);
      }
      if (target === undefined || !this.#needsSwap) throw error;
      // After a crash between these, the successor finds the intent and publishes again. After a failure, `discard` goes back.
      await this.moveToFreeName(name.path, aside, signal);
      await this.moveToFreeName(from, name.path, signal);
      await this.server.remove(this.operation('remove', aside), signal);
    }
  }

  async #prepare({ path }: TemporaryName, signal: AbortSignal): Promise<void> {
    this.#directories.requirePlain(path);
    this.server.requireName?.(this.operation('write', path));
    await this.makeDirectory(parentOf(path), signal);
    await this.refuseLinkIn(parentOf(path), this.operation('write', path), signal);
  }

  #writing(name: TemporaryName): Operation {
    return { ...this.operation('write', temporaryPath(name)), shownPath: this.operation('write', name.path).path };
  }

  async #open(name: TemporaryName, from: Writing['from'], signal: AbortSignal): Promise<FileWriter> {
    const { server } = this;
    const operation = this.#writing(name);
    const writing = <Result>(work: Promise<Result>): Promise<Result> =>
      work.catch((error: unknown) => {
        // Some servers take a file's first byte before they find that its directory is gone.
        if (hasKind(error, 'not-found')) this.#directories.forgetAll();
        throw error;
      });
    const writer = await this.#directories.writeIn(parentOf(name.path), signal, () =>
      server.write(operation, { from, isPrivate: this.#keepsModes }, signal),
    );
    const finished = this.#finished;
    let sizeBytes = 0;
    return {
      write: (data, offsetBytes) => writing(writer.write(data, offsetBytes)),
      sync: () => writing(writer.sync()),
      close: () => writing(writer.close()),
      async finish(mtimeUs, access) {
        const found = await writing(writer.finish(mtimeUs, access));
        if (found === undefined) throw storeError('not-found', 'its temporary is gone', operation);
        ({ sizeBytes } = found);
        finished.set(temporaryPath(name), versionOf(found));
        return { sizeBytes, mtimeUs: found.mtimeUs, identity: versionOf(found), access: found.access };
      },
      async *readBack(readSignal) {
        await writing(writer.close());
        const reader = server.read({ ...operation, verb: 'read back' }, 0, sizeBytes, sizeBytes, readSignal);
        const buffer = Buffer.allocUnsafe(Math.min(MIB, sizeBytes));
        try {
          for (let left = sizeBytes; left > 0; left -= buffer.length) {
            await writing(reader.read(buffer.subarray(0, left)));
            yield buffer.subarray(0, left);
          }
        } finally {
          reader.close();
        }
      },
    };
  }
}

function asidePath(name: TemporaryName): RelativePath {
  return temporaryPath({ ...name, tag: `${name.tag}-old` });
}
