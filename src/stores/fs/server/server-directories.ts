import type { Access, TargetAccess } from '../../../model/access.ts';
import { FerryError, hasKind, isStoreWide } from '../../../model/ferry-error.ts';
import { isPlain, parentOf, Prefix, ROOT, type RelativePath } from '../../../model/relative-path.ts';
import { storeError, type Operation } from '../../net/errors.ts';
import { NOT_PLAIN } from '../../temporary-name.ts';
import { NameCollisionGuard } from '../name-collisions.ts';
import type { FileServer } from './file-server.ts';
import { ServerFolder } from './server-folder.ts';
import type { ServerTraits } from './server-probe.ts';

const KNOWN_DIRECTORIES = 10_000;
const OWNER_MAY_WRITE = 0o300;

/** The directories of a destination on a server: it makes them, writes in them, and gives them their time and access. */
export class ServerDirectories extends ServerFolder {
  /** Present where the server takes several spellings for one name. */
  readonly collisions: NameCollisionGuard | undefined;
  readonly #ownsTop: boolean;
  readonly #keepsModes: boolean;
  /** Those that were made, or seen to be real directories, all the way down. */
  readonly #known = new Map<RelativePath, Promise<void>>();

  constructor(server: FileServer, prefix: string, traits: ServerTraits, keepsModes: boolean) {
    super(server, prefix);
    this.#ownsTop = traits.ownsTop === true;
    this.#keepsModes = keepsModes;
    if (traits.foldsNames) this.collisions = new NameCollisionGuard(new Prefix(prefix), (path) => this.#namesIn(path));
  }

  forgetAll(): void {
    this.#known.clear();
  }

  make(path: RelativePath, signal: AbortSignal): Promise<void> {
    if (path === ROOT) return Promise.resolve();
    const known = this.#known.get(path);
    // Another task's yield is no reason for this one to fail.
    if (known !== undefined)
      return known.catch((error: unknown) =>
        error instanceof FerryError ? Promise.reject(error) : this.#makeNew(path, signal),
      );
    if (this.#known.size >= KNOWN_DIRECTORIES) this.#known.clear();
    const made = this.#makeNew(path, signal);
    this.#known.set(path, made);
    made.catch(() => this.#known.delete(path));
    return made;
  }

  /** Makes the job's own folder and those above it. True if it was missing or empty, and is now private. */
  async makeTop(signal: AbortSignal): Promise<boolean> {
    const operation = this.operation('make the directory', ROOT);
    await this.#makeWithAncestors(operation, signal);
    if (!this.#keepsModes || this.server.setMode === undefined || operation.path === '/') return false;
    try {
      for await (const { found } of this.server.list(operation, undefined, signal)) if (found.length > 0) return false;
      await this.server.setMode(operation, 0o700, signal);
      return true;
    } catch (error) {
      // A folder that the login may not list or change is someone else's.
      if (isStoreWide(error)) throw error;
      return false;
    }
  }

  /** An earlier run may have given the directory a read-only mode, which this run's end puts back. */
  async writeIn<Result>(path: RelativePath, signal: AbortSignal, write: () => Promise<Result>): Promise<Result> {
    try {
      return await write();
    } catch (error) {
      // A directory that was removed under the job is made again on the next try.
      if (hasKind(error, 'not-found')) this.forgetAll();
      if (!hasKind(error, 'denied') || !this.#keepsModes || !this.#isOwn(path) || !this.server.setMode) throw error;
      const operation = this.operation('unlock', path);
      const mode = (await this.server.stat(operation, signal))?.access?.mode ?? OWNER_MAY_WRITE;
      if ((mode & OWNER_MAY_WRITE) !== OWNER_MAY_WRITE)
        await this.server.setMode(operation, mode | OWNER_MAY_WRITE, signal).catch(() => Promise.reject(error));
      return write();
    }
  }

  async stamp(path: RelativePath, mtimeUs: number, signal: AbortSignal, wanted?: TargetAccess): Promise<Access[]> {
    if (!this.#isOwn(path)) return [];
    await this.make(path, signal);
    const operation = this.operation('set the time of', path);
    await this.refuseLinkIn(path, operation, signal);
    await this.server.setDirectoryMetadata(operation, mtimeUs, wanted, signal).catch((error: unknown) => {
      this.forgetAll();
      throw error;
    });
    const held = wanted && this.server.setMode && (await this.server.stat(operation, signal))?.access;
    return held ? [held] : [];
  }

  async restrict(path: RelativePath, excessOf: (held: Access) => Promise<number>, signal: AbortSignal): Promise<void> {
    if (this.server.setMode === undefined || !this.#isOwn(path)) return;
    const operation = this.operation('narrow the mode of', path);
    const found = await this.server.stat(operation, signal);
    if (found?.kind !== 'directory' || found.access === undefined || (found.access.mode & 0o077) === 0) return;
    await this.make(parentOf(path), signal);
    const excess = await excessOf(found.access);
    if (excess !== 0) await this.server.setMode(operation, found.access.mode & ~excess, signal);
  }

  requirePlain(path: RelativePath): void {
    if (!isPlain(path)) throw storeError('invalid-name', NOT_PLAIN, { verb: 'write', path: this.prefix + path });
  }

  #isOwn(path: RelativePath): boolean {
    return path !== ROOT || this.#ownsTop;
  }

  async #makeNew(path: RelativePath, signal: AbortSignal): Promise<void> {
    this.requirePlain(path);
    await this.make(parentOf(path), signal);
    const operation = this.operation('make the directory', path);
    const isNew = await this.writeIn(parentOf(path), signal, () => this.#makeOne(operation, this.#keepsModes, signal));
    if (isNew) this.collisions?.noteMade(path);
    else await this.collisions?.refuseTwin(path);
  }

  async #makeWithAncestors(operation: Operation, signal: AbortSignal): Promise<void> {
    if ((await this.server.stat(operation, signal))?.kind === 'directory') return;
    const slash = operation.path.lastIndexOf('/');
    if (slash > 0) await this.#makeWithAncestors({ ...operation, path: operation.path.slice(0, slash) }, signal);
    await this.#makeOne(operation, false, signal);
  }

  /** False if it was there. */
  async #makeOne(operation: Operation, isPrivate: boolean, signal: AbortSignal): Promise<boolean> {
    try {
      await this.server.makeDirectory(operation, signal, isPrivate);
      return true;
    } catch (error) {
      const kind = (await this.server.stat(operation, signal))?.kind;
      if (kind === undefined) throw error;
      const what = kind === 'symlink' ? 'a symbolic link, which ferry does not write through,' : 'a file';
      if (kind !== 'directory') throw storeError('conflict', `${what} has the same name`, operation);
      return false;
    }
  }

  async #namesIn(path: RelativePath): Promise<string[]> {
    const names: string[] = [];
    // Several tasks share a listing, so none of them may cut it short.
    for await (const { found } of this.server.list(
      this.operation('list', path),
      undefined,
      new AbortController().signal,
    ))
      for (const { name } of found) names.push(name);
    return names;
  }
}
