// Compares the metadata of a copy with that of its original, without writing anything.

import { statfsSync } from 'node:fs';
import { destinationsOf, type JobSettings } from '../model/job.ts';
import { isBucket, type DestinationLocation } from '../model/location.ts';
import { FEATURES, type Feature, type Metadata, type TargetMetadata } from '../model/metadata.ts';
import { describeDifference, differingXattrs } from '../model/permissions.ts';
import { featuresOf, hasOwnerNames } from '../model/store-types.ts';
import { POSIX_ACL } from '../system/acl.ts';
import { hasFixedModes, isLocalDisk, isNfs } from '../system/file-system-types.ts';
import { callAsync } from '../system/libc.ts';
import { getXattr } from '../system/xattr.ts';
import type { FileStat } from './contract/store.ts';
import { isSquashedRoot } from './fs/local/attributes.ts';

/** What a folder's file system cannot hold, and whether it is an NFS mount. */
interface FolderLimits {
  readonly lacking: readonly Feature[];
  readonly isNfs: boolean;
}

/**
 * Only setting metadata shows for certain whether it can be kept. So a difference is excused wherever the destination or the
 * credentials may be the reason for it, unless `preserve` names the feature.
 */
export class MetadataComparison {
  readonly #settings: JobSettings;
  readonly #limits = new Map<string, Promise<FolderLimits>>();

  constructor(settings: JobSettings) {
    this.#settings = settings;
  }

  /** Returns words that follow "the copy has", or undefined if the copy is as the job would have made it. */
  async difference({ metadata, destinationIndex = 0 }: FileStat, target: TargetMetadata): Promise<string | undefined> {
    const { preserve } = this.#settings;
    if (metadata === undefined)
      return preserve.includes('mode') || preserve.includes('owner') ? 'no mode or owner' : undefined;
    if (describeDifference(metadata, target, []) === undefined) return undefined;
    const excused = await this.#mayLack(
      destinationsOf(this.#settings)[destinationIndex] as DestinationLocation,
      metadata,
      target,
    );
    const isKeptElsewhere = (feature: Feature): boolean =>
      !featuresOf(this.#settings.destination.type).includes(feature);
    const isNamed = (feature: Feature): boolean =>
      feature !== 'symlink' && preserve.includes(feature) && !isKeptElsewhere(feature);
    return describeDifference(
      metadata,
      target,
      excused.filter((feature) => !isNamed(feature)),
    );
  }

  /** Whether the destination folder may be unable to hold hard links. */
  async mayLackHardLinks(destinationIndex = 0): Promise<boolean> {
    const { type, prefix } = destinationsOf(this.#settings)[destinationIndex] as DestinationLocation;
    if (type !== 'local') return true;
    return (
      !this.#settings.preserve.includes('hardlinks') && (await this.#limitsOf(prefix)).lacking.includes('hardlinks')
    );
  }

  async #mayLack(location: DestinationLocation, copy: Metadata, { original }: TargetMetadata): Promise<Feature[]> {
    const lacking = FEATURES.filter((feature) => !featuresOf(location.type).includes(feature));
    if (isBucket(location)) return lacking;
    // A store may have POSIX ACLs, NFSv4 ACLs or none, and neither kind can stand for the other.
    if (original.nfs4Acl ? copy.nfs4Acl === undefined : original.acl?.length && copy.acl === undefined)
      lacking.push('acl');
    if (location.type !== 'local' && hasOwnerNames(location.type)) {
      // A cluster may have attributes turned off, and only its superuser sees attributes outside `user.`.
      const hasOnlyOtherXattrs = differingXattrs(copy.xattrs, original.xattrs).every(
        (name) => !name.startsWith('user.'),
      );
      if (copy.xattrs === undefined || hasOnlyOtherXattrs) lacking.push('xattr');
      const user = location.type === 'hdfs' ? location.user : location.credentials.accessKey;
      // With Kerberos, the cluster's own rules say which user a principal is.
      const usesKerberos =
        location.type === 'hdfs' ? location.hadoop?.usesKerberos || location.credentials?.keytab : !user;
      return copy.owner?.user === user || usesKerberos ? [...lacking, 'owner'] : lacking;
    }
    const principals = [original.owner?.user, original.owner?.group];
    if (principals.some((principal) => typeof principal === 'string')) lacking.push('owner');
    if (original.acl?.some(({ principal }) => typeof principal === 'string')) lacking.push('acl');
    if (location.type !== 'local')
      return location.type !== 'hdfs' && location.credentials.accessKey === 'root' ? lacking : [...lacking, 'owner'];
    const limits = await this.#limitsOf(location.prefix);
    const isRoot = process.geteuid?.() === 0 && !(limits.isNfs && isSquashedRoot(copy));
    return [...lacking, ...limits.lacking, ...(isRoot ? [] : (['owner', 'setid'] as const))];
  }

  #limitsOf(folder: string): Promise<FolderLimits> {
    const limits = this.#limits.get(folder) ?? readLimits(folder);
    this.#limits.set(folder, limits);
    return limits;
  }
}

async function readLimits(folder: string): Promise<FolderLimits> {
  const { type } = statfsSync(folder);
  const lacks = async (name: string): Promise<boolean> =>
    (await getXattr(callAsync, { path: folder, followsLink: true }, name).catch(() => undefined)) === 'unsupported';
  const lacking: Feature[] = hasFixedModes(type) ? ['mode', 'owner', 'setid', 'acl', 'hardlinks'] : [];
  if (!isNfs(type) && (await lacks(POSIX_ACL))) lacking.push('acl');
  if (await lacks('user.ferry')) lacking.push('xattr');
  // A mount passes on no attribute in `security.`, which capabilities are.
  if (!isLocalDisk(type)) lacking.push('setid');
  return { lacking, isNfs: isNfs(type) };
}
