// Takes the profile of a local folder, and tells whether the folder's path still leads to the same volumes.

import { statfsSync } from 'node:fs';
import { hostname } from 'node:os';
import type { FolderIdentity, FolderProfile, FolderTraits } from '../../../model/store-profile.ts';
import { formatFolder } from '../../../model/volume.ts';
import { isLocalDisk } from '../../../system/file-system-types.ts';
import { differenceOf, folderIdentityOf } from './folder-identity.ts';
import { deviceTopChange, firstChange, realFolderOf, volumesOf, type Walks } from './volumes.ts';

export type DestinationProfile = FolderProfile & FolderTraits;

export function profileOf(folder: string, walks: Walks): FolderProfile {
  const volumes = volumesOf(folder, walks);
  const below = Object.keys(volumes.below).map((path) => [path, folderIdentityOf(`${volumes.realPath}${path}/`)]);
  return {
    ...folderIdentityOf(volumes.realPath),
    isLocalDisk: isLocalDisk(statfsSync(folder).type),
    volumes,
    identityBelow: Object.fromEntries(below),
  };
}

/** Returns the machine that took the profile, if that is not this one. */
export function otherHostOf({ host }: FolderProfile): string | undefined {
  return host === hostname() ? undefined : host;
}

/**
 * Says how the folder has changed, on the machine that took the profile. The text completes a sentence whose subject
 * is the folder.
 */
export function changeSince(profile: FolderProfile, folder: string): string | undefined {
  return profile.volumes === undefined
    ? deviceTopChange(folder, profile.mountPoint ?? '/')
    : firstChange(folder, profile.volumes);
}

/** Like `changeSince`, on any other machine. */
export function differenceFromHost(profile: FolderProfile, folder: string): string | undefined {
  const realPath = realFolderOf(folder);
  const identities: [string, FolderIdentity][] = [['', profile], ...Object.entries(profile.identityBelow ?? {})];
  for (const [path, there] of identities) {
    const difference = differenceOf(folderIdentityOf(realPath + (path && `${path}/`)), there);
    if (difference === undefined) continue;
    const subject = path === '' ? '' : `holds ${formatFolder(path)}, which `;
    return `${subject}is not the folder that ${profile.host} sees, since ${difference}; mount the same share`;
  }
  return undefined;
}
