// Finds out what a run would meet at its destination, without writing anything.

import { accessSync, constants, statSync } from 'node:fs';
import { hasModes, keepsModes } from '../../model/job-policy.ts';
import { destinationFoldersOf, isAudit, usesTrash, type JobSettings } from '../../model/job.ts';
import { isBucket, type BucketLocation, type LocalLocation } from '../../model/location.ts';
import { formatMode } from '../../model/metadata.ts';
import { excessBits } from '../../model/permissions.ts';
import { reservedBytes } from '../../model/pools.ts';
import { ROOT } from '../../model/relative-path.ts';
import type { StoreProfile } from '../../model/store-profile.ts';
import type { Source } from '../../stores/contract/source.ts';
import type { FileStat } from '../../stores/contract/store.ts';
import { requireExpectedMounts } from '../../stores/fs/local/expected-mounts.ts';
import { folderError, nearestExistingFolder, probeLocalReadOnly, wouldOwn } from '../../stores/fs/local/probe.ts';
import { openLocalDestinationReader } from '../../stores/fs/open.ts';
import { MetadataTargets } from '../../stores/metadata-targets.ts';
import { openDestinationReaders } from '../../stores/open.ts';
import { FreeSpaceGuard, spaceAt } from '../../stores/pools/free-space-guard.ts';
import { checkFolders, folderHistoryOf, namingStore, type ProbeRequest } from '../../stores/probe.ts';

export type DryRunRequest = Pick<ProbeRequest, 'settings' | 'pools' | 'mountPointsInUse'>;

export interface DestinationInspection {
  /** A reader for each of the destination's folders that exists. */
  readonly readers: readonly Source[];
  readonly profiles: readonly StoreProfile[];
  /** The free space, less any reserve. It is null for a store that does not report its space. */
  readonly roomBytes: number | null;
  /** The job would write a manifest. */
  readonly writesManifest: boolean;
  /** They say where copies would be open to more people than their source. */
  readonly warnings: readonly string[];
}

/** Throws the error that a run's probe would meet. `sourceTop` is the status of the source's top folder. */
export async function inspectDestination(
  request: DryRunRequest,
  sourceTop: FileStat | undefined,
  signal: AbortSignal,
): Promise<DestinationInspection> {
  const inspect = request.settings.destination.type === 'local' ? inspectFolders : inspectRemote;
  const inspection = await inspect(request, sourceTop, signal);
  // An audit job makes no copies that could be too open.
  return isAudit(request.settings) ? { ...inspection, warnings: [] } : inspection;
}

async function inspectRemote(
  { settings }: DryRunRequest,
  sourceTop: FileStat | undefined,
  signal: AbortSignal,
): Promise<DestinationInspection> {
  const { source, destination, preserve } = settings;
  const copies = await openDestinationReaders({ settings, profiles: { source: {}, destinations: [{}] } });
  const [reader] = copies as [Source];
  const warnings: string[] = [];
  // A bucket answers for its top folder without a request. On a server, a missing folder is no error, since a run makes it.
  const top = await (isBucket(destination) ? reader.check(signal) : Promise.resolve())
    .then(() => reader.stat(ROOT, signal))
    .catch((error: unknown) => {
      throw namingStore(error, 'dest', destination);
    });
  const tooOpen = tooOpenWarning(settings, destination.prefix, sourceTop, top);
  // A run would narrow the mode of an empty folder itself.
  if (tooOpen !== undefined && !(await isEmpty(reader, signal))) warnings.push(tooOpen);
  if (hasModes(source) && !hasModes(destination) && !preserve.includes('none'))
    warnings.push(
      'the destination does not act on modes or owners, so its own access rules say who can read the copies' +
        (settings.manifest ? '' : '; only manifest=true keeps the modes of directories, and ACLs'),
    );
  if (isBucket(destination) && usesTrash(settings) && (await losesTrash(destination, signal)))
    warnings.push("the bucket's old versions serve as the trash, and a lifecycle rule deletes them in time");
  return { readers: copies, profiles: [{}], roomBytes: null, writesManifest: settings.manifest === true, warnings };
}

