// Whether two paths lead to one folder, or to one inside the other. The job file has had this check by spelling, but
// links, bind mounts and second mounts of a share can hide the same mistake.

import { existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { FerryError } from '../../model/ferry-error.ts';
import type { LocalLocation } from '../../model/location.ts';
import { shownFolder } from '../../model/volume.ts';
import { type Mount, readMounts } from '../../system/mount-table.ts';
import { BIG } from './file-calls.ts';
import { mountAt, realFolderOf, realPathSoFar, walkedPathTo, type Walks } from './volumes.ts';

export function refuseOverlap(source: LocalLocation, destination: LocalLocation, walks: Walks): void {
  const [from, to] = [realFolderOf(source.prefix), realFolderOf(destination.prefix)];
  const subject = `the destination ${shownFolder(to)} and the source ${shownFolder(from)}`;
  if (nests(from, to)) throw overlap(`links put ${subject} one inside the other`);
  const written = foldersOnDevices(to, walks);
  const sharesDevice = foldersOnDevices(from, walks).some((read) => written.some((each) => nests(read, each)));
  if (sharesDevice || isAtOrAbove(source.prefix, destination.prefix) || isAtOrAbove(destination.prefix, source.prefix))
    throw overlap(`mounts make ${subject} one folder, or put one inside the other`);
}

export function overlap(detail: string): FerryError {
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
function placeOnDevice({ device, type, source, root }: Mount): string {
  return device + (/^(nfs|cifs|smb)/.test(type) ? source.replace(/\/$/, '') : '') + root;
}

/** A share shows the inode numbers and change times of its server's disk, under a device of its own. */
function isAtOrAbove(folder: string, other: string): boolean {
  if (!existsSync(folder)) return false;
  const own = statSync(folder, BIG);
  for (let path = realPathSoFar(other); path !== '/'; path = dirname(path)) {
    const found = statSync(path, { ...BIG, throwIfNoEntry: false });
    const isAlike = found?.ino === own.ino && found.ctimeNs === own.ctimeNs && found.nlink === own.nlink;
    // New file systems of one kind have the same root inode, and whole seconds may well agree.
    if (isAlike && own.ctimeNs % 1_000_000_000n !== 0n) return true;
  }
  return false;
}
