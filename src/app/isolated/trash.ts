// Shows, restores or empties the trash of one destination folder or bucket.

import type { Entry } from '../../model/entry.ts';
import { escapeLine } from '../../model/escape.ts';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import { formatLocation, type BucketLocation, type DestinationLocation } from '../../model/location.ts';
import { bytesOf, childOf, nameOf, type RelativePath } from '../../model/relative-path.ts';
import { OWN_FOLDER, TRASH_FOLDER } from '../../model/reserved-names.ts';
import type { StoreProfile } from '../../model/store-profile.ts';
import type { Source } from '../../stores/contract/source.ts';
import { probeLocalReadOnly } from '../../stores/fs/local/probe.ts';
import { openDestinationReader, openOwnFolderHolder } from '../../stores/open.ts';
import { isOwnFolder } from '../../stores/own-folder.ts';
import { runOfTrashFolder, type OwnFolderHolder } from '../../stores/trash.ts';
import { forEachConcurrently, NEVER_ABORTED as signal } from '../../util/concurrency.ts';

const HIDDEN_CONCURRENCY = 32;

export type TrashAction = 'show' | 'restore' | 'empty';

export interface TrashLocation {
  readonly location: DestinationLocation;
  /** It is undefined for a folder that the operator has named, which is then taken as it is found. */
  readonly profile: StoreProfile | undefined;
  readonly keepsModes: boolean;
}

/** A field that is undefined selects all. */
export interface TrashRequest {
  readonly action: TrashAction;
  readonly jobId: string | undefined;
  readonly runNumbers: readonly number[] | undefined;
}

/** What one run has put into one trash. `left` counts the files that could not be restored. */
export interface TrashPart {
  readonly jobId: string;
  readonly run: number;
  readonly place: string;
  files: number;
  bytes: number;
  left: number;
}

export async function visitTrash(
  place: TrashLocation,
  request: TrashRequest,
  heartbeat: () => void,
): Promise<TrashPart[]> {
  const { location, keepsModes } = place;
  const profile = place.profile ?? probeLocalReadOnly({ type: 'local', prefix: location.prefix }).profile;
  const reader = await openDestinationReader(location, profile);
  const holder = await openOwnFolderHolder(location, profile, keepsModes);
  try {
    await holder.check(signal);
    const parts: TrashPart[] = [];
    for (const mountPoint of holder.mountPoints)
      parts.push(...(await new TrashVisit({ location, reader, holder, mountPoint, heartbeat }, request).run()));
    return parts;
  } finally {
    reader.close();
    holder.close();
  }
}

/** Adds up those of the paths that a delete marker hides. With `restores`, it also removes the markers. */
export async function visitHiddenVersions(
  { location }: TrashLocation,
  paths: readonly RelativePath[],
  restores: boolean,
  heartbeat: () => void,
): Promise<Pick<TrashPart, 'files' | 'bytes'>> {
  const { openObjectMover } = await import('../../stores/object/open.ts');
  const bucket = await openObjectMover(location as BucketLocation);
  const sum = { files: 0, bytes: 0 };
  await forEachConcurrently(paths, HIDDEN_CONCURRENCY, async (path) => {
    const hidden = await bucket.findHidden(path, restores, signal);
    sum.files += hidden === undefined ? 0 : 1;
    sum.bytes += hidden?.sizeBytes ?? 0;
    heartbeat();
  }).finally(() => bucket.close());
  return sum;
}

interface OpenTrash {
  readonly location: DestinationLocation;
  readonly reader: Source;
  readonly holder: OwnFolderHolder;
  readonly mountPoint: RelativePath;
  readonly heartbeat: () => void;
}

class TrashVisit {
  readonly #trash: OpenTrash;
  readonly #request: TrashRequest;

  constructor(trash: OpenTrash, request: TrashRequest) {
    this.#trash = trash;
    this.#request = request;
  }

