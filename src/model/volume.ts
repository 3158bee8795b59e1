// A job knows its folders by the volumes that hold them, since a path may come to lead to another disk or to none.

import { escapeLine } from './escape.ts';
import { FerryError } from './ferry-error.ts';

/** A mounted file system. Paths are one character for each byte, with a final `/`. */
export interface Volume {
  readonly mountPoint: string;
  /** The folder of the file system that shows at the mount point. */
  readonly root: string;
  /** The same after a remount or a reboot. */
  readonly id: string;
  /** Of the folder itself, on a server's share. A server may put another disk behind the same share. */
  readonly inode?: string;
}

const HOW_TO_ACCEPT = 'or take it as it is now with resume --accept';

/** How `now` differs from `before`, with the remedy. It completes a sentence whose subject is the folder. */
export function volumeChange(before: Volume, now: Volume): string | undefined {
  if (before.mountPoint !== now.mountPoint) return mountPointChange(before.mountPoint, now.mountPoint);
  const hasOtherInode = before.inode !== undefined && now.inode !== undefined && before.inode !== now.inode;
  if (before.id === now.id && before.root === now.root && !hasOtherInode) return undefined;
  const [was, is] = [before, now].map(
    (volume) => describeVolume(volume) + (hasOtherInode ? `, inode ${volume.inode}` : ''),
  );
  return `was on the volume ${was} and is now on ${is}; put the old one back`;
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

/** Interrupts the job until the cause is gone, or the operator accepts it. */
export function volumeError(cause: string): FerryError {
  return new FerryError('mount', `${cause}, ${HOW_TO_ACCEPT}`);
}

export function isVolumeChange(cause: string): boolean {
  return cause.includes(HOW_TO_ACCEPT);
}

/** One swapped disk is reported for a pool, and again for each folder on it. Accepting one of these accepts them all. */
export function isCoveredBy(cause: string, accepted: string): boolean {
  const swapIn = (text: string): string | undefined =>
    /was on the volume .*; put the old one back/.exec(text)?.[0].replace(/, inode \d+/g, '');
  return accepted.includes(cause) || (swapIn(cause) !== undefined && swapIn(cause) === swapIn(accepted));
}
