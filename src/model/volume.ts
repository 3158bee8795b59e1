// A job identifies each folder by its volume, because the same path may later lead to another disk, or to none.

import { jobCommand } from './command-line.ts';
import { escapeLine } from './escape.ts';
import { FerryError } from './ferry-error.ts';

/** A mounted file system. Its paths have one character for each byte, and end with `/`. */
export interface Volume {
  readonly mountPoint: string;
  /** The directory of the file system that is visible at the mount point. */
  readonly root: string;
  /** The id stays the same after a remount or a reboot. */
  readonly id: string;
  /**
   * The inode of the job's folder, if it is on a network share. A server may put another disk behind the same share.
   */
  readonly inode?: string;
}

const HOW_TO_ACCEPT = 'or take it as it is now with';

/**
 * Describes how `now` differs from `before`, and the remedy, or returns undefined if they are the same volume. The text
 * completes a sentence whose subject is the folder.
 */
export function volumeChange(before: Volume, now: Volume): string | undefined {
  if (before.mountPoint !== now.mountPoint) return mountPointChange(before.mountPoint, now.mountPoint);
  const hasOtherInode = before.inode !== undefined && now.inode !== undefined && before.inode !== now.inode;
  if (before.id === now.id && before.root === now.root && !hasOtherInode) return undefined;
  const describe = (volume: Volume): string =>
    describeVolume(volume) + (hasOtherInode ? `, inode ${volume.inode}` : '');
  return `was on the volume ${describe(before)} and is now on ${describe(now)}; put the old one back`;
}

export function mountPointChange(before: string, now: string): string {
  return `was on the mount ${formatFolder(before)} and is now on ${formatFolder(now)}; put the mount back`;
}

export function describeVolume({ id, root }: Volume): string {
  return escapeLine(Buffer.from(root === '/' ? id : `${id}[${root.slice(0, -1)}]`, 'latin1'));
}

export function formatFolder(folder: string): string {
  return escapeLine(Buffer.from(folder.replace(/(?<=.)\/$/, ''), 'latin1'));
}

/** Returns an error that interrupts the job until the cause is gone, or until the operator accepts it. */
export function volumeError(cause: string): FerryError {
  return new FerryError('mount', `${cause}, ${HOW_TO_ACCEPT} ${jobCommand('resume', '--accept')}`);
}

export function isVolumeChange(cause: string): boolean {
  return cause.includes(HOW_TO_ACCEPT);
}

/**
 * Whether accepting the cause `accepted` also accepts `cause`. One swapped disk is reported for its pool, and again for
 * each folder on it, and accepting one of these reports accepts them all.
 */
export function isCoveredBy(cause: string, accepted: string): boolean {
  const volumeChangeIn = (text: string): string | undefined =>
    /was on the volume .*; put the old one back/.exec(text)?.[0].replace(/, inode \d+/g, '');
  return (
    accepted.includes(cause) ||
    (volumeChangeIn(cause) !== undefined && volumeChangeIn(cause) === volumeChangeIn(accepted))
  );
}