  async run(): Promise<TrashPart[]> {
    const { reader, holder, mountPoint } = this.#trash;
    const { action, jobId } = this.#request;
    const ownFolder = childOf(mountPoint, OWN_FOLDER);
    // A `.ferry/` that may not be listed throws here. It must not look like an empty trash.
    const jobFolders = await this.#subdirectoriesOf(childOf(mountPoint, TRASH_FOLDER));
    if (jobFolders.length === 0 || !(await isOwnFolder(reader, ownFolder, signal))) return [];
    if (action === 'restore') await holder.prepareOwnFolder(ownFolder, signal);
    const parts: TrashPart[] = [];
    for (const jobFolder of jobFolders.filter((path) => nameOf(path) === (jobId ?? nameOf(path)))) {
      parts.push(...(await this.#visitJob(jobFolder)));
      if (action !== 'show') await holder.removeDirectory(jobFolder, signal);
    }
    return parts;
  }

  /** The newest run comes first, so that of several versions of a file the latest gets its name back. */
  async #visitJob(jobFolder: RelativePath): Promise<TrashPart[]> {
    const { location } = this.#trash;
    const runFolders = await this.#subdirectoriesOf(jobFolder);
    const parts: TrashPart[] = [];
    for (const folder of runFolders.sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))) {
      const run = runOfTrashFolder(nameOf(folder));
      if (run === undefined || this.#request.runNumbers?.includes(run) === false) continue;
      const place = `in ${formatLocation(location)}${escapeLine(bytesOf(folder))}/`;
      const part = { jobId: nameOf(jobFolder), run, place, files: 0, bytes: 0, left: 0 };
      await this.#visitDirectory(folder, folder, part);
      if (part.files + part.left > 0) parts.push(part);
    }
    return parts;
  }

  async #visitDirectory(runFolder: RelativePath, directory: RelativePath, part: TrashPart): Promise<void> {
    const { reader, holder } = this.#trash;
    const subdirectories: RelativePath[] = [];
    for await (const { entries } of reader.list(directory, undefined, signal)) {
      await forEachConcurrently(entries, reader.capabilities.concurrency, async (entry) => {
        if (entry.kind === 'directory') subdirectories.push(entry.path);
        else await this.#visitFile(runFolder, entry, part);
      });
    }
    if (
      this.#request.action === 'restore' &&
      (await holder.stat(this.#originOf(runFolder, directory), signal))?.kind === 'directory'
    )
      await holder.syncDirectories?.([this.#originOf(runFolder, directory)], signal);
    for (const subdirectory of subdirectories) await this.#visitDirectory(runFolder, subdirectory, part);
    if (this.#request.action !== 'show') await holder.removeDirectory(directory, signal);
  }

  async #visitFile(runFolder: RelativePath, { path, sizeBytes }: Entry, part: TrashPart): Promise<void> {
    const { holder, heartbeat } = this.#trash;
    const { action } = this.#request;
    heartbeat();
    if (action === 'empty') await holder.remove(path, signal);
    // An FTP server refuses a delete with the same reply as for a file that is not there.
    if (action === 'empty' && this.#trash.location.type === 'ftp' && (await holder.stat(path, signal)))
      throw new FerryError('denied', 'the server refuses', { operation: 'remove', path: bytesOf(path) });
    if (action === 'restore' && !(await holder.moveIfAbsent(path, this.#originOf(runFolder, path), signal))) {
      part.left += 1;
    } else {
      part.files += 1;
      part.bytes += sizeBytes;
    }
  }

  /** Where something that lies in a run's folder came from. */
  #originOf(runFolder: RelativePath, path: RelativePath): RelativePath {
    const { mountPoint } = this.#trash;
    return path === runFolder ? mountPoint : childOf(mountPoint, path.slice(runFolder.length + 1) as RelativePath);
  }

  async #subdirectoriesOf(directory: RelativePath): Promise<RelativePath[]> {
    const paths: RelativePath[] = [];
    try {
      for await (const { entries } of this.#trash.reader.list(directory, undefined, signal))
        paths.push(...entries.filter(({ kind }) => kind === 'directory').map(({ path }) => path));
    } catch (error) {
      if (!hasKind(error, 'not-found', 'conflict')) throw error;
    }
    return paths;
  }
}
