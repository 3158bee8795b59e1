// Keeps each copy, and each directory above it, from being open to more people than its source.

import {
  excessBits,
  formatMode,
  findNotKept,
  requirePreserved,
  targetAccessFor,
  type Access,
  type NotKept,
  type TargetAccess,
} from '../model/access.ts';
import { FerryError } from '../model/ferry-error.ts';
import { keepsModes, type JobSettings } from '../model/job.ts';
import { parentOf, Prefix, ROOT, type RelativePath } from '../model/relative-path.ts';
import type { FileStat } from '../stores/contract.ts';
import type { Stores } from '../stores/open.ts';

/** One for each slice of a task, so that what it knows of a directory is never old. */
export class AccessGuard {
  readonly #stores: Stores;
  readonly #settings: JobSettings;
  readonly #signal: AbortSignal;
  readonly #keepsModes: boolean;
  readonly #restricted = new Map<RelativePath, Promise<void>>();

  constructor(stores: Stores, settings: JobSettings, signal: AbortSignal) {
    this.#stores = stores;
    this.#settings = settings;
    this.#signal = signal;
    this.#keepsModes = keepsModes(settings);
  }

  /** What a file's copy is to get. Throws, before a byte is written, if the destination cannot make it that private. */
  forFile(path: RelativePath, original: Access | undefined): TargetAccess | undefined {
    const wanted = this.wanted(original, false);
    if (wanted !== undefined)
      for (const { file } of this.#stores.destination.capabilities.fixedAccess ?? [])
        this.#requirePrivate(path, file, wanted);
    return wanted;
  }

  wanted(original: Access | undefined, isDirectory: boolean): TargetAccess | undefined {
    const { preserve, source } = this.#settings;
    const isFromFolder = source.type === 'local';
    return this.#keepsModes ? targetAccessFor(preserve, original, { isDirectory, isFromFolder }) : undefined;
  }

  /** Judges the access that a copy has been given, and says what it lacks. */
  judge(path: RelativePath, held: Access | undefined, wanted: TargetAccess | undefined): NotKept[] {
    if (held === undefined || wanted === undefined) return [];
    this.#requirePrivate(path, held, wanted);
    const notKept = findNotKept(held, wanted);
    requirePreserved(this.#settings.preserve, notKept, held, wanted);
    return notKept;
  }

  /** A directory that was there before the run may be more open than its source, and is narrowed before a file lands in it. */
  async restrictAbove(path: RelativePath): Promise<void> {
    if (!this.#keepsModes || path === ROOT) return;
    const directory = parentOf(path);
    let restricted = this.#restricted.get(directory);
    if (restricted === undefined) {
      restricted = this.#restrict(directory);
      this.#restricted.set(directory, restricted);
      restricted.catch(() => this.#restricted.delete(directory));
    }
    await restricted;
  }

  /** For a copy that is taken as it is. */
  async restrictFile(path: RelativePath, original: FileStat, copy: FileStat): Promise<void> {
    const wanted = this.wanted(original.access, false);
    if (wanted === undefined || copy.access === undefined || copy.kind !== 'file') return;
    const excess = excessBits(copy.access, wanted);
    if (excess === 0) return;
    this.forFile(path, original.access);
    await this.#stores.destination.setFileMode?.(path, copy.access.mode & ~excess, this.#signal);
  }

  async #restrict(path: RelativePath): Promise<void> {
    const { source, destination } = this.#stores;
    await this.restrictAbove(path);
    const wantedNow = async (): Promise<TargetAccess | undefined> => {
      const original = await source.stat(path, this.#signal);
      return original?.kind === 'directory' ? this.wanted(original.access, true) : undefined;
    };
    const fixed = (destination.capabilities.fixedAccess ?? []).flatMap(({ directory }) => directory ?? []);
    if (fixed.length > 0) {
      const wanted = await wantedNow();
      if (wanted !== undefined) for (const held of fixed) this.#requirePrivate(path, held, wanted);
    }
    const excessOf = async (held: Access): Promise<number> => {
      const wanted = await wantedNow();
      return wanted === undefined ? 0 : excessBits(held, wanted);
    };
    await destination.restrictDirectory?.(path, excessOf, this.#signal);
  }

  #requirePrivate(path: RelativePath, held: Access, wanted: TargetAccess): void {
    if (excessBits(held, wanted) === 0) return;
    const { name, destination } = this.#settings;
    const modes = `the mode ${formatMode(held.mode)}, which is more open than its source's ${formatMode(wanted.original.mode)}`;
    const remedy = `mount it so that it keeps modes, or accept that with update ${name} --set preserve=none`;
    throw new FerryError('exposed', `the destination would give it ${modes}; ${remedy}`, {
      operation: 'write',
      path: new Prefix(destination.prefix).resolve(path),
    });
  }
}
