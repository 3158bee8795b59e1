// What a run remembers of a folder, and how it tells that a path no longer leads there.

import { statfsSync } from 'node:fs';
import { hostname } from 'node:os';
import type { FolderProfile, FolderTraits } from '../../../model/store-profile.ts';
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

export function otherHostOf({ host }: FolderProfile): string | undefined {
  return host === hostname() ? undefined : host;
}

/** On the machine that took the anchor. It completes a sentence whose subject is the folder. */
export function changeSince(profile: FolderProfile, folder: string): string | undefined {
  return profile.volumes === undefined
    ? deviceTopChange(folder, profile.mountPoint ?? '/')
    : firstChange(folder, profile.volumes);
}

/** The same on any other machine. */
export function differenceFromHost(profile: FolderProfile, folder: string): string | undefined {
  const realPath = realFolderOf(folder);
  for (const [path, there] of [['', profile] as const, ...Object.entries(profile.identityBelow ?? {})]) {
    const difference = differenceOf(folderIdentityOf(realPath + (path && `${path}/`)), there);
    if (difference === undefined) continue;
    const subject = path === '' ? '' : `holds ${formatFolder(path)}, which `;
    return `${subject}is not the folder that ${profile.host} sees, since ${difference}; mount the same share`;
  }
  return undefined;
}
