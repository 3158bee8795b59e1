// Access control lists (ACLs), which Linux exposes as extended attributes. ferry does not copy ACLs. It therefore
// narrows the mode of a file that has one, and removes any ACL that a copy inherits.

import type { PathLike } from 'node:fs';
import type { Access } from '../model/access.ts';
import { callSync, cPath, failedWith, requireSuccess, type Call, type CallResult } from './libc.ts';

const POSIX_ACL = 'system.posix_acl_access';
const POSIX_DEFAULT_ACL = 'system.posix_acl_default';
const NFS4_ACL = 'system.nfs4_acl';
const MAX_ATTRIBUTE_BYTES = 65_536;

const POSIX_TAGS = { user: 0x02, owningGroup: 0x04, group: 0x08, mask: 0x10 };
const POSIX_HEADER_BYTES = 4;
const POSIX_ENTRY_BYTES = 8;

/** The principals of the NFSv4 entries that only repeat the mode. */
const NFS4_MODE_PRINCIPALS = ['OWNER@', 'GROUP@', 'EVERYONE@'];
const NFS4_ENTRY_HEADER_BYTES = 16;

type FdOrPath = number | PathLike;

/** An NFSv4 mount has ACLs of its own kind. Every other file system has POSIX ACLs or none. */
export type AclKind = 'posix' | 'nfs4';

/** Returns the access with a mode that grants nobody more than the file's ACL does. */
export async function narrowedByAcl(call: Call, kind: AclKind, target: FdOrPath, access: Access): Promise<Access> {
  const acl = await readAttribute(call, target, kind === 'posix' ? POSIX_ACL : NFS4_ACL);
  if (acl === undefined) return access;
  if (kind === 'posix') return narrowedByPosixAcl(acl, access);
  return nfs4Entries(acl).every(repeatsMode) ? access : { ...access, mode: access.mode & ~0o077, hasAcl: true };
}

/** This call blocks the thread, so use it only on a local disk. */
export function hasPosixAcl(fd: number): boolean {
  return !isAbsent(callSync('fgetxattr', fd, POSIX_ACL, null, 0));
}

/** Whether new files in the directory inherit an ACL that names further users or groups. */
export async function passesAclOn(call: Call, kind: AclKind, directory: PathLike): Promise<boolean> {
  const acl = await readAttribute(call, directory, kind === 'posix' ? POSIX_DEFAULT_ACL : NFS4_ACL);
  return acl !== undefined && (kind === 'posix' || !nfs4Entries(acl).every(repeatsMode));
}

/** Removes the ACL of a file or a directory, so that only its mode grants access. */
export async function removeAcl(call: Call, kind: AclKind, fd: number): Promise<void> {
  if (kind === 'nfs4') return removeNamedNfs4Entries(call, fd);
  for (const name of [POSIX_ACL, POSIX_DEFAULT_ACL]) {
    if ((await readAttribute(call, fd, name)) !== undefined) requireSuccess(await call('fremovexattr', fd, name));
  }
}

async function readAttribute(call: Call, target: FdOrPath, name: string): Promise<Buffer | undefined> {
  const read = async (into: Buffer | null): Promise<CallResult> =>
    typeof target === 'number'
      ? call('fgetxattr', target, name, into, into?.length ?? 0)
      : call('getxattr', cPath(target), name, into, into?.length ?? 0);
  if (isAbsent(await read(null))) return undefined;
  const value = Buffer.allocUnsafe(MAX_ATTRIBUTE_BYTES);
  const result = await read(value);
  return isAbsent(result) ? undefined : value.subarray(0, requireSuccess(result));
}

function isAbsent(result: CallResult): boolean {
  return result === 0 || failedWith(result, 'ENODATA', 'ENOTSUP');
}

/**
 * In a file with an ACL, the group bits of the mode show the ACL's mask. In a copy without the ACL, each named user
 * gets the rights of the group or of others, and each named group gets the rights of others. Those bits may therefore
 * keep only the rights that all such users had.
 */
function narrowedByPosixAcl(acl: Buffer, access: Access): Access {
  const commonRights = new Map<number, number>();
  for (let offset = POSIX_HEADER_BYTES; offset < acl.length; offset += POSIX_ENTRY_BYTES) {
    const tag = acl.readUInt16LE(offset);
    commonRights.set(tag, (commonRights.get(tag) ?? 0o7) & acl.readUInt16LE(offset + 2));
  }
  const mask = commonRights.get(POSIX_TAGS.mask);
  if (mask === undefined) return access;
  const allowedToAll = (tag: number): number =>
    commonRights.has(tag) ? (commonRights.get(tag) as number) & mask : 0o7;
  const group = allowedToAll(POSIX_TAGS.owningGroup) & allowedToAll(POSIX_TAGS.user);
  const others = access.mode & allowedToAll(POSIX_TAGS.user) & allowedToAll(POSIX_TAGS.group);
  return { ...access, mode: (access.mode & ~0o077) | (group << 3) | others, hasAcl: true };
}

/** Splits an NFSv4 ACL. After a count, each entry has a type, flags, rights and a principal padded to four bytes. */
function nfs4Entries(acl: Buffer): Buffer[] {
  const entries: Buffer[] = [];
  let offset = 4;
  while (entries.length < acl.readUInt32BE(0)) {
    const end = offset + NFS4_ENTRY_HEADER_BYTES + Math.ceil(acl.readUInt32BE(offset + 12) / 4) * 4;
    entries.push(acl.subarray(offset, end));
    offset = end;
  }
  return entries;
}

function repeatsMode(entry: Buffer): boolean {
  const end = NFS4_ENTRY_HEADER_BYTES + entry.readUInt32BE(12);
  return NFS4_MODE_PRINCIPALS.includes(entry.toString('latin1', NFS4_ENTRY_HEADER_BYTES, end));
}

async function removeNamedNfs4Entries(call: Call, fd: number): Promise<void> {
  const acl = await readAttribute(call, fd, NFS4_ACL);
  const entries = acl === undefined ? [] : nfs4Entries(acl);
  if (entries.every(repeatsMode)) return;
  const kept = entries.filter(repeatsMode);
  const newAcl = Buffer.concat([Buffer.alloc(4), ...kept]);
  newAcl.writeUInt32BE(kept.length);
  requireSuccess(await call('fsetxattr', fd, NFS4_ACL, newAcl, newAcl.length, 0));
}
