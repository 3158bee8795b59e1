import type { Access, WantedAccess } from '../../../model/access.ts';
import { FerryError, hasKind, isStoreWide } from '../../../model/ferry-error.ts';
import { isPlain, parentOf, Prefix, ROOT, type RelativePath } from '../../../model/relative-path.ts';
import { storeError, type Doing } from '../../net/errors.ts';
import { NOT_PLAIN } from '../../temporary-name.ts';
import { NameCollisions } from '../name-collisions.ts';
import type { FileServer } from './file-server.ts';
import { ServerFolder } from './server-folder.ts';
import type { ServerTraits } from './server-probe.ts';

const KNOWN_DIRECTORIES = 10_000;
const OWNER_MAY_WRITE = 0o300;

/** The directories of a destination on a server: it makes them, writes in them, and gives them their time and access. */
export class ServerDirectories extends ServerFolder {
  /** Present where the server takes several spellings for one name. */
  readonly collisions: NameCollisions | undefined;
  readonly #ownsTop: boolean;
  readonly #keepsModes: boolean;
  /** Those that were made, or seen to be real directories, all the way down. */
  readonly #known = new Map<RelativePath, Promise<void>>();

  constructor(server: FileServer, prefix: string, traits: ServerTraits, keepsModes: boolean) {
    super(server, prefix);
    this.#ownsTop = traits.ownsTop === true;
    this.#keepsModes = keepsModes;
    if (traits.foldsNames) this.collisions = new NameCollisions(new Prefix(prefix), (path) => this.#namesIn(path));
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
    const doing = this.doing('make the directory', ROOT);
    await this.#makeWithAncestors(doing, signal);
    if (!this.#keepsModes || this.server.setMode === undefined || doing.path === '/') return false;
    try {
      for await (const { found } of this.server.list(doing, undefined, signal)) if (found.length > 0) return false;
      await this.server.setMode(doing, 0o700, signal);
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
      const doing = this.doing('unlock', path);
      const mode = (await this.server.stat(doing, signal))?.access?.mode ?? OWNER_MAY_WRITE;
      if ((mode & OWNER_MAY_WRITE) !== OWNER_MAY_WRITE)
        await this.server.setMode(doing, mode | OWNER_MAY_WRITE, signal).catch(() => Promise.reject(error));
      return write();
    }
  }

  async stamp(path: RelativePath, mtimeUs: number, signal: AbortSignal, wanted?: WantedAccess): Promise<Access[]> {
    if (!this.#isOwn(path)) return [];
    await this.make(path, signal);
    const doing = this.doing('set the time of', path);
    await this.refuseLinkIn(path, doing, signal);
    await this.server.stampDirectory(doing, mtimeUs, wanted, signal).catch((error: unknown) => {
      this.forgetAll();
      throw error;
    });
    const held = wanted && this.server.setMode && (await this.server.stat(doing, signal))?.access;
    return held ? [held] : [];
  }

  async restrict(path: RelativePath, excessOf: (held: Access) => Promise<number>, signal: AbortSignal): Promise<void> {
    if (this.server.setMode === undefined || !this.#isOwn(path)) return;
    const doing = this.doing('narrow the mode of', path);
    const found = await this.server.stat(doing, signal);
    if (found?.kind !== 'directory' || found.access === undefined || (found.access.mode & 0o077) === 0) return;
    await this.make(parentOf(path), signal);
    const excess = await excessOf(found.access);
    if (excess !== 0) await this.server.setMode(doing, found.access.mode & ~excess, signal);
  }

  requirePlain(path: RelativePath): void {
    if (!isPlain(path)) throw storeError('invalid-name', NOT_PLAIN, { operation: 'write', path: this.prefix + path });
  }

  #isOwn(path: RelativePath): boolean {
    return path !== ROOT || this.#ownsTop;
  }

  async #makeNew(path: RelativePath, signal: AbortSignal): Promise<void> {
    this.requirePlain(path);
    await this.make(parentOf(path), signal);
    const doing = this.doing('make the directory', path);
    const isNew = await this.writeIn(parentOf(path), signal, () => this.#makeOne(doing, this.#keepsModes, signal));
    if (isNew) this.collisions?.noteMade(path);
    else await this.collisions?.refuseTwin(path);
  }

  async #makeWithAncestors(doing: Doing, signal: AbortSignal): Promise<void> {
    if ((await this.server.stat(doing, signal))?.kind === 'directory') return;
    const slash = doing.path.lastIndexOf('/');
    if (slash > 0) await this.#makeWithAncestors({ ...doing, path: doing.path.slice(0, slash) }, signal);
    await this.#makeOne(doing, false, signal);
  }

  /** False if it was there. */
  async #makeOne(doing: Doing, isPrivate: boolean, signal: AbortSignal): Promise<boolean> {
    try {
      await this.server.makeDirectory(doing, signal, isPrivate);
      return true;
    } catch (error) {
      const kind = (await this.server.stat(doing, signal))?.kind;
      if (kind === undefined) throw error;
      const what = kind === 'symlink' ? 'a symbolic link, which ferry does not write through,' : 'a file';
      if (kind !== 'directory') throw storeError('conflict', `${what} has the same name`, doing);
      return false;
    }
  }

  async #namesIn(path: RelativePath): Promise<string[]> {
    const names: string[] = [];
    // Several tasks share a listing, so none of them may cut it short.
    for await (const { found } of this.server.list(this.doing('list', path), undefined, new AbortController().signal))
      for (const { name } of found) names.push(name);
    return names;
  }
}
