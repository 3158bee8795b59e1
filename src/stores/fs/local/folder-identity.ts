// Tells whether a path on this machine leads to the same folder as it does on another machine.

import { statfsSync, statSync } from 'node:fs';
import type { FolderIdentity } from '../../../model/store-profile.ts';
import { isNetworkMount } from '../../../system/file-system-types.ts';
import { bootId } from '../../../system/process-identity.ts';
import { mountAt } from './volumes.ts';

/** `realPath` has no symbolic links in it, and has one character for each byte. */
export function folderIdentityOf(realPath: string): FolderIdentity {
  const path = Buffer.from(realPath, 'latin1');
  const { dev, ino } = statSync(path, { bigint: true });
  const mountedFrom = isNetworkMount(statfsSync(path).type) ? Buffer.from(mountAt(realPath).source, 'latin1') : '';
  return { boot: bootId(), device: String(dev), inode: String(ino), mountedFrom: mountedFrom.toString() };
}

/** Says why the folder on this machine is not the one on the other. Each may have a pool of its own under one path. */
export function differenceOf(here: FolderIdentity, there: FolderIdentity): string | undefined {
  if (here.boot === there.boot && here.device === there.device && here.inode === there.inode) return undefined;
  if (here.mountedFrom === '') return "it is on this machine's own disk";
  // The other machine may be the one that exports the folder, and then it has not mounted it.
  if (there.mountedFrom !== '' && here.mountedFrom !== there.mountedFrom)
    return `it is mounted from ${here.mountedFrom}, and not from ${there.mountedFrom}`;
  return here.inode === there.inode ? undefined : 'it has another inode number';
}
