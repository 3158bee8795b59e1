// Whether a storage pool is the volume that it was, and can be written to.

import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { hasKind } from '../../model/ferry-error.ts';
import { RESERVED_INODES, reservedBytes, type PoolState, type Pools } from '../../model/pools.ts';
import { pathFrom } from '../../model/relative-path.ts';
import { formatFolder, volumeChange, volumeError, type Volume } from '../../model/volume.ts';
import { readFstab } from '../../system/mount-table.ts';
import { isMountPoint, requireAccepted } from '../fs/local/expected-mounts.ts';
import { fromSystemError } from '../fs/local/system-errors.ts';
import { realFolderOf, volumeAt } from '../fs/local/volumes.ts';
import { isOffRootDisk, notMounted, spaceAt } from './free-space-guard.ts';

/** Makes a file that has no name, and is gone once it is closed. Node has no constant for it. */
const O_TMPFILE = 0o20000000 | constants.O_DIRECTORY;
const TRIAL_BYTES = 4096;

/** Returns the pool's volume. Throws unless that is the one that it is remembered on, or the operator has accepted it. */
export function requirePoolVolume(pool: string, pools: Pools, accepted: readonly string[]): Volume {
  if (!isOffRootDisk(pool)) throw notMounted(pool);
  const volume = volumeAt(realFolderOf(pool));
  const fault = faultOf(pool, volume, pools);
  if (fault !== undefined) requireAccepted(volumeError(fault.cause), { accepted });
  return volume;
}

export function readPoolState(pool: string, pools: Pools): PoolState {
  if (!isOffRootDisk(pool)) return { state: 'not mounted' };
  const volume = volumeAt(realFolderOf(pool));
  const fault = faultOf(pool, volume, pools);
  if (fault?.state === 'not mounted') return { state: fault.state };
  const space = spaceAt(pool);
  const hasRoom = space.freeBytes > reservedBytes(pools.reserve, space) && space.freeInodes > RESERVED_INODES;
  return { state: fault?.state ?? (hasRoom && !isOverQuota(pool) ? 'ok' : 'full'), volume, space };
}

function faultOf(pool: string, volume: Volume, pools: Pools): { state: PoolState['state']; cause: string } | undefined {
  const known = pools.volumes?.[pool];
  const isLeftBehind = (mountPoint: string): boolean =>
    [pathFrom(pool), realFolderOf(pool)].some((path) => path.startsWith(mountPoint)) && !isMountPoint(mountPoint);
  // Once the operator has accepted the volume that the pool is on now, fstab has no say.
  const expected = known === undefined ? readFstab().map(({ mountPoint }) => mountPoint) : [known.mountPoint];
  const lost = expected.find(isLeftBehind);
  if (lost !== undefined)
    return { state: 'not mounted', cause: `the pool ${pool} is not mounted; mount ${formatFolder(lost)}` };
  // A pool may first have been seen before its own volume was mounted.
  const isOnDeeperMount = known !== undefined && volume.mountPoint.length > known.mountPoint.length;
  const change = known === undefined || isOnDeeperMount ? undefined : volumeChange(known, volume);
  return change === undefined ? undefined : { state: 'another volume', cause: `the pool ${pool} ${change}` };
}

/** No call tells a quota on every file system, but a write does. */
function isOverQuota(pool: string): boolean {
  try {
    const fd = openSync(pool, O_TMPFILE | constants.O_WRONLY, 0o600);
    try {
      writeSync(fd, Buffer.alloc(TRIAL_BYTES));
    } finally {
      closeSync(fd);
    }
    return false;
  } catch (error) {
    return hasKind(fromSystemError(error, 'write', pool), 'full');
  }
}
