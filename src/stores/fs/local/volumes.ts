// Finds the volumes that hold a job's folder and the mounts below it, and describes how they have changed. Each
// description completes a sentence whose subject is the folder, and is undefined if nothing has changed.

import { existsSync, realpathSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { bytesOf, parentOf, pathFrom, ROOT, withAncestors, type RelativePath } from '../../../model/relative-path.ts';
import type { FolderVolumes } from '../../../model/store-profile.ts';
import { mountPointChange, formatFolder, volumeChange, type Volume } from '../../../model/volume.ts';
import { asFolder, isShare, type Mount, mountHolding, readMounts } from '../../../system/mount-table.ts';
import { hasServerInodes, volumeIdOf } from '../../../system/volume-id.ts';
import { isNotFound } from './system-errors.ts';

/** File systems mount their snapshots in these directories when someone opens them, and unmount them later. */
const SNAPSHOT_FOLDERS = /(^|\/)\.(zfs|snapshot)\//;

/** Whether the job enters a directory. It does not matter what is mounted in one that its filters leave out. */
export type Walks = (directory: RelativePath) => boolean;

/** A folder that does not exist yet counts as lying on the volume that it would be made on. */
export function volumesOf(folder: string, walks: Walks): FolderVolumes {
  const realPath = realFolderOf(folder);
  const top = volumeAt(realPath);
  const paths = readMounts().flatMap(({ mountPoint }) => walkedPathTo(mountPoint, realPath, walks) ?? []);
  return { realPath, top, below: Object.fromEntries(paths.map((path) => [path, volumeAt(`${realPath}${path}/`)])) };
}

/** Returns the path of a mount point below a folder. It is undefined if the mount is elsewhere, or the job skips it. */
export function walkedPathTo(mountPoint: string, realPath: string, walks: Walks): RelativePath | undefined {
  if (mountPoint === realPath || !mountPoint.startsWith(realPath)) return undefined;
  const path = mountPoint.slice(realPath.length, -1) as RelativePath;
  const isWalked = withAncestors([path]).every((directory) => directory === ROOT || walks(directory));
  return isWalked && !SNAPSHOT_FOLDERS.test(`${path}/`) ? path : undefined;
}

/** Returns the volume that holds a folder, or that would hold it if it were made. The path has no symbolic links. */
export function volumeAt(realPath: string): Volume {
  let nearest = realPath;
  let inode = inodeOf(nearest);
  while (inode === undefined) {
    nearest = asFolder(dirname(nearest));
    inode = inodeOf(nearest);
  }
  const mount = mountAt(nearest);
  const { mountPoint, root } = mount;
  const hasInode = nearest === realPath && hasServerInodes(mount);
  const id = volumeIdOf(mount, bytesOf(nearest as RelativePath));
  return hasInode ? { mountPoint, root, id, inode } : { mountPoint, root, id };
}

export function mountAt(realPath: string): Mount {
  // In a chroot, the mount table may lack the root.
  const unlisted = { mountPoint: '/', root: '/', device: '', type: 'unlisted', source: '', options: [] };
  return mountHolding(readMounts(), realPath) ?? unlisted;
}

/** Describes how the folder itself has changed. */
export function topChange(folder: string, known: FolderVolumes): string | undefined {
  const realPath = realFolderOf(folder);
  const moved = `led to ${formatFolder(known.realPath)} and now leads to ${formatFolder(realPath)}; put the link back`;
  return volumeChange(known.top, volumeAt(realPath)) ?? (realPath === known.realPath ? undefined : moved);
}

/** Describes how one known mount point below the folder has changed. */
export function changeBelow(known: FolderVolumes, path: RelativePath): string | undefined {
  const before = known.below[path];
  const change = before && volumeChange(before, volumeAt(`${known.realPath}${path}/`));
  return change && `holds ${formatFolder(path)}, which ${change}`;
}

/** Describes the first change to the folder or to a known mount point below it. */
export function firstChange(folder: string, known: FolderVolumes): string | undefined {
  const paths = Object.keys(known.below) as RelativePath[];
  return paths.reduce((change, path) => change ?? changeBelow(known, path), topChange(folder, known));
}

/** Describes a mount at a directory that was no mount point. A mount that the system makes on demand is no change. */
export function newMountChange(known: FolderVolumes, path: RelativePath): string | undefined {
  const mount = mountAt(`${known.realPath}${path}/`);
  if (mount.mountPoint !== `${known.realPath}${path}/` || SNAPSHOT_FOLDERS.test(`${path}/`)) return undefined;
  const above = mountAt(asFolder(known.realPath + parentOf(path)));
  const isOnDemand = above.type === 'autofs' || (above.type === mount.type && isShare(mount));
  return isOnDemand ? undefined : `has a new mount at ${formatFolder(path)}; unmount it`;
}

/** For a profile from ledger format 3, which holds only the topmost folder on the same device as the job's. */
export function deviceTopChange(folder: string, knownTop: string): string | undefined {
  let top = realPathSoFar(folder);
  while (!existsSync(top)) top = dirname(top);
  const { dev } = statSync(top);
  while (top !== '/' && statSync(dirname(top)).dev === dev) top = dirname(top);
  return top === knownTop ? undefined : mountPointChange(pathFrom(knownTop), pathFrom(top));
}

/** Resolves the symbolic links in the part of the path that exists. */
export function realPathSoFar(path: string): string {
  if (existsSync(path)) return realpathSync.native(path);
  const parent = dirname(path);
  return asFolder(realPathSoFar(parent)) + path.slice(asFolder(parent).length).replace(/\/$/, '');
}

/** Like `realPathSoFar`. The result has one character for each byte, and a final `/`. */
export function realFolderOf(folder: string): string {
  return asFolder(pathFrom(realPathSoFar(folder)));
}

/** `folder` ends with `/`, which makes an automounter mount it. */
function inodeOf(folder: string): string | undefined {
  try {
    return String(statSync(bytesOf(folder as RelativePath), { bigint: true }).ino);
  } catch (error) {
    if (isNotFound(error)) return undefined;
    throw error;
  }
}
