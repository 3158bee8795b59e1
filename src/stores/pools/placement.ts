import { FerryError, hasKind } from '../../model/ferry-error.ts';
import type { Prefix } from '../../model/relative-path.ts';
import type { TemporaryName } from '../contract/destination.ts';
import type { FileSystemDestination } from '../fs/destination.ts';
import { FREE_SPACE_REMEDY, type FreeSpaceGuard } from './free-space-guard.ts';

/** For this long after a folder has refused a file, files of at least that size try the other folders first. */
const REFUSAL_MEMORY_MS = 10_000;

/** One of the folders of a destination: `destPrefix` or a `destOverflowPrefix`. */
export interface DestinationFolder {
  readonly index: number;
  readonly prefix: Prefix;
  readonly destination: FileSystemDestination;
  readonly freeSpace: FreeSpaceGuard;
}

/** Chooses the folder for each file. A quota shows in no measurement, so it also learns from writes that fail. */
export class Placement {
  readonly #folders: readonly DestinationFolder[];
  /** For each file that is still looking for a folder, by its tag: the folders that have refused it, and why. */
  readonly #refusals = new Map<string, Map<DestinationFolder, string>>();
  readonly #lastRefusals = new Map<DestinationFolder, { sizeBytes: number; timeMs: number }>();

  constructor(folders: readonly DestinationFolder[]) {
    this.#folders = folders;
  }

  /** Returns the first folder with enough space, trying the `preferred` ones first. Throws `full` if there is none. */
  choose(name: TemporaryName, sizeBytes: number, preferred: readonly DestinationFolder[]): DestinationFolder {
    const candidates = this.#withSpace(name, sizeBytes, [...new Set([...preferred, ...this.#folders])]);
    const folder = candidates.find((candidate) => !this.#hasJustRefused(candidate, sizeBytes)) ?? candidates[0];
    if (folder === undefined) throw this.giveUp(name, sizeBytes);
    return folder;
  }

  fitsElsewhere(folder: DestinationFolder, name: TemporaryName, sizeBytes: number): boolean {
    return this.#withSpace(name, sizeBytes, this.#folders).some((other) => other !== folder);
  }

  /**
   * Returns the error to throw for a failed write. If the folder is full and another is not, that error is retryable.
   */
  handleWriteError(error: unknown, folder: DestinationFolder, name: TemporaryName, sizeBytes: number): unknown {
    if (!(error instanceof FerryError) || !hasKind(error, 'full')) return error;
    // The guard's own error names the folder already, and a system call's names only the file.
    const { freeSpace } = folder;
    const cause =
      error.path === undefined
        ? error.message
        : `${freeSpace.name} is full: ${error.detail}${freeSpace.describeTrash()}`;
    const refusals = this.#refusals.get(name.tag) ?? new Map<DestinationFolder, string>();
    refusals.set(folder, cause);
    this.#refusals.set(name.tag, refusals);
    this.#lastRefusals.set(folder, { sizeBytes, timeMs: performance.now() });
    if (!this.fitsElsewhere(folder, name, sizeBytes)) return this.giveUp(name, sizeBytes);
    return new FerryError('full', cause, { retryable: true, invalidatesCopy: true, cause: error });
  }

  /** Ends the search for a folder, and returns the error that says why each is full. The next search tries them all. */
  giveUp(name: TemporaryName, sizeBytes: number): FerryError {
    const refusals = this.#refusals.get(name.tag);
    this.forgetRefusals(name);
    const causes = this.#folders.map((folder) => refusals?.get(folder) ?? folder.freeSpace.describeShortage(sizeBytes));
    const path = (this.#folders[0] as DestinationFolder).prefix.resolve(name.path);
    return new FerryError('full', [...new Set(causes), FREE_SPACE_REMEDY].join('; '), { operation: 'write', path });
  }

  forgetRefusals({ tag }: TemporaryName): void {
    this.#refusals.delete(tag);
  }

  #withSpace({ tag }: TemporaryName, sizeBytes: number, folders: readonly DestinationFolder[]): DestinationFolder[] {
    return folders.filter((folder) => {
      folder.freeSpace.requireMounted();
      return !this.#refusals.get(tag)?.has(folder) && folder.freeSpace.fits(sizeBytes);
    });
  }

  #hasJustRefused(folder: DestinationFolder, sizeBytes: number): boolean {
    const last = this.#lastRefusals.get(folder);
    return last !== undefined && sizeBytes >= last.sizeBytes && performance.now() - last.timeMs < REFUSAL_MEMORY_MS;
  }
}
