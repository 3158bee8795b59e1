// Gives a mounted file system an id that survives a remount or a reboot, and that no other file system has. The ledger
// stores these ids, so their form must not change.

import { closeSync, existsSync, openSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { callSync, requireSuccess } from './libc.ts';
import type { Mount } from './mount-table.ts';
import { statvfs } from './statvfs.ts';

/** These types derive their `statvfs` id from their UUID. For other types it is a device number, or 0. */
const TYPES_WITH_STABLE_ID = ['ext2', 'ext3', 'ext4', 'btrfs', 'zfs', 'tmpfs'];
const XFS_GET_GEOMETRY = 0x80705864;
const XFS_GEOMETRY_BYTES = 112;
const XFS_UUID_OFFSET = 64;
const UUID_BYTES = 16;
const NFS_VOLUMES = '/proc/fs/nfsfs/volumes';
const DISKS_BY_UUID = '/dev/disk/by-uuid';

/** `folder` may be any directory on the mount. */
export function volumeIdOf(mount: Mount, folder: Buffer): string {
  const { type, source } = mount;
  if (TYPES_WITH_STABLE_ID.includes(type)) return `${type} ${statvfs(folder).id}`;
  if (type === 'xfs') return `xfs ${xfsUuidOf(folder)}`;
  if (isNfs(mount)) return `nfs ${source} ${nfsIdOf(mount)}`;
  if (isSmb(mount)) return `smb ${source}`;
  if (source.startsWith('/dev/') && !source.startsWith('/dev/fuse'))
    return `${type} ${diskUuidOf(source) ?? `of ${statvfs(folder).totalBytes} bytes`}`;
  return `${type} ${source}`;
}

/** Whether inode numbers come from the server. They then tell a folder from one on another of the server's disks. */
export function hasServerInodes(mount: Mount): boolean {
  return isNfs(mount) || (isSmb(mount) && mount.options.includes('serverino'));
}

function isNfs({ type }: Mount): boolean {
  return type === 'nfs' || type === 'nfs4';
}

function isSmb({ type }: Mount): boolean {
  return type === 'cifs' || type === 'smb3';
}

function xfsUuidOf(folder: Buffer): string {
  const geometry = Buffer.alloc(XFS_GEOMETRY_BYTES);
  const fd = openSync(folder, 'r');
  try {
    requireSuccess(callSync('ioctl', fd, XFS_GET_GEOMETRY, geometry));
  } finally {
    closeSync(fd);
  }
  return geometry.toString('hex', XFS_UUID_OFFSET, XFS_UUID_OFFSET + UUID_BYTES);
}

/** Returns the server's id for the export. The table's columns are version, server, port, device and that id. */
function nfsIdOf({ device }: Mount): string {
  const rows = existsSync(NFS_VOLUMES) ? readFileSync(NFS_VOLUMES, 'latin1').split('\n') : [];
  return rows.map((row) => row.split(/ +/)).find((columns) => columns[3] === device)?.[4] ?? '';
}

function diskUuidOf(devicePath: string): string | undefined {
  const deviceAt = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.rdev;
  const device = deviceAt(devicePath);
  if (device === undefined || !existsSync(DISKS_BY_UUID)) return undefined;
  return readdirSync(DISKS_BY_UUID).find((uuid) => deviceAt(join(DISKS_BY_UUID, uuid)) === device);
}
