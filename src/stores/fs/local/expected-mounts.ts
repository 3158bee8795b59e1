// Compares a folder that a run is about to probe with what is known about its mounts.

import { existsSync } from 'node:fs';
import { commandLine } from '../../../model/command-line.ts';
import { FerryError, type Side } from '../../../model/ferry-error.ts';
import { bytesOf, pathFrom, type RelativePath } from '../../../model/relative-path.ts';
import type { FolderProfile } from '../../../model/store-profile.ts';
import { isCoveredBy, formatFolder, volumeChange, volumeError } from '../../../model/volume.ts';
import { readFstab } from '../../../system/mount-table.ts';
import { changeSince, differenceFromHost, otherHostOf } from './folder-profile.ts';
import { newMountChange, realFolderOf, volumeAt, volumesOf, walkedPathTo, type Walks } from './volumes.ts';

export interface Expectations {
  /** The causes of outages that the operator has accepted with `resume --accept`. */
  readonly accepted: readonly string[];
  /** The mount points that jobs have found their folders on, each with the name of one such job. */
  readonly mountPointsInUse: Readonly<Record<string, string>>;
  readonly walks: Walks;
}

/** Throws the error unless the operator has accepted it. */
export function requireAccepted(error: FerryError, { accepted }: Pick<Expectations, 'accepted'>): void {
  if (!accepted.some((cause) => isCoveredBy(error.message, cause))) throw error;
}

/** For a folder that an earlier run has probed. Returns true if it has changed, and throws unless that is accepted. */
export function hasChanged(side: Side, folder: string, previous: FolderProfile, expectations: Expectations): boolean {
  const change = findChange(side, folder, previous, expectations);
  if (change !== undefined) requireAccepted(volumeError(`the ${side} ${folder} ${change}`), expectations);
  return change !== undefined;
}

/**
 * For a folder that is new to the job. Throws if a mount that it needs is missing. `otherFolder` is the profile of an
 * earlier run whose date macros named another folder.
 */
export function requireExpectedMounts(
  side: Side,
  folder: string,
  otherFolder: FolderProfile | undefined,
  expectations: Expectations,
): void {
  const realPath = realFolderOf(folder);
  const subject = `the ${side} ${folder}`;
  const liesOn = (mountPoint: string): boolean =>
    [realPath, pathFrom(folder)].some((path) => path.startsWith(mountPoint));
  const contains = (mountPoint: string): boolean =>
    walkedPathTo(mountPoint, realPath, expectations.walks) !== undefined;

  const before = otherFolder && otherHostOf(otherFolder) === undefined ? otherFolder.volumes?.top : undefined;
  if (before !== undefined && liesOn(before.mountPoint)) {
    const change = volumeChange({ ...before, inode: undefined }, volumeAt(before.mountPoint));
    if (change !== undefined) return requireAccepted(volumeError(`${subject} ${change}`), expectations);
  }
  for (const { mountPoint, isManual } of readFstab()) {
    if (!(liesOn(mountPoint) || (contains(mountPoint) && !isManual)) || isMountPoint(mountPoint)) continue;
    const cause = `${subject} needs ${formatFolder(mountPoint)}, which is in /etc/fstab and is not mounted; mount it`;
    return requireAccepted(volumeError(cause), expectations);
  }
  for (const [mountPoint, job] of Object.entries(expectations.mountPointsInUse)) {
    const isUnmounted = (): boolean => existsSync(bytesOf(mountPoint as RelativePath)) && !isMountPoint(mountPoint);
    if (!(liesOn(mountPoint) || contains(mountPoint)) || !isUnmounted()) continue;
    const cause = `${subject} needs ${formatFolder(mountPoint)}, which was a mount for the job ${job} and is not mounted`;
    throw new FerryError(
      'refused',
      `${cause}; put the mount back, or forget that job with ${commandLine(`clean ${job}`)}`,
    );
  }
}

function findChange(
  side: Side,
  folder: string,
  previous: FolderProfile,
  expectations: Expectations,
): string | undefined {
  if (otherHostOf(previous) !== undefined) return differenceFromHost(previous, folder);
  const change = changeSince(previous, folder);
  return change === undefined && side === 'destination' ? findNewMount(folder, previous, expectations) : change;
}

/** A new mount over a destination directory hides what the job has copied there. */
function findNewMount(folder: string, { volumes }: FolderProfile, { walks }: Expectations): string | undefined {
  if (volumes === undefined) return undefined;
  const paths = Object.keys(volumesOf(folder, walks).below).filter((path) => !Object.hasOwn(volumes.below, path));
  return paths.map((path) => newMountChange(volumes, path as RelativePath)).find((change) => change !== undefined);
}

/** `folder` has one character for each byte. */
export function isMountPoint(folder: string): boolean {
  const realPath = realFolderOf(bytesOf(folder as RelativePath).toString());
  return volumeAt(realPath).mountPoint === realPath;
}
