// Holds a folder that a run is about to reach against what is known of its mounts.

import { existsSync } from 'node:fs';
import { FerryError, type Side } from '../../../model/ferry-error.ts';
import { bytesOf, pathFrom, type RelativePath } from '../../../model/relative-path.ts';
import type { FolderProfile } from '../../../model/store-profile.ts';
import { isCoveredBy, formatFolder, volumeChange, volumeError } from '../../../model/volume.ts';
import { readFstab } from '../../../system/mount-table.ts';
import { changeSince, differenceFromHost, otherHostOf } from './folder-profile.ts';
import { newMountChange, realFolderOf, volumeAt, volumesOf, walkedPathTo, type Walks } from './volumes.ts';

export interface Expectations {
  /** Causes that the operator has accepted with `resume --accept`. */
  readonly accepted: readonly string[];
  /** The mount points that jobs have found their folders on, each with the name of one such job. */
  readonly mountPointsInUse: Readonly<Record<string, string>>;
  readonly walks: Walks;
}

/** Throws the error unless the operator has accepted it. */
export function requireAccepted(error: FerryError, { accepted }: Pick<Expectations, 'accepted'>): void {
  if (!accepted.some((cause) => isCoveredBy(error.message, cause))) throw error;
}

/** For a folder that an earlier run reached. True if it has changed, which the operator has then accepted. */
export function hasChanged(side: Side, folder: string, known: FolderProfile, expectations: Expectations): boolean {
  const change =
    otherHostOf(known) === undefined
      ? (changeSince(known, folder) ?? (side === 'destination' ? hidingMount(folder, known, expectations) : undefined))
      : differenceFromHost(known, folder);
  if (change !== undefined) requireAccepted(volumeError(`the ${side} ${folder} ${change}`), expectations);
  return change !== undefined;
}

/** For a folder that is new to the job. `neighbour` is the anchor of an earlier run whose date macros named another. */
export function requireExpectedMounts(
  side: Side,
  folder: string,
  neighbour: FolderProfile | undefined,
  expectations: Expectations,
): void {
  const realPath = realFolderOf(folder);
  const subject = `the ${side} ${folder}`;
  const liesOn = (mountPoint: string): boolean => [realPath, pathFrom(folder)].some((at) => at.startsWith(mountPoint));
  const holds = (mountPoint: string): boolean => walkedPathTo(mountPoint, realPath, expectations.walks) !== undefined;

  const before = neighbour && otherHostOf(neighbour) === undefined ? neighbour.volumes?.top : undefined;
  if (before !== undefined && liesOn(before.mountPoint)) {
    const change = volumeChange({ ...before, inode: undefined }, volumeAt(before.mountPoint));
    if (change !== undefined) return requireAccepted(volumeError(`${subject} ${change}`), expectations);
  }
  for (const { mountPoint, isManual } of readFstab()) {
    if (!(liesOn(mountPoint) || (holds(mountPoint) && !isManual)) || isMountPoint(mountPoint)) continue;
    const cause = `${subject} needs ${formatFolder(mountPoint)}, which is in /etc/fstab and is not mounted; mount it`;
    return requireAccepted(volumeError(cause), expectations);
  }
  for (const [mountPoint, job] of Object.entries(expectations.mountPointsInUse)) {
    const isLeftBehind = (): boolean => existsSync(bytesOf(mountPoint as RelativePath)) && !isMountPoint(mountPoint);
    if (!(liesOn(mountPoint) || holds(mountPoint)) || !isLeftBehind()) continue;
    const cause = `${subject} needs ${formatFolder(mountPoint)}, which was a mount for the job ${job} and is not mounted`;
    throw new FerryError('refused', `${cause}; put the mount back, or clean that job`);
  }
}

/** What the job has copied to a directory is out of sight once something is mounted over it. */
function hidingMount(folder: string, { volumes }: FolderProfile, { walks }: Expectations): string | undefined {
  if (volumes === undefined) return undefined;
  const paths = Object.keys(volumesOf(folder, walks).below).filter((path) => !Object.hasOwn(volumes.below, path));
  return paths.map((path) => newMountChange(volumes, path as RelativePath)).find((change) => change !== undefined);
}

export function isMountPoint(folder: string): boolean {
  const realPath = realFolderOf(bytesOf(folder as RelativePath).toString());
  return volumeAt(realPath).mountPoint === realPath;
}
