// What a job keeps besides content and times. It follows from the job's settings and from what its stores can do.

import { isAudit, type JobSettings } from './job.ts';
import { isBucket, type BucketLocation, type Location } from './location.ts';
import { preserves } from './metadata.ts';
import { hasStableIds, type StoreProfile, type StoreProfiles } from './store-profile.ts';
import { featuresOf } from './store-types.ts';

/** Whether the store's modes decide who may use its files. Buckets, FTP and HTTP have access rules of their own. */
export function hasModes(location: Location): boolean {
  return featuresOf(location.type).includes('mode') && !isBucket(location);
}

/** Whether each copy gets the mode of its source, and so must be private until then. */
export function keepsModes(settings: JobSettings): boolean {
  return hasModes(settings.source) && hasModes(settings.destination) && keepsMetadata(settings);
}

/**
 * Whether the job gives copies whatever metadata their sources have. A source without modes may have some in its objects
 * or in a manifest. Between two buckets, it is copied as it is, with the other headers.
 */
export function keepsMetadata({ source, destination, preserve }: JobSettings): boolean {
  const isPossible = source.type !== 'http' && featuresOf(destination.type).includes('mode');
  return isPossible && !(isBucket(source) && isBucket(destination)) && !preserve.includes('none');
}

export function keepsHardLinks({ destination, preserve }: JobSettings, profiles: StoreProfiles): boolean {
  const isPossible = featuresOf(destination.type).includes('hardlinks') && profiles.destinations.every(hasStableIds);
  return isPossible && preserves(preserve, 'hardlinks');
}

export function keepsHoles({ destination, preserve }: JobSettings): boolean {
  return featuresOf(destination.type).includes('sparse') && preserves(preserve, 'sparse');
}

/** Whether an object that is marked as a symbolic link counts as one. Otherwise it is a small file. */
export function takesObjectsAsLinks({ symlinks, migrateVersions }: JobSettings): boolean {
  return symlinks === 'preserve' && !migrateVersions;
}

/** Reading them costs a request for each file in HDFS. */
export function readsXattrs({ preserve, manifest }: JobSettings): boolean {
  return preserves(preserve, 'xattr') || manifest === true;
}

export function writesManifest(settings: JobSettings, profiles: StoreProfiles | undefined): boolean {
  if (isAudit(settings) || profiles === undefined) return false;
  return settings.manifest ?? profiles.destinations.some(({ isInPool }) => isInPool === true);
}

/** A child job copies a few files among those of its parent, and gives each a copy of its own. */
export function writesPacks(settings: JobSettings): boolean {
  return settings.pack === 'tar' && !isAudit(settings) && settings.parentName === undefined;
}

/** A bucket lists the time of the upload, and shows a change by its ETag. */
export function keepsPackTimes({ destination }: JobSettings, profile: StoreProfile | undefined): boolean {
  return !isBucket(destination) && profile?.keepsTimes !== false;
}

export function usesSourceManifests({ source, srcManifest }: JobSettings): boolean {
  return source.type !== 'http' && srcManifest !== 'ignore';
}

/** Whether the job has the destination's server fetch objects from the source, wherever it can verify the result. */
export function copiesOnServer({ source, destination, serverSideCopy }: JobSettings, profiles: StoreProfiles): boolean {
  if (!isBucket(source) || !isBucket(destination) || serverSideCopy === false) return false;
  const loginOf = ({ type, domain, region, credentials }: BucketLocation): string =>
    JSON.stringify([
      type,
      domain,
      region,
      Object.entries(credentials)
        .filter(([, value]) => value)
        .sort(),
    ]);
  const isOneService = loginOf(source) === loginOf(destination) && !source.customDomain && !destination.customDomain;
  const trustsChecksums = [source, destination].every((each) => each.connectionOptions.trustChecksums !== false);
  return isOneService && trustsChecksums && profiles.destinations[0]?.reportsChecksums === true;
}
