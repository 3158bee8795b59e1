// From a job's settings to its stores. The code of a remote store loads only when a job needs it.

import { FerryError } from '../model/ferry-error.ts';
import {
  destinationFoldersOf,
  destinationsOf,
  RESTORE_DEFAULTS,
  sourceFoldersOf,
  type JobSettings,
} from '../model/job.ts';
import {
  copiesOnServer,
  keepsModes,
  readsXattrs,
  takesObjectsAsLinks,
  usesSourceManifests,
} from '../model/job-policy.ts';
import {
  hasEncryptedCredentials,
  isBucket,
  type DestinationLocation,
  type LocalLocation,
  type Location,
} from '../model/location.ts';
import type { Pools } from '../model/pools.ts';
import { Prefix } from '../model/relative-path.ts';
import type { StoreProfile, StoreProfiles } from '../model/store-profile.ts';
import { featuresOf, hasOwnerNames } from '../model/store-types.ts';
import type { Destination } from './contract/destination.ts';
import type { ChangeFeed, Source } from './contract/source.ts';
import type { ReadOptions } from './fs/file-system.ts';
import {
  openLocalDestination,
  openLocalDestinationReader,
  openLocalSource,
  openServerDestination,
  openServerSource,
  type KeyPrefix,
} from './fs/open.ts';
import { checkedAgainstManifests } from './manifest/checked-source.ts';
import type { ManifestHolder } from './manifest/files.ts';
import type { ManifestOptions, SourceManifests } from './manifest/source-manifests.ts';
import type { BucketSourceOptions } from './object/object-source.ts';
import type { StorageSettings } from './object/storage-policy.ts';
import { FreeSpaceGuard } from './pools/free-space-guard.ts';
import type { DestinationFolder } from './pools/placement.ts';
import { PooledDestination } from './pools/pooled-destination.ts';
import type { OwnFolderHolder } from './trash.ts';

/** Everything that is needed to open a run's stores. */
export interface StoreConfig {
  readonly settings: JobSettings;
  readonly profiles: StoreProfiles;
  readonly pools: Pools;
}

/** `showsLinks` is as in the constructor of `Bucket`. */
type RemoteOptions = ReadOptions & Omit<BucketSourceOptions, 'hasVersions'> & { readonly showsLinks?: boolean };

/** A source as a scan needs it. */
export interface ListedSource {
  readonly source: Source;
  /** It is absent if the job ignores manifests. */
  readonly manifests?: SourceManifests;
}

/** Opens the source in order to read entries that a scan has listed. */
export async function openSource(
  settings: JobSettings,
  profile: StoreProfile,
  options?: RemoteOptions,
): Promise<Source> {
  return joinFolders(settings, await openSourceFolders(settings, profile, options));
}

/** Opens the source with listings that take its manifests into account. */
export async function openListedSource(
  settings: JobSettings,
  profile: StoreProfile,
  options: ReadOptions & Pick<ManifestOptions, 'indexPath' | 'onFound' | 'onPart'>,
): Promise<ListedSource> {
  const holders = await openSourceFolders(settings, profile, options);
  const source = await joinFolders(settings, holders);
  if (!usesSourceManifests(settings)) return { source };
  const manifests = new (await import('./manifest/source-manifests.ts')).SourceManifests(source, {
    ...options,
    holders,
    followsLinks: settings.symlinks === 'follow' && settings.source.type === 'local',
    beginsBelowTop: settings.parentName !== undefined,
    allowsAnyName: isBucket(settings.source),
  });
  return { source: manifests.source, manifests };
}

/** Opens the source for a copier. Only that asks for archived objects. */
export function openSourceToCopy({ settings, profiles }: StoreConfig): Promise<Source> {
  const {
    restoreArchived,
    restoreDays: days = RESTORE_DEFAULTS.restoreDays,
    restoreTier: tier = RESTORE_DEFAULTS.restoreTier,
  } = settings;
  return openSource(settings, profiles.source, {
    restore: restoreArchived ? { days, tier } : undefined,
    defersContent: copiesOnServer(settings, profiles),
  });
}

export async function openChangeFeed(location: Location): Promise<ChangeFeed> {
  if (location.type !== 'hdfs') throw new FerryError('unsupported', 'only a source at hdfs:// has a change feed');
  requireReadableCredentials(location);
  return new (await import('./fs/hdfs/edit-stream.ts')).EditStream(location);
}

export async function openDestination(config: StoreConfig): Promise<Destination> {
  const { settings, profiles } = config;
  const location = settings.destination;
  if (location.type === 'local') return openDestinationFolders(config);
  const profile = profiles.destinations[0] ?? {};
  requireReadableCredentials(location);
  if (isBucket(location)) return (await import('./object/open.ts')).openBucketDestination(location, settings, profile);
  return openServerDestination(location, profile, keepsModes(settings));
}

