// Checks that a storage pool is still on the same volume, and that it can be written to.

import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { hasKind } from '../../model/ferry-error.ts';
import { RESERVED_INODES, reservedBytes, type PoolState, type Pools } from '../../model/pools.ts';
import { pathFrom } from '../../model/relative-path.ts';
import { formatFolder, volumeChange, volumeError, type Volume } from '../../model/volume.ts';
import { readFstab } from '../../system/mount-table.ts';
import { isMountPoint, requireAccepted } from '../fs/local/expected-mounts.ts';
import { fromSystemError } from '../fs/local/system-errors.ts';
import { realFolderOf, volumeAt } from '../fs/local/volumes.ts';
import { isOffRootDisk, notMountedError, spaceAt } from './free-space-guard.ts';

/** This flag makes a file that has no name, and that is gone once it is closed. Node has no constant for it. */
const O_TMPFILE = 0o20000000 | constants.O_DIRECTORY;
const TEST_WRITE_BYTES = 4096;

/** Returns the pool's volume. Throws unless that is the remembered volume, or the operator has accepted it. */
export function requirePoolVolume(pool: string, pools: Pools, accepted: readonly string[]): Volume {
  if (!isOffRootDisk(pool)) throw notMountedError(pool);
  const volume = volumeAt(realFolderOf(pool));
  const problem = findProblem(pool, volume, pools);
  if (problem !== undefined) requireAccepted(volumeError(problem.cause), { accepted });
  return volume;
}

export function readPoolState(pool: string, pools: Pools): PoolState {
  if (!isOffRootDisk(pool)) return { state: 'not mounted' };
  const volume = volumeAt(realFolderOf(pool));
  const problem = findProblem(pool, volume, pools);
  if (problem?.state === 'not mounted') return { state: problem.state };
  const space = spaceAt(pool);
  const hasSpace = space.freeBytes > reservedBytes(pools.reserve, space) && space.freeInodes > RESERVED_INODES;
  return { state: problem?.state ?? (hasSpace && !isOverQuota(pool) ? 'ok' : 'full'), volume, space };
}

function findProblem(
  pool: string,
  volume: Volume,
  pools: Pools,
): { state: PoolState['state']; cause: string } | undefined {
  const remembered = pools.volumes?.[pool];
  const isUnmountedAbovePool = (mountPoint: string): boolean =>
    [pathFrom(pool), realFolderOf(pool)].some((path) => path.startsWith(mountPoint)) && !isMountPoint(mountPoint);
  // Once the pool's volume is remembered, /etc/fstab no longer counts: the operator may have accepted another volume.
  const expected = remembered === undefined ? readFstab().map(({ mountPoint }) => mountPoint) : [remembered.mountPoint];
  const unmounted = expected.find(isUnmountedAbovePool);
  if (unmounted !== undefined)
    return { state: 'not mounted', cause: `the pool ${pool} is not mounted; mount ${formatFolder(unmounted)}` };
  // A pool may first have been seen before its own volume was mounted.
  const isOnDeeperMount = remembered !== undefined && volume.mountPoint.length > remembered.mountPoint.length;
  const change = remembered === undefined || isOnDeeperMount ? undefined : volumeChange(remembered, volume);
  return change === undefined ? undefined : { state: 'another volume', cause: `the pool ${pool} ${change}` };
}

/** No system call reports a quota on every file system, so this tries a write. */
function isOverQuota(pool: string): boolean {
  try {
    const fd = openSync(pool, O_TMPFILE | constants.O_WRONLY, 0o600);
    try {
      writeSync(fd, Buffer.alloc(TEST_WRITE_BYTES));
    } finally {
      closeSync(fd);
    }
    return false;
  } catch (error) {
    return hasKind(fromSystemError(error, 'write', pool), 'full');
  }
}
