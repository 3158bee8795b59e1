// From a job's settings to stores. A remote store's code loads only when a job needs it.

import { FerryError } from '../model/ferry-error.ts';
import { destinationFoldersOf, keepsModes, destinationsOf, type JobSettings } from '../model/job.ts';
import { isBucket, hasEncryptedCredentials, type LocalLocation, type Location } from '../model/location.ts';
import type { Pools } from '../model/pools.ts';
import { Prefix } from '../model/relative-path.ts';
import type { StoreProfile, StoreProfiles } from '../model/store-profile.ts';
import type { Destination, Source } from './contract.ts';
import { LocalDestination } from './fs/local/local-destination.ts';
import { LocalSource } from './fs/local/local-source.ts';
import type { ServerDestination } from './fs/server/server-destination.ts';
import type { openBucketDestination } from './object/open.ts';
import { FreeSpaceGuard } from './pools/free-space-guard.ts';
import { PooledDestination } from './pools/pooled-destination.ts';

type BucketDestination = Awaited<ReturnType<typeof openBucketDestination>>;

export interface Stores {
  readonly source: Source;
  readonly destination: Destination;
}

/** All that it takes to open a run's stores. */
export interface StoreConfig {
  readonly settings: JobSettings;
  readonly profiles: StoreProfiles;
  readonly pools: Pools;
}

export async function openSource(settings: JobSettings, profile: StoreProfile): Promise<Source> {
  const { source, symlinks, migrateVersions } = settings;
  const avoided = symlinks === 'follow' ? destinationFoldersOf(settings).map(({ prefix }) => prefix) : undefined;
  if (source.type === 'local') return new LocalSource(source, profile, avoided);
  return openRemoteSource(source, 'src', migrateVersions, profile);
}

export async function openDestination({ settings, profiles, pools }: StoreConfig): Promise<Destination> {
  if (settings.destination.type !== 'local') return openRemoteDestination(settings, profiles.destinations[0] ?? {});
  const locations = destinationFoldersOf(settings);
  const places = locations.slice(0, profiles.destinations.length).map((location, index) => {
    const destination = new LocalDestination(location, profiles.destinations[index]!, keepsModes(settings));
    return {
      index,
      prefix: new Prefix(location.prefix),
      destination,
      room: new FreeSpaceGuard(location.prefix, pools),
    };
  });
  const [first] = places;
  const isPlain = first !== undefined && locations.length === 1 && first.room.pool === undefined;
  return isPlain ? first.destination : new PooledDestination(places);
}

/** Each of the destination's places, for reading alone. */
export function openDestinationReaders({ settings, profiles }: Omit<StoreConfig, 'pools'>): Promise<Source[]> {
  const places = destinationsOf(settings).slice(0, profiles.destinations.length);
  return Promise.all(
    places.map((place, at) =>
      place.type === 'local' ? new LocalSource(place, profiles.destinations[at]!) : openRemoteSource(place, 'dest'),
    ),
  );
}

async function openRemoteSource(
  location: Exclude<Location, LocalLocation>,
  side: 'src' | 'dest',
  hasVersions = false,
  profile: StoreProfile = {},
): Promise<Source> {
  requireOpenLogin(location);
  if (location.type === 'hdfs') return new (await import('./fs/hdfs/hdfs-source.ts')).HdfsSource(location);
  if (location.type === 'http') return new (await import('./http-list/list-source.ts')).ListSource(location, profile);
  if (isBucket(location)) return (await import('./object/open.ts')).openBucketSource(location, hasVersions);
  return (await import('./fs/server/open.ts')).openServerSource(location, side);
}

export async function openRemoteDestination(
  settings: JobSettings,
  profile: StoreProfile,
): Promise<BucketDestination | ServerDestination> {
  const location = settings.destination as Exclude<JobSettings['destination'], LocalLocation>;
  requireOpenLogin(location);
  if (isBucket(location)) return (await import('./object/open.ts')).openBucketDestination(location, settings, profile);
  return (await import('./fs/server/open.ts')).openServerDestination(location, profile, keepsModes(settings));
}

function requireOpenLogin(location: Location): void {
  if (!hasEncryptedCredentials(location)) return;
  const remedy = 'set the one that the job was submitted with, and restart the daemons';
  throw new FerryError('unavailable', `this machine's ledgerSecret does not open the job's login; ${remedy}`);
}