/** Opens each of the job's destinations as a source, so that it can be listed and read. */
export function openDestinationReaders(
  { settings, profiles }: Omit<StoreConfig, 'pools'>,
  options?: ReadOptions,
): Promise<Source[]> {
  const probed = destinationsOf(settings).slice(0, profiles.destinations.length);
  const all = { ...options, showsLinks: takesObjectsAsLinks(settings), ignoresXattrs: !readsXattrs(settings) };
  return Promise.all(
    probed.map((location, index) => openDestinationReader(location, profiles.destinations[index] as StoreProfile, all)),
  );
}

export async function openDestinationReader(
  location: DestinationLocation,
  profile: StoreProfile,
  options?: RemoteOptions,
): Promise<Source> {
  if (location.type === 'local') return openLocalDestinationReader(location, profile, options);
  return openRemoteSource(
    location,
    { side: 'dest', profile: {}, hasVersions: false },
    { ...options, showsAclSupport: true },
  );
}

/** Opens one destination folder or bucket for the manifest, or for the command `trash`. */
export async function openOwnFolderHolder(
  location: DestinationLocation,
  profile: StoreProfile,
  hasModes: boolean,
  storage?: StorageSettings,
): Promise<OwnFolderHolder> {
  if (location.type === 'local') return openLocalDestination(location, profile, hasModes);
  requireReadableCredentials(location);
  if (isBucket(location)) return (await import('./object/open.ts')).openObjectMover(location, storage);
  return openServerDestination(location, profile, hasModes);
}

/** Throws if the credentials are still encrypted, because this machine has another `ledgerSecret`. */
export function requireReadableCredentials(location: Location): void {
  if (!hasEncryptedCredentials(location)) return;
  const remedy = 'set the one that the job was submitted with, and restart the daemons';
  throw new FerryError('unavailable', `this machine's ledgerSecret cannot decrypt the job's credentials; ${remedy}`);
}

async function openSourceFolders(
  settings: JobSettings,
  profile: StoreProfile,
  options?: RemoteOptions,
): Promise<ManifestHolder[]> {
  const { source, symlinks, migrateVersions } = settings;
  if (source.type !== 'local') {
    const all = { ...options, showsLinks: takesObjectsAsLinks(settings), ignoresXattrs: !readsXattrs(settings) };
    const opened = await openRemoteSource(source, { side: 'src', profile, hasVersions: migrateVersions }, all);
    return [{ source: opened, prefix: source.prefix, isLocal: false }];
  }
  const followLinksExceptInto =
    symlinks === 'follow' ? destinationFoldersOf(settings).map(({ prefix }) => prefix) : undefined;
  const profiles = [profile, ...(profile.overflow ?? [])];
  return sourceFoldersOf(settings).map((folder, index) => ({
    source: openLocalSource(folder, profiles[index] as StoreProfile, {
      followLinksExceptInto,
      showsOwners: options?.showsOwners,
    }),
    prefix: folder.prefix,
    isLocal: true,
  }));
}

async function joinFolders(settings: JobSettings, folders: readonly ManifestHolder[]): Promise<Source> {
  const source =
    folders.length === 1
      ? (folders[0] as ManifestHolder).source
      : new (await import('./pools/pooled-source.ts')).PooledSource(folders);
  if (!usesSourceManifests(settings)) return source;
  const { destination } = settings;
  const takesIds =
    featuresOf(destination.type).includes('owner') && !hasOwnerNames(destination.type) && !isBucket(destination);
  return checkedAgainstManifests(source, !takesIds);
}

/** A folder that `update` has added is left out until it has been probed. */
function openDestinationFolders({ settings, profiles, pools }: StoreConfig): Destination {
  const locations = destinationFoldersOf(settings);
  const folders = locations.slice(0, profiles.destinations.length).map((location, index): DestinationFolder => ({
    index,
    prefix: new Prefix(location.prefix),
    destination: openLocalDestination(location, profiles.destinations[index] as StoreProfile, keepsModes(settings)),
    freeSpace: new FreeSpaceGuard(location.prefix, pools),
  }));
  const [first] = folders;
  const isOneFolderOutsidePools = first !== undefined && locations.length === 1 && first.freeSpace.pool === undefined;
  return isOneFolderOutsidePools ? first.destination : new PooledDestination(folders);
}

async function openRemoteSource(
  location: Exclude<Location, LocalLocation>,
  { side, profile, hasVersions }: { side: KeyPrefix; profile: StoreProfile; hasVersions: boolean },
  options?: RemoteOptions,
): Promise<Source> {
  requireReadableCredentials(location);
  if (location.type === 'http') return new (await import('./http-list/list-source.ts')).ListSource(location, profile);
  if (isBucket(location))
    return (await import('./object/open.ts')).openBucketSource(
      location,
      { ...options, hasVersions },
      options?.showsLinks,
    );
  return openServerSource(location, side, options);
}
