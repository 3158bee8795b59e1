import type { JobSettings } from '../../model/job.ts';
import type { BucketLocation } from '../../model/location.ts';
import type { StoreProfile } from '../../model/store-profile.ts';
import { Bucket } from './bucket.ts';
import type { Dialect } from './dialect.ts';
import { BucketDestination } from './object-destination.ts';
import { BucketSource } from './object-source.ts';

const DIALECTS: Readonly<Record<BucketLocation['type'], (location: BucketLocation) => Promise<Dialect>>> = {
  s3: async (location) => (await import('./s3/s3-dialect.ts')).s3Dialect(location),
  oss: async (location) => (await import('./oss/oss-dialect.ts')).ossDialect(location),
  azure: async (location) => (await import('./azure/azure-dialect.ts')).azureDialect(location),
};

async function openBucket(location: BucketLocation): Promise<Bucket> {
  return new Bucket(location, await DIALECTS[location.type](location));
}

export async function openBucketSource(location: BucketLocation, hasVersions: boolean): Promise<BucketSource> {
  return new BucketSource(await openBucket(location), hasVersions);
}

export async function openBucketDestination(
  location: BucketLocation,
  settings: JobSettings,
  profile: StoreProfile,
): Promise<BucketDestination> {
  return new BucketDestination(await openBucket(location), settings, profile);
}
