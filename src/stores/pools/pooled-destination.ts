import { FerryError, hasKind } from '../../model/ferry-error.ts';
import type { Metadata, TargetMetadata } from '../../model/metadata.ts';
import type { TrashedFile } from '../../model/outcome.ts';
import { parentOf, type RelativePath } from '../../model/relative-path.ts';
import { KIB } from '../../model/units.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import type {
  DestinationCapabilities,
  ExpectedTemporary,
  FileTraits,
  FileWriter,
  PlacedPath,
  StagedDestination,
  SymbolicLink,
  TemporaryName,
  WriteResult,
} from '../contract/destination.ts';
import type { WholeFile } from '../contract/source.ts';
import type { FileStat } from '../contract/store.ts';
import { DIRECTORY_IN_THE_WAY, TEMPORARY_GONE } from '../fs/publisher.ts';
import { NAME_TAKEN } from '../temporary-name.ts';
import { openGuardedWriter } from './guarded-writer.ts';
import { Placement, type DestinationFolder } from './placement.ts';

/** About how much space a name and an inode take. */
const ENTRY_BYTES = 4 * KIB;

/**
 * One or more folders as one destination. None of them is filled beyond its reserve. A new file goes to the folder
 * that the scan has chosen or, if that has no space, to the first that has. A file that one of them holds stays there if
 * its new content fits, and otherwise moves.
 */
export class PooledDestination implements StagedDestination {
  readonly kind = 'staged';
  readonly capabilities: DestinationCapabilities;
  readonly createWhole: StagedDestination['createWhole'];
  readonly #folders: readonly DestinationFolder[];
  readonly #placement: Placement;
  /** The folder of each temporary that this thread has opened, by its tag. Any other temporary may be in any folder. */
  readonly #folderByTag = new Map<string, DestinationFolder>();

  constructor(folders: readonly DestinationFolder[]) {
    this.#folders = folders;
    this.#placement = new Placement(folders);
    const all = folders.map(({ destination }) => destination.capabilities);
    this.capabilities = {
      timePrecisionUs: Math.max(...all.map(({ timePrecisionUs }) => timePrecisionUs)),
      concurrency: Math.max(...all.map(({ concurrency }) => concurrency)),
      prefersSpread: all.some(({ prefersSpread }) => prefersSpread),
      writesPastCache: all.every(({ writesPastCache }) => writesPastCache),
      hasLocalClock: all.every(({ hasLocalClock }) => hasLocalClock),
      fixedAccess: all.flatMap(({ fixedAccess }) => fixedAccess ?? []),
    };
    if (folders.every(({ destination }) => destination.createWhole !== undefined)) this.createWhole = this.#createWhole;
  }

  async check(signal: AbortSignal): Promise<void> {
    for (const { destination, freeSpace } of this.#folders) {
      freeSpace.requireMounted();
      await destination.check(signal);
    }
  }

  async stat(path: RelativePath, signal: AbortSignal): Promise<FileStat | undefined> {
    for (const folder of this.#folders) {
      const status = await statIn(folder, path, signal);
      if (status !== undefined) return status;
    }
    return undefined;
  }

