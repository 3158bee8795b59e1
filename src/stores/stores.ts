// From a job's settings to stores. A remote store's code loads only when a job needs it.

import { FerryError } from '../model/ferry-error.ts';
import { foldersOf, placesOf, type JobSettings } from '../model/job.ts';
import { isBucket, isSealed, type LocalLocation, type Location } from '../model/location.ts';
import type { Pools } from '../model/pools.ts';
import type { Anchor, Anchors } from '../model/run.ts';
import { LocalDestination } from './local/local-destination.ts';
import { LocalSource } from './local/local-source.ts';
import { reachLocalCopy, reachLocalDestination, reachLocalSource, refuseOverlap } from './local/reach.ts';
import { PooledDestination } from './pools/pooled-destination.ts';
import { Room } from './pools/room.ts';
import { reachRemoteDestination, reachRemoteSource, type Probed } from './remote-reach.ts';
import type { Destination, Reached, Source } from './store.ts';

export interface Stores {
  readonly source: Source;
  readonly destination: Destination;
}

export interface ReachedStores {
  readonly anchors: Anchors;
  readonly warnings: readonly string[];
}

/** All that it takes to open a run's stores. */
export interface Ends {
  readonly settings: JobSettings;
  readonly anchors: Anchors;
  readonly pools: Pools;
}

/**
 * A run's first contact with whatever `known` lacks. The source comes first, so that a mistake in it leaves nothing
 * behind.
 */
export async function reachStores(
  settings: JobSettings,
  known: Anchors | undefined,
  pools: Pools,
  probeTag: string,
  signal: AbortSignal,
): Promise<ReachedStores> {
  const source = known ? { anchor: known.source, warnings: [] } : await reachSource(settings, signal);
  const places =
    settings.destination.type === 'local'
      ? reachFolders(settings, foldersOf(settings).slice(known?.places.length), pools, probeTag)
      : [await reachRemoteDestination(await openRemoteDestination(settings, {}), settings, probeTag, signal)];
  return {
    anchors: { source: source.anchor, places: [...(known?.places ?? []), ...places.map(({ anchor }) => anchor)] },
    warnings: [source, ...places].flatMap(({ warnings }) => warnings),
  };
}

export async function reachSource(settings: JobSettings, signal: AbortSignal): Promise<Reached> {
  const { source } = settings;
  if (source.type === 'local') return reachLocalSource(source);
  if (source.type === 'hdfs') return (await import('./hdfs/hdfs-source.ts')).reachHdfs(source, signal);
  if (source.type === 'http') return (await import('./http-list/list-source.ts')).reachList(source, signal);
  return reachRemoteSource(await openSource(settings, {}), signal);
}

export async function openSource(settings: JobSettings, anchor: Anchor): Promise<Source> {
  const { source, symlinks, migrateVersions } = settings;
  const avoided = symlinks === 'follow' ? foldersOf(settings).map(({ prefix }) => prefix) : undefined;
  return source.type === 'local'
    ? new LocalSource(source, anchor, avoided)
    : openRemoteSource(source, 'src', migrateVersions);
}

export async function openDestination({ settings, anchors, pools }: Ends): Promise<Destination> {
  if (settings.destination.type !== 'local') return openRemoteDestination(settings, anchors.places[0] ?? {});
  const locations = foldersOf(settings);
  const places = locations.slice(0, anchors.places.length).map((location, index) => {
    const destination = new LocalDestination(location, anchors.places[index]!, settings.preserve.includes('mode'));
    return { index, destination, room: new Room(location.prefix, pools) };
  });
  const [first] = places;
  const isPlain = first !== undefined && locations.length === 1 && first.room.pool === undefined;
  return isPlain ? first.destination : new PooledDestination(places);
}

/** Each of the destination's places, for reading alone. */
export function openCopies({ settings, anchors }: Omit<Ends, 'pools'>): Promise<Source[]> {
  const places = placesOf(settings).slice(0, anchors.places.length);
  return Promise.all(
    places.map((place, at) =>
      place.type === 'local' ? new LocalSource(place, anchors.places[at]!) : openRemoteSource(place, 'dest'),
    ),
  );
}

function reachFolders(
  settings: JobSettings,
  folders: readonly LocalLocation[],
  pools: Pools,
  probeTag: string,
): Reached[] {
  for (const folder of folders) {
    const room = new Room(folder.prefix, pools);
    room.requireMounted();
    const isOnlyPool = room.pool !== undefined && settings.destOverflowPrefix.length === 0;
    if (isOnlyPool && settings.jobType === 'import' && !room.fits(1)) throw room.shortage(1);
    if (settings.source.type === 'local') refuseOverlap(settings.source, folder);
  }
  return folders.map((folder) =>
    settings.jobType === 'audit' ? reachLocalCopy(folder) : reachLocalDestination(folder, probeTag),
  );
}

async function openRemoteSource(
  location: Exclude<Location, LocalLocation>,
  side: 'src' | 'dest',
  hasVersions = false,
): Promise<Source> {
  requireOpenLogin(location);
  if (location.type === 'hdfs') return new (await import('./hdfs/hdfs-source.ts')).HdfsSource(location);
  if (location.type === 'http') return new (await import('./http-list/list-source.ts')).ListSource(location);
  if (isBucket(location)) return (await import('./bucket/open.ts')).openBucketSource(location, hasVersions);
  return (await import('./server/open.ts')).openServerSource(location, side);
}

async function openRemoteDestination(settings: JobSettings, anchor: Anchor): Promise<Probed> {
  const location = settings.destination as Exclude<JobSettings['destination'], LocalLocation>;
  requireOpenLogin(location);
  if (isBucket(location)) return (await import('./bucket/open.ts')).openBucketDestination(location, settings, anchor);
  return (await import('./server/open.ts')).openServerDestination(location, anchor, settings.preserve.includes('mode'));
}

function requireOpenLogin(location: Location): void {
  if (!isSealed(location)) return;
  const remedy = 'set the one that the job was submitted with, and restart the daemons';
  throw new FerryError('unavailable', `this machine's ledgerSecret does not open the job's login; ${remedy}`);
}
