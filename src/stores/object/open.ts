import type { JobSettings } from '../../model/job.ts';
import { takesObjectsAsLinks } from '../../model/job-policy.ts';
import type { BucketLocation } from '../../model/location.ts';
import type { StoreProfile } from '../../model/store-profile.ts';
import { Bucket } from './bucket.ts';
import type { DialectOpener } from './dialect.ts';
import { BucketDestination } from './object-destination.ts';
import { ObjectMover } from './object-mover.ts';
import { BucketSource, type BucketSourceOptions } from './object-source.ts';
import { StoragePolicy, type StorageSettings } from './storage-policy.ts';

/** The build includes every module whose path fits the pattern, so a new folder needs no line here. */
async function openBucket(location: BucketLocation, showsLinks = false): Promise<Bucket> {
  const { openDialect }: { openDialect: DialectOpener } = await import(`./${location.type}/open-dialect.ts`);
  return new Bucket(location, await openDialect(location), showsLinks);
}

export async function openBucketSource(
  location: BucketLocation,
  options: BucketSourceOptions,
  showsLinks = false,
): Promise<BucketSource> {
  return new BucketSource(await openBucket(location, showsLinks), options);
}

export async function openBucketDestination(
  location: BucketLocation,
  settings: JobSettings,
  profile: StoreProfile,
): Promise<BucketDestination> {
  return new BucketDestination(await openBucket(location, takesObjectsAsLinks(settings)), settings, profile);
}

export async function openObjectMover(location: BucketLocation, storage: StorageSettings = {}): Promise<ObjectMover> {
  const bucket = await openBucket(location);
  return new ObjectMover(bucket, new StoragePolicy(bucket, storage));
}