async function losesTrash(location: BucketLocation, signal: AbortSignal): Promise<boolean> {
  const bucket = await (await import('../../stores/object/open.ts')).openObjectMover(location);
  return bucket.losesTrash(signal).finally(() => bucket.close());
}

async function inspectFolders(
  request: DryRunRequest,
  sourceTop: FileStat | undefined,
  signal: AbortSignal,
): Promise<DestinationInspection> {
  const { settings, pools } = request;
  const willWrite = !isAudit(settings);
  const copies: Source[] = [];
  const profiles: StoreProfile[] = [];
  const warnings: string[] = [];
  const spareBytesByDevice = new Map<number, number>();
  checkFolders(request, destinationFoldersOf(settings));
  for (const location of destinationFoldersOf(settings)) {
    const { prefix } = location;
    const history = folderHistoryOf(request, location);
    requireExpectedMounts('destination', prefix, undefined, history);
    const nearest = nearestExistingFolder(prefix);
    if (willWrite) requireWritable(nearest, location);
    // A job that writes would make a missing folder. For an audit job, the probe throws.
    if (nearest === prefix || !willWrite) {
      const { profile } = probeLocalReadOnly(location, history);
      const reader = openLocalDestinationReader(location, profile);
      profiles.push(profile);
      copies.push(reader);
      if (!wouldOwn(prefix, { tag: '', isPoolRoot: pools.paths.includes(prefix) })) {
        const tooOpen = tooOpenWarning(settings, prefix, sourceTop, await reader.stat(ROOT, signal));
        if (tooOpen !== undefined) warnings.push(tooOpen);
      }
    }
    const space = spaceAt(nearest);
    const hasReserve = new FreeSpaceGuard(prefix, pools).pool !== undefined || settings.destOverflowPrefix.length > 0;
    const reserveBytes = hasReserve ? reservedBytes(pools.reserve, space) : 0;
    spareBytesByDevice.set(statSync(nearest).dev, Math.max(0, space.freeBytes - reserveBytes));
  }
  return {
    readers: copies,
    profiles,
    writesManifest:
      settings.manifest ??
      destinationFoldersOf(settings).some(({ prefix }) => new FreeSpaceGuard(prefix, pools).pool !== undefined),
    warnings,
    roomBytes: [...spareBytesByDevice.values()].reduce((sum, bytes) => sum + bytes, 0),
  };
}

function requireWritable(existingFolder: string, { prefix }: LocalLocation): void {
  try {
    accessSync(`${existingFolder}/.`, constants.W_OK);
  } catch (error) {
    throw folderError(error, 'write to the destination folder', prefix);
  }
}

/** Returns a warning if the destination's top folder is open to more people than the source's. */
function tooOpenWarning(
  settings: JobSettings,
  folder: string,
  sourceTop: FileStat | undefined,
  destinationTop: FileStat | undefined,
): string | undefined {
  const wanted = sourceTop?.metadata && new MetadataTargets(settings).targetFor(sourceTop.metadata, 'directory');
  const current = destinationTop?.metadata;
  if (!keepsModes(settings) || wanted === undefined || current === undefined) return undefined;
  if (excessBits(current, wanted) === 0) return undefined;
  const modes = `${formatMode(current.mode)} against ${formatMode(wanted.original.mode)}`;
  return (
    `the folder ${folder} is more open than the source's top folder (${modes}), and ferry leaves it so, since it is not ` +
    "the job's alone; narrow its mode, or copy into a new folder below it"
  );
}

async function isEmpty(store: Source, signal: AbortSignal): Promise<boolean> {
  for await (const { entries } of store.list(ROOT, undefined, signal)) if (entries.length > 0) return false;
  return true;
}
