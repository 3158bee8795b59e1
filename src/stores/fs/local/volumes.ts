// The volumes that hold a job's folder and what lies below it.

import { existsSync, realpathSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { bytesOf, parentOf, pathFrom, ROOT, withAncestors, type RelativePath } from '../../../model/relative-path.ts';
import type { FolderVolumes } from '../../../model/store-profile.ts';
import { mountPointChange, formatFolder, volumeChange, type Volume } from '../../../model/volume.ts';
import { asFolder, isShare, type Mount, mountHolding, readMounts } from '../../../system/mount-table.ts';
import { hasServerInodes, volumeIdOf } from '../../../system/volume-id.ts';
import { isNotFound } from './system-errors.ts';

/** File systems mount their snapshots in these when someone looks, and unmount them later. */
const SNAPSHOT_FOLDERS = /(^|\/)\.(zfs|snapshot)\//;

/** Whether the job goes into a directory. What its filters leave out may be mounted or not. */
export type Walks = (directory: RelativePath) => boolean;

/** A folder that does not exist yet counts as lying on the volume that it would be made on. */
export function volumesOf(folder: string, walks: Walks): FolderVolumes {
  const realPath = realFolderOf(folder);
  const top = volumeAt(realPath);
  const paths = readMounts().flatMap(({ mountPoint }) => walkedPathTo(mountPoint, realPath, walks) ?? []);
  return { realPath, top, below: Object.fromEntries(paths.map((path) => [path, volumeAt(`${realPath}${path}/`)])) };
}

/** Where a mount point lies below a folder. Undefined unless it does, and the job goes there. */
export function walkedPathTo(mountPoint: string, realPath: string, walks: Walks): RelativePath | undefined {
  if (mountPoint === realPath || !mountPoint.startsWith(realPath)) return undefined;
  const path = mountPoint.slice(realPath.length, -1) as RelativePath;
  const isWalked = withAncestors([path]).every((directory) => directory === ROOT || walks(directory));
  return isWalked && !SNAPSHOT_FOLDERS.test(`${path}/`) ? path : undefined;
}

/** The volume that holds a folder without links, or would if it were made. */
export function volumeAt(realPath: string): Volume {
  let nearest = realPath;
  let inode = inodeOf(nearest);
  while (inode === undefined) inode = inodeOf((nearest = asFolder(dirname(nearest))));
  const mount = mountAt(nearest);
  const { mountPoint, root } = mount;
  const hasInode = nearest === realPath && hasServerInodes(mount);
  return { mountPoint, root, id: volumeIdOf(mount, bytesOf(nearest as RelativePath)), ...(hasInode && { inode }) };
}

export function mountAt(realPath: string): Mount {
  // In a chroot, the table may lack the root.
  const unlisted = { mountPoint: '/', root: '/', device: '', type: 'unlisted', source: '', options: [] };
  return mountHolding(readMounts(), realPath) ?? unlisted;
}

/** How the folder itself has changed, as `volumeChange` words it. */
export function topChange(folder: string, known: FolderVolumes): string | undefined {
  const realPath = realFolderOf(folder);
  const moved = `led to ${formatFolder(known.realPath)} and now leads to ${formatFolder(realPath)}; put the link back`;
  return volumeChange(known.top, volumeAt(realPath)) ?? (realPath === known.realPath ? undefined : moved);
}

/** The same for one mount point below it. */
export function changeBelow(known: FolderVolumes, path: RelativePath): string | undefined {
  const before = known.below[path];
  const change = before && volumeChange(before, volumeAt(`${known.realPath}${path}/`));
  return change && `holds ${formatFolder(path)}, which ${change}`;
}

export function firstChange(folder: string, known: FolderVolumes): string | undefined {
  const paths = Object.keys(known.below) as RelativePath[];
  return paths.reduce((change, path) => change ?? changeBelow(known, path), topChange(folder, known));
}

/** For a directory that the job did not know as a mount point. What the system mounts on demand is no change. */
export function newMountChange(known: FolderVolumes, path: RelativePath): string | undefined {
  const mount = mountAt(`${known.realPath}${path}/`);
  if (mount.mountPoint !== `${known.realPath}${path}/` || SNAPSHOT_FOLDERS.test(`${path}/`)) return undefined;
  const above = mountAt(asFolder(known.realPath + parentOf(path)));
  const isOnDemand = above.type === 'autofs' || (above.type === mount.type && isShare(mount));
  return isOnDemand ? undefined : `has a new mount at ${formatFolder(path)}; unmount it`;
}

/** Ledger format 3 knew a folder only by the topmost folder above it on the same device. */
export function deviceTopChange(folder: string, knownTop: string): string | undefined {
  let top = realPathSoFar(folder);
  while (!existsSync(top)) top = dirname(top);
  const { dev } = statSync(top);
  while (top !== '/' && statSync(dirname(top)).dev === dev) top = dirname(top);
  return top === knownTop ? undefined : mountPointChange(pathFrom(knownTop), pathFrom(top));
}

/** Without links as far as it exists. */
export function realPathSoFar(path: string): string {
  if (existsSync(path)) return realpathSync.native(path);
  const parent = dirname(path);
  return asFolder(realPathSoFar(parent)) + path.slice(asFolder(parent).length).replace(/\/$/, '');
}

/** The same, one character for each byte and with a final `/`. */
export function realFolderOf(folder: string): string {
  return asFolder(pathFrom(realPathSoFar(folder)));
}

/** The final `/` makes an automounter mount the folder. */
function inodeOf(folder: string): string | undefined {
  try {
    return String(statSync(bytesOf(folder as RelativePath), { bigint: true }).ino);
  } catch (error) {
    if (isNotFound(error)) return undefined;
    throw error;
  }
}
