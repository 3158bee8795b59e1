// The layout of the trash, which is the same in every store: `.ferry/trash/JOBID/RUN/PATH` below the destination folder,
// or below the mount point that holds the file.

import { FerryError } from '../model/ferry-error.ts';
import type { TrashedFile } from '../model/outcome.ts';
import { childOf, ROOT, type RelativePath } from '../model/relative-path.ts';
import { OWN_FOLDER, TRASH_FOLDER } from '../model/reserved-names.ts';
import { mountPointAbove } from '../model/store-profile.ts';
import type { Relocations, StagedDestination } from './contract/destination.ts';
import type { Store } from './contract/store.ts';

/** A run can trash one path once in each pass, and once more for each attempt that a crash has cut short. */
const MAX_RUN_FOLDERS = 100;

/** One destination folder or bucket, as the trash and the manifest need it. */
export interface OwnFolderHolder extends Pick<Store, 'stat' | 'check' | 'close'>, Pick<Relocations, 'removeDirectory'> {
  readonly mountPoints: readonly RelativePath[];
  readonly syncDirectories?: StagedDestination['syncDirectories'];
  /** Makes a `.ferry/`. If it exists, this throws unless it is ferry's and belongs to ferry's user. */
  prepareOwnFolder(path: RelativePath, signal: AbortSignal): Promise<void>;
  /** Writes a private file below a `.ferry/` that has been prepared. It replaces an older one in one step, and is durable. */
  putOwnFile(path: RelativePath, content: Buffer, signal: AbortSignal): Promise<void>;
  /** Returns false, and changes nothing, if something has the new path or is in the way of a directory above it. */
  moveIfAbsent(from: RelativePath, to: RelativePath, signal: AbortSignal): Promise<boolean>;
  /** Deletes a file for good. It is no error if there is none. */
  remove(path: RelativePath, signal: AbortSignal): Promise<void>;
}

/** Implements `Relocations.moveToTrash`. If the run has trashed the same path before, it uses `RUN.2`, and so on. */
export async function moveIntoTrash(
  holder: OwnFolderHolder,
  path: RelativePath,
  runFolder: string,
  signal: AbortSignal,
): Promise<TrashedFile | undefined> {
  const mountPoint = mountPointAbove(path, holder.mountPoints);
  const pathBelow = mountPoint === ROOT ? path : path.slice(mountPoint.length + 1);
  const trashPathIn = (folder: string): RelativePath =>
    childOf(mountPoint, `${TRASH_FOLDER}/${folder}/${pathBelow}` as RelativePath);

  const file = await holder.stat(path, signal);
  if (file === undefined || file.kind === 'directory') {
    const trashed = await holder.stat(trashPathIn(runFolder), signal);
    if (trashed === undefined || trashed.kind === 'directory') return undefined;
    return { path: trashPathIn(runFolder), sizeBytes: trashed.sizeBytes, mtimeUs: trashed.mtimeUs };
  }
  await holder.prepareOwnFolder(childOf(mountPoint, OWN_FOLDER), signal);
  for (const folder of runFoldersOf(runFolder)) {
    const trashPath = trashPathIn(folder);
    if (await holder.moveIfAbsent(path, trashPath, signal))
      return { path: trashPath, sizeBytes: file.sizeBytes, mtimeUs: file.mtimeUs };
  }
  throw trashIsInTheWayError(runFolder);
}

/** The folders that a run tries in turn, until it finds one in which a path is free. */
export function* runFoldersOf(runFolder: string): Generator<string> {
  yield runFolder;
  for (let count = 2; count <= MAX_RUN_FOLDERS; count += 1) yield `${runFolder}.${count}`;
}

export function trashIsInTheWayError(runFolder: string): FerryError {
  return new FerryError('conflict', `something is in the way below ${TRASH_FOLDER}/${runFolder}`);
}

/** Returns the number of the run that a folder of a job's trash belongs to, or undefined if it is no such folder. */
export function runOfTrashFolder(name: string): number | undefined {
  const [, number] = /^(\d+)(?:\.\d+)?$/.exec(name) ?? [];
  return number === undefined ? undefined : Number(number);
}
