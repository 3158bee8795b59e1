// Tells whether two paths lead to one folder, or to one inside the other. The job file's check compares only their
// spelling, but symbolic links, bind mounts and second mounts of a share can hide the same mistake.

import { existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { FerryError, type Side } from '../../../model/ferry-error.ts';
import type { LocalLocation } from '../../../model/location.ts';
import { formatFolder } from '../../../model/volume.ts';
import { isShare, type Mount, readMounts } from '../../../system/mount-table.ts';
import { AS_BIGINT } from './file-calls.ts';
import { mountAt, realFolderOf, realPathSoFar, walkedPathTo, type Walks } from './volumes.ts';

const PLAIN_DISK_TYPES = ['ext4', 'xfs', 'btrfs', 'f2fs', 'zfs', 'tmpfs'];

/** Everything by which a folder can be recognised under another path. */
interface FolderLocation {
  /** The folder as a message names it. */
  readonly subject: string;
  readonly realPath: string;
  readonly pathsOnDevices: readonly string[];
  /** The folder's device, unless that may show another file system's inodes, as a share, FUSE or an overlay may. */
  readonly plainDisk: string | undefined;
  /** The inode of the folder itself, if it exists. */
  readonly ownInode: string | undefined;
  /** The inodes of the folder and of each folder above it. */
  readonly inodes: ReadonlySet<string | undefined>;
}

/** Throws if any two of a job's folders overlap. */
export function refuseOverlap(
  sources: readonly LocalLocation[],
  destinations: readonly LocalLocation[],
  walks: Walks,
): void {
  const all = [
    ...sources.map((folder) => locate('source', folder, walks)),
    ...destinations.map((folder) => locate('destination', folder, walks)),
  ];
  for (const [index, own] of all.entries()) for (const other of all.slice(0, index)) refuseOverlapOf(own, other);
}

function refuseOverlapOf(a: FolderLocation, b: FolderLocation): void {
  if (areNested(a.realPath, b.realPath))
    throw overlapError(`links put ${a.subject} and ${b.subject} one inside the other`);
  const sharesDevice = a.pathsOnDevices.some((one) => b.pathsOnDevices.some((other) => areNested(one, other)));
  const holds = (outer: FolderLocation, inner: FolderLocation): boolean =>
    outer.ownInode !== undefined && inner.inodes.has(outer.ownInode);
  // Two pools that one job has filled may have equal inode numbers, with times from the same tick of the clock.
  const areOnTwoDisks = a.plainDisk !== undefined && b.plainDisk !== undefined && a.plainDisk !== b.plainDisk;
  const sharesInode = !areOnTwoDisks && (holds(a, b) || holds(b, a));
  if (sharesDevice || sharesInode)
    throw overlapError(`mounts make ${a.subject} and ${b.subject} one folder, or put one inside the other`);
}

function locate(side: Side, { prefix }: LocalLocation, walks: Walks): FolderLocation {
  const realPath = realFolderOf(prefix);
  const inodes = new Set<string | undefined>();
  for (let path = realPathSoFar(prefix); path !== '/'; path = dirname(path)) inodes.add(inodeKeyOf(path));
  const subject = `the ${side} ${formatFolder(realPath)}`;
  const { type, device } = mountAt(realPath);
  return {
    subject,
    realPath,
    pathsOnDevices: pathsOnDevicesOf(realPath, walks),
    plainDisk: PLAIN_DISK_TYPES.includes(type) ? device : undefined,
    ownInode: inodeKeyOf(prefix),
    inodes,
  };
}

export function overlapError(detail: string): FerryError {
  return new FerryError('usage', `${detail}; choose another destination`);
}

function areNested(a: string, b: string): boolean {
  return a.startsWith(b) || b.startsWith(a);
}

/** Returns the folder and each mount below it, as a device and a path within that device's file system. */
function pathsOnDevicesOf(realPath: string, walks: Walks): string[] {
  const top = mountAt(realPath);
  const below = readMounts().filter(({ mountPoint }) => walkedPathTo(mountPoint, realPath, walks) !== undefined);
  return [pathOnDeviceOf(top) + realPath.slice(top.mountPoint.length), ...below.map(pathOnDeviceOf)];
}

/**
 * Mounts of different folders of one share may have one device and the root `/`. Their mount sources tell them apart.
 */
function pathOnDeviceOf(mount: Mount): string {
  return mount.device + (isShare(mount) ? mount.source.replace(/\/$/, '') : '') + mount.root;
}

/** The key leaves out the device: a share shows the inodes of its server's disk under a device of its own. */
function inodeKeyOf(folder: string): string | undefined {
  if (!existsSync(folder)) return undefined;
  const { ino, ctimeNs, nlink } = statSync(folder, AS_BIGINT);
  // New file systems of one kind have the same root inode, so a time in whole seconds is too weak as evidence.
  return ctimeNs % 1_000_000_000n === 0n ? undefined : `${ino} ${ctimeNs} ${nlink}`;
}
