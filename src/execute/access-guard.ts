// Keeps each copy, and each directory above it, from being open to more people than its source.

import {
  excessBits,
  findNotKept,
  formatMode,
  modeForOwner,
  requirePreserved,
  targetAccessFor,
  type Access,
  type NotKept,
  type TargetAccess,
} from '../model/access.ts';
import { FerryError } from '../model/ferry-error.ts';
import { keepsModes, type JobSettings } from '../model/job.ts';
import { parentOf, Prefix, ROOT, type RelativePath } from '../model/relative-path.ts';
import type { FileStat, Source, StagedDestination } from '../stores/contract.ts';

interface GuardedStores {
  readonly source: Source;
  /** A destination without modes lacks the two methods. */
  readonly destination: Pick<StagedDestination, 'capabilities' | 'setFileMode' | 'restrictDirectory'>;
}

/** Each shard has its own guard, so that what it has cached about a directory is never old. */
export class AccessGuard {
  readonly #stores: GuardedStores;
  readonly #settings: JobSettings;
  readonly #signal: AbortSignal;
  readonly #keepsModes: boolean;
  readonly #restricted = new Map<RelativePath, Promise<void>>();

  constructor(stores: GuardedStores, settings: JobSettings, signal: AbortSignal) {
    this.#stores = stores;
    this.#settings = settings;
    this.#signal = signal;
    this.#keepsModes = keepsModes(settings);
  }

  /** The access that a copy should get. It is undefined in a job that keeps no modes. */
  targetFor(original: Access | undefined, kind: 'file' | 'directory'): TargetAccess | undefined {
    if (!this.#keepsModes) return undefined;
    const { preserve, source } = this.#settings;
    return targetAccessFor(preserve, original, {
      isDirectory: kind === 'directory',
      isFromFolder: source.type === 'local',
    });
  }

  /** Like `targetFor`, but it throws, before any byte is written, if the destination cannot make the file that private. */
  targetForFile(path: RelativePath, original: Access | undefined): TargetAccess | undefined {
    const target = this.targetFor(original, 'file');
    if (target === undefined) return undefined;
    for (const { file } of this.#stores.destination.capabilities.fixedAccess ?? [])
      this.#requirePrivate(path, file, target);
    return target;
  }

  /** Checks the access that a copy really has, and returns what it lacks of its source's. */
  verify(path: RelativePath, actual: Access | undefined, target: TargetAccess | undefined): NotKept[] {
    if (actual === undefined || target === undefined) return [];
    this.#requirePrivate(path, actual, target);
    const notKept = findNotKept(actual, target);
    requirePreserved(this.#settings.preserve, notKept, actual, target);
    return notKept;
  }

  /** A directory that existed before the run may be more open than its source. This narrows it before a file is put there. */
  async restrictAncestors(path: RelativePath): Promise<void> {
    if (!this.#keepsModes || path === ROOT) return;
    const directory = parentOf(path);
    let restricted = this.#restricted.get(directory);
    if (restricted === undefined) {
      restricted = this.#restrictDirectory(directory);
      this.#restricted.set(directory, restricted);
      restricted.catch(() => this.#restricted.delete(directory));
    }
    await restricted;
  }

  /** Narrows the mode of an existing file that the job keeps as its copy. */
  async restrictFile(path: RelativePath, original: FileStat, copy: FileStat): Promise<void> {
    const target = this.targetFor(original.access, 'file');
    if (target === undefined || copy.access === undefined || copy.kind !== 'file') return;
    const excess = excessBits(copy.access, target);
    if (excess === 0) return;
    // It is called for its check: a destination with a fixed mode would accept the change, and ignore it.
    this.targetForFile(path, original.access);
    await this.#stores.destination.setFileMode?.(path, copy.access.mode & ~excess, this.#signal);
  }

  /** Gives an existing copy the mode that a new one would get. */
  async restoreMode(path: RelativePath, original: FileStat, copy: FileStat): Promise<void> {
    const { destination } = this.#stores;
    const target = copy.kind === 'file' ? this.targetForFile(path, original.access) : undefined;
    if (target === undefined || copy.access === undefined || destination.capabilities.fixedAccess?.length) return;
    const mode = modeForOwner(copy.access.owner, target);
    if (mode !== copy.access.mode) await destination.setFileMode?.(path, mode, this.#signal);
  }

  async #restrictDirectory(path: RelativePath): Promise<void> {
    const { source, destination } = this.#stores;
    await this.restrictAncestors(path);
    const readTarget = async (): Promise<TargetAccess | undefined> => {
      const original = await source.stat(path, this.#signal);
      return original?.kind === 'directory' ? this.targetFor(original.access, 'directory') : undefined;
    };

    const fixedModes = (destination.capabilities.fixedAccess ?? []).flatMap(({ directory }) => directory ?? []);
    if (fixedModes.length > 0) {
      const target = await readTarget();
      if (target !== undefined) for (const fixed of fixedModes) this.#requirePrivate(path, fixed, target);
    }

    const excessOf = async (actual: Access): Promise<number> => {
      const target = await readTarget();
      return target === undefined ? 0 : excessBits(actual, target);
    };
    await destination.restrictDirectory?.(path, excessOf, this.#signal);
  }

  #requirePrivate(path: RelativePath, actual: Access, target: TargetAccess): void {
    if (excessBits(actual, target) === 0) return;
    const { name, destination } = this.#settings;
    const modes = `the mode ${formatMode(actual.mode)}, which is more open than its source's ${formatMode(target.original.mode)}`;
    const remedy = `mount it so that it keeps modes, or accept that with update ${name} --set preserve=none`;
    throw new FerryError('exposed', `the destination would give it ${modes}; ${remedy}`, {
      operation: 'write',
      path: new Prefix(destination.prefix).resolve(path),
    });
  }
}
