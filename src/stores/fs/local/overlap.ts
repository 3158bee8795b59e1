// Whether two paths lead to one folder, or to one inside the other. The job file has had this check by spelling, but
// links, bind mounts and second mounts of a share can hide the same mistake.

import { existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { FerryError, type Side } from '../../../model/ferry-error.ts';
import type { LocalLocation } from '../../../model/location.ts';
import { formatFolder } from '../../../model/volume.ts';
import { isShare, type Mount, readMounts } from '../../../system/mount-table.ts';
import { AS_BIGINT } from './file-calls.ts';
import { mountAt, realFolderOf, realPathSoFar, walkedPathTo, type Walks } from './volumes.ts';

/** All that may show a folder to be another one. */
interface Footprint {
  readonly subject: string;
  readonly realPath: string;
  readonly onDevices: readonly string[];
  /** Of the folder itself, if it exists, and of it and each one above it. */
  readonly ownInode: string | undefined;
  readonly inodes: ReadonlySet<string | undefined>;
}

/** Throws if a destination folder overlaps the source, or another of the destination's folders. */
export function refuseOverlap(
  source: LocalLocation | undefined,
  destinations: readonly LocalLocation[],
  walks: Walks,
): void {
  const earlier = source === undefined ? [] : [footprintOf('source', source, walks)];
  for (const destination of destinations) {
    const own = footprintOf('destination', destination, walks);
    for (const other of earlier) refusePair(own, other);
    earlier.push(own);
  }
}

function refusePair(a: Footprint, b: Footprint): void {
  if (nests(a.realPath, b.realPath)) throw overlapError(`links put ${a.subject} and ${b.subject} one inside the other`);
  const sharesDevice = a.onDevices.some((one) => b.onDevices.some((other) => nests(one, other)));
  const holds = (outer: Footprint, inner: Footprint): boolean =>
    outer.ownInode !== undefined && inner.inodes.has(outer.ownInode);
  if (sharesDevice || holds(a, b) || holds(b, a))
    throw overlapError(`mounts make ${a.subject} and ${b.subject} one folder, or put one inside the other`);
}

function footprintOf(side: Side, { prefix }: LocalLocation, walks: Walks): Footprint {
  const realPath = realFolderOf(prefix);
  const inodes = new Set<string | undefined>();
  for (let path = realPathSoFar(prefix); path !== '/'; path = dirname(path)) inodes.add(inodeOf(path));
  const subject = `the ${side} ${formatFolder(realPath)}`;
  return { subject, realPath, onDevices: foldersOnDevices(realPath, walks), ownInode: inodeOf(prefix), inodes };
}

export function overlapError(detail: string): FerryError {
  return new FerryError('usage', `${detail}; check destPrefix`);
}

function nests(a: string, b: string): boolean {
  return a.startsWith(b) || b.startsWith(a);
}

/** The folder and each mount below it, as a device and a path within that device's file system. */
function foldersOnDevices(realPath: string, walks: Walks): string[] {
  const top = mountAt(realPath);
  const below = readMounts().filter(({ mountPoint }) => walkedPathTo(mountPoint, realPath, walks) !== undefined);
  return [placeOnDevice(top) + realPath.slice(top.mountPoint.length), ...below.map(placeOnDevice)];
}

/** Mounts of different folders of one share may have one device and the root `/`. Their sources tell them apart. */
function placeOnDevice(mount: Mount): string {
  return mount.device + (isShare(mount) ? mount.source.replace(/\/$/, '') : '') + mount.root;
}

/** A share shows the inode numbers and change times of its server's disk, under a device of its own. */
function inodeOf(folder: string): string | undefined {
  if (!existsSync(folder)) return undefined;
  const { ino, ctimeNs, nlink } = statSync(folder, AS_BIGINT);
  // New file systems of one kind have the same root inode, and whole seconds may well agree.
  return ctimeNs % 1_000_000_000n === 0n ? undefined : `${ino} ${ctimeNs} ${nlink}`;
}
