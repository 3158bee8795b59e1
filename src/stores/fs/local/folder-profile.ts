// What a run remembers of a folder, and how it tells that a path no longer leads there.

import { statfsSync } from 'node:fs';
import { hostname } from 'node:os';
import type { FolderAnchor, FolderTraits } from '../../../model/store-profile.ts';
import { shownFolder } from '../../../model/volume.ts';
import { isLocalDisk } from '../../../system/file-system-types.ts';
import { differenceOf, likenessOf } from './folder-identity.ts';
import { deviceTopChange, firstChange, realFolderOf, volumesOf, type Walks } from './volumes.ts';

export type DestinationAnchor = FolderAnchor & FolderTraits;

export function anchorOf(folder: string, walks: Walks): FolderAnchor {
  const volumes = volumesOf(folder, walks);
  const below = Object.keys(volumes.below).map((path) => [path, likenessOf(`${volumes.realPath}${path}/`)]);
  return {
    ...likenessOf(volumes.realPath),
    isLocalDisk: isLocalDisk(statfsSync(folder).type),
    volumes,
    likenessBelow: Object.fromEntries(below),
  };
}

export function otherHostOf({ host }: FolderAnchor): string | undefined {
  return host === hostname() ? undefined : host;
}

/** On the machine that took the anchor. It completes a sentence whose subject is the folder. */
export function changeSince(anchor: FolderAnchor, folder: string): string | undefined {
  return anchor.volumes === undefined
    ? deviceTopChange(folder, anchor.mountPoint ?? '/')
    : firstChange(folder, anchor.volumes);
}

/** The same on any other machine. */
export function differenceFromHost(anchor: FolderAnchor, folder: string): string | undefined {
  const realPath = realFolderOf(folder);
  for (const [path, there] of [['', anchor] as const, ...Object.entries(anchor.likenessBelow ?? {})]) {
    const difference = differenceOf(likenessOf(realPath + (path && `${path}/`)), there);
    if (difference === undefined) continue;
    const subject = path === '' ? '' : `holds ${shownFolder(path)}, which `;
    return `${subject}is not the folder that ${anchor.host} sees, since ${difference}; mount the same share`;
  }
  return undefined;
}