  async statAll(path: RelativePath, signal: AbortSignal): Promise<FileStat[]> {
    const found = await Promise.all(this.#folders.map((folder) => statIn(folder, path, signal)));
    return found.filter((status) => status !== undefined);
  }

  async makeDirectory(path: RelativePath, signal: AbortSignal): Promise<void> {
    const [holder] = await this.#foldersHolding(path, signal);
    if (holder !== undefined) return holder.destination.makeDirectory(path, signal);
    const name = { path, tag: `directory ${path}` };
    while (true) {
      const folder = this.#placement.choose(name, ENTRY_BYTES, []);
      try {
        await folder.destination.makeDirectory(path, signal);
        this.#placement.forgetRefusals(name);
        return;
      } catch (writeError) {
        const error = this.#placement.handleWriteError(writeError, folder, name, ENTRY_BYTES);
        const fitsElsewhere = error instanceof FerryError && error.kind === 'full' && error.retryable;
        if (!fitsElsewhere) throw error;
      }
    }
  }

  async setDirectoryMetadata(
    path: RelativePath,
    mtimeUs: number,
    signal: AbortSignal,
    metadata?: TargetMetadata,
  ): Promise<Metadata[]> {
    await this.makeDirectory(path, signal);
    const resulting: Metadata[] = [];
    for (const { destination } of await this.#foldersHolding(path, signal))
      resulting.push(...(await destination.setDirectoryMetadata(path, mtimeUs, signal, metadata)));
    return resulting;
  }

  async restrictDirectory(
    path: RelativePath,
    excessOf: (current: Metadata) => Promise<number>,
    signal: AbortSignal,
  ): Promise<void> {
    for (const { destination } of this.#folders) await destination.restrictDirectory(path, excessOf, signal);
  }

  async setFileMetadata(
    path: RelativePath,
    file: FileStat,
    target: TargetMetadata,
    signal: AbortSignal,
  ): Promise<FileStat> {
    const { destinationIndex = 0 } = file;
    const changed = await this.#folderAt(destinationIndex).destination.setFileMetadata(path, file, target, signal);
    return { ...changed, destinationIndex };
  }

  async setFileMode(path: RelativePath, mode: number, signal: AbortSignal): Promise<void> {
    for (const { destination } of await this.#foldersHolding(path, signal))
      await destination.setFileMode(path, mode, signal);
  }

  async create(name: TemporaryName, sizeBytes: number, signal: AbortSignal, traits?: FileTraits): Promise<FileWriter> {
    const neededBytes = traits?.sparse?.allocatedBytes ?? sizeBytes;
    const folder = this.#placement.choose(name, neededBytes + ENTRY_BYTES, await this.#preferredFolders(name, signal));
    this.#folderByTag.set(name.tag, folder);
    return openGuardedWriter({
      folder,
      pendingBytes: neededBytes,
      open: () => {
        folder.freeSpace.consume(ENTRY_BYTES);
        return folder.destination.create(name, sizeBytes, signal, traits);
      },
      handleError: (error) => this.#placement.handleWriteError(error, folder, name, neededBytes + ENTRY_BYTES),
    });
  }

  async readBackWhole(temporaries: readonly ExpectedTemporary[]): Promise<boolean[]> {
    const intact = new Set<ExpectedTemporary>();
    for (const folder of this.#folders) {
      const inFolder = temporaries.filter(({ name }) => this.#folderByTag.get(name.tag) === folder);
      const results = await folder.destination.readBackWhole?.(inFolder);
      for (const [index, temporary] of inFolder.entries()) if (results?.[index]) intact.add(temporary);
    }
    return temporaries.map((temporary) => intact.has(temporary));
  }

  async createLink(name: TemporaryName, link: SymbolicLink, signal: AbortSignal): Promise<WriteResult> {
    const folder = this.#placement.choose(name, ENTRY_BYTES, await this.#preferredFolders(name, signal));
    this.#folderByTag.set(name.tag, folder);
    try {
      return { ...(await folder.destination.createLink(name, link, signal)), destinationIndex: folder.index };
    } catch (error) {
      throw this.#placement.handleWriteError(error, folder, name, ENTRY_BYTES);
    }
  }

  /** The reserve does not apply, because a link needs only a name and can go to no other folder. */
  async createHardLink(name: TemporaryName, file: PlacedPath, signal: AbortSignal): Promise<WriteResult> {
    const folder = this.#folderAt(file.destinationIndex);
    this.#folderByTag.set(name.tag, folder);
    return { ...(await folder.destination.createHardLink(name, file, signal)), destinationIndex: folder.index };
  }

  async resume(
    name: TemporaryName,
    writtenBytes: number,
    unwrittenBytes: number,
    signal: AbortSignal,
    traits?: FileTraits,
  ): Promise<FileWriter> {
    const folder = this.#folderByTag.get(name.tag);
    if (folder === undefined) throw new FerryError('not-found', TEMPORARY_GONE);
    const allocatedBytes = traits?.sparse?.allocatedBytes ?? Infinity;
    const neededBytes = Math.min(allocatedBytes, writtenBytes + unwrittenBytes) + ENTRY_BYTES;
    // Of a sparse file, as little as this may be left, since all that has been written may be data.
    const leftBytes = Math.min(unwrittenBytes, Math.max(0, allocatedBytes - writtenBytes));
    if (!folder.freeSpace.fits(leftBytes)) {
      // If another folder can take the whole file, the file starts again there.
      const mayMove = this.#placement.fitsElsewhere(folder, name, neededBytes);
      throw mayMove ? new FerryError('not-found', 'its folder has no room') : this.#placement.giveUp(name, leftBytes);
    }
    return openGuardedWriter({
      folder,
      pendingBytes: leftBytes,
      open: () => folder.destination.resume(name, writtenBytes, unwrittenBytes, signal, traits),
      handleError: (error) => this.#placement.handleWriteError(error, folder, name, neededBytes),
    });
  }

  async takeOver(name: TemporaryName, newTag: string, signal: AbortSignal): Promise<boolean> {
    for (const folder of this.#folders) {
      if (!(await folder.destination.takeOver(name, newTag, signal))) continue;
      this.#folderByTag.set(newTag, folder);
      return true;
    }
    return false;
  }

  async discard(name: TemporaryName, signal: AbortSignal): Promise<void> {
    for (const { destination } of this.#forgetTemporary(name)) await destination.discard(name, signal);
  }

  async syncFiles(
    names: readonly TemporaryName[],
    signal: AbortSignal,
    changed?: readonly RelativePath[],
  ): Promise<void> {
    await Promise.all(
      this.#folders.map((folder) => {
        const inFolder = names.filter(({ tag }) => this.#folderByTag.get(tag) === folder);
        return folder.destination.syncFiles(inFolder, signal, changed);
      }),
    );
  }

  async publish(name: TemporaryName, signal: AbortSignal, mustBeNew = false): Promise<void> {
    const candidates = this.#forgetTemporary(name);
    this.#placement.forgetRefusals(name);
    for (const folder of candidates) {
      try {
        return await this.#publishIn(folder, name, signal, mustBeNew);
      } catch (error) {
        if (!hasKind(error, 'not-found') || folder === candidates.at(-1)) throw error;
      }
    }
  }

  async mayStage(directory: RelativePath, signal: AbortSignal): Promise<boolean> {
    for (const { destination } of this.#folders) if (!(await destination.mayStage(directory, signal))) return false;
    return true;
  }

  /** Another folder that has the directory by now may have one of the names, which only `publish` deals with. */
  async publishStaged(names: readonly TemporaryName[], signal: AbortSignal): Promise<boolean> {
    const { path, tag } = names[0] as TemporaryName;
    const folder = this.#folderByTag.get(tag);
    if (folder === undefined || names.some((name) => this.#folderByTag.get(name.tag) !== folder)) return false;
    const holders = await this.#foldersHolding(parentOf(path), signal);
    if (holders.some((holder) => holder !== folder) || !(await folder.destination.publishStaged(names, signal)))
      return false;
    for (const name of names) {
      this.#forgetTemporary(name);
      this.#placement.forgetRefusals(name);
    }
    return true;
  }

  async syncDirectories(directories: Iterable<RelativePath>, signal: AbortSignal): Promise<void> {
    const paths = [...directories];
    for (const { destination } of this.#folders) {
      const isInFolder = async (path: RelativePath): Promise<boolean> =>
        this.#folders.length === 1 || (await destination.stat(path, signal))?.kind === 'directory';
      const exists = await Promise.all(paths.map(isInFolder));
      const existing = paths.filter((_, index) => exists[index]);
      await destination.syncDirectories(existing, signal);
    }
  }

  /** If two folders hold the name, a crash has interrupted a move. Copying the file again completes that move. */
  async identityOf(path: RelativePath, signal: AbortSignal): Promise<string | undefined> {
    const [holder, ...others] = await this.#foldersHolding(path, signal);
    return others.length === 0 ? holder?.destination.identityOf(path, signal) : undefined;
  }

  /** The file stays in its folder, since a move to another would be a copy. */
  async move(from: RelativePath, to: RelativePath, mayReplace: boolean, signal: AbortSignal): Promise<void> {
    const [holder] = await this.#foldersHolding(from, signal);
    if (holder === undefined) throw new FerryError('not-found', 'the destination has no such file');
    const others = this.#folders.filter((folder) => folder !== holder);
    if ((await this.#foldersHolding(to, signal, others)).length > 0) throw new FerryError('name-taken', NAME_TAKEN);
    await holder.destination.move(from, to, mayReplace, signal);
  }

  /** The reserve does not apply, because the trash needs only a few directories. */
  async moveToTrash(
    path: RelativePath,
    runFolder: string,
    signal: AbortSignal,
    destinationIndex = 0,
  ): Promise<TrashedFile | undefined> {
    const folder = this.#folders.find(({ index }) => index === destinationIndex);
    folder?.freeSpace.requireMounted();
    const trashed = await folder?.destination.moveToTrash(path, runFolder, signal);
    return trashed && { ...trashed, destinationIndex };
  }

  async removeDirectory(path: RelativePath, signal: AbortSignal): Promise<boolean> {
    let isGone = true;
    for (const { destination } of await this.#foldersHolding(path, signal))
      isGone = (await destination.removeDirectory(path, signal)) && isGone;
    return isGone;
  }

  close(): void {
    for (const { destination } of this.#folders) destination.close();
  }

  async #createWhole(
    name: TemporaryName,
    file: WholeFile,
    metadata: TargetMetadata | undefined,
    traits: FileTraits,
  ): Promise<WriteResult> {
    const neededBytes = file.sizeBytes + ENTRY_BYTES;
    const folder = this.#placement.choose(name, neededBytes, await this.#preferredFolders(name, NEVER_ABORTED));
    this.#folderByTag.set(name.tag, folder);
    try {
      folder.freeSpace.consume(neededBytes);
      return {
        ...(await folder.destination.createWhole!(name, file, metadata, traits)),
        destinationIndex: folder.index,
      };
    } catch (error) {
      throw this.#placement.handleWriteError(error, folder, name, neededBytes);
    }
  }

  #folderAt(destinationIndex: number): DestinationFolder {
    const folder = this.#folders[destinationIndex] as DestinationFolder;
    folder.freeSpace.requireMounted();
    return folder;
  }

  async #foldersHolding(path: RelativePath, signal: AbortSignal, among = this.#folders): Promise<DestinationFolder[]> {
    const found = await Promise.all(among.map((folder) => statIn(folder, path, signal)));
    return among.filter((_, index) => found[index] !== undefined);
  }

  /** Returns the folders that hold the file already, where a new version of it should stay, and then the planned one. */
  async #preferredFolders(name: TemporaryName, signal: AbortSignal): Promise<DestinationFolder[]> {
    if (this.#folders.length === 1) return [];
    const planned = this.#folders.filter(({ index }) => index === name.plannedFolder);
    if (name.stagingTag !== undefined) return planned;
    return [...(await this.#foldersHolding(name.placedAs ?? name.path, signal)), ...planned];
  }

  /** When a file moves to another folder, its old copy is removed only once the new one is durable under its name. */
  async #publishIn(
    folder: DestinationFolder,
    name: TemporaryName,
    signal: AbortSignal,
    mustBeNew: boolean,
  ): Promise<void> {
    const others = this.#folders.filter((other) => other !== folder);
    const oldHolders = await this.#foldersHolding(name.path, signal, others);
    for (const { destination } of oldHolders) {
      const context = { operation: 'write', path: folder.prefix.resolve(name.path) };
      if ((await destination.stat(name.path, signal))?.kind === 'directory')
        throw new FerryError('conflict', DIRECTORY_IN_THE_WAY, context);
      if (mustBeNew) throw new FerryError('name-taken', NAME_TAKEN, context);
    }
    await folder.destination.publish(name, signal, mustBeNew);
    if (oldHolders.length > 0) await folder.destination.syncDirectories([parentOf(name.path)], signal);
    for (const { destination } of oldHolders) await destination.remove(name.path, signal);
  }

  /** Returns the folders that may hold the temporary. */
  #forgetTemporary({ tag }: TemporaryName): readonly DestinationFolder[] {
    const folder = this.#folderByTag.get(tag);
    this.#folderByTag.delete(tag);
    return folder === undefined ? this.#folders : [folder];
  }
}

async function statIn(
  { index, destination, freeSpace }: DestinationFolder,
  path: RelativePath,
  signal: AbortSignal,
): Promise<FileStat | undefined> {
  // Under a lost mount, a file that is there would seem new, and would be copied to a second folder.
  freeSpace.requireMounted();
  const status = await destination.stat(path, signal);
  return status && { ...status, destinationIndex: index };
}
