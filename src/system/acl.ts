// Access control lists, as Linux shows them in extended attributes. Ferry does not copy them, so it must know what a
// mode may allow without one, and remove those that a copy inherits.

import type { PathLike } from 'node:fs';
import type { Access } from '../model/access.ts';
import { callNow, cPath, failedWith, requireSuccess, type Call, type CallResult } from './libc.ts';

const POSIX_ACL = 'system.posix_acl_access';
const POSIX_DEFAULT_ACL = 'system.posix_acl_default';
const NFS4_ACL = 'system.nfs4_acl';
const MAX_ATTRIBUTE_BYTES = 65_536;

const POSIX_TAGS = { user: 0x02, owningGroup: 0x04, group: 0x08, mask: 0x10 };
const POSIX_HEADER_BYTES = 4;
const POSIX_ENTRY_BYTES = 8;

/** The entries of an NFSv4 list that only repeat the mode. */
const NFS4_MODE_PRINCIPALS = ['OWNER@', 'GROUP@', 'EVERYONE@'];
const NFS4_ENTRY_HEADER_BYTES = 16;

/** A descriptor, or a path. */
type Target = number | PathLike;

/** An NFSv4 mount has lists of its own kind, and every other file system POSIX ones or none. */
export type AclKind = 'posix' | 'nfs4';

/** The access with a mode that gives nobody more than the file's list does. */
export async function narrowedByAcl(call: Call, kind: AclKind, target: Target, access: Access): Promise<Access> {
  const list = await readAttribute(call, target, kind === 'posix' ? POSIX_ACL : NFS4_ACL);
  if (list === undefined) return access;
  if (kind === 'posix') return narrowedByPosixAcl(list, access);
  return nfs4Entries(list).every(repeatsMode) ? access : { ...access, mode: access.mode & ~0o077, hasAcl: true };
}

/** It blocks, so it is for a local disk. */
export function hasPosixAcl(fd: number): boolean {
  return !isAbsent(callNow('fgetxattr', fd, POSIX_ACL, null, 0));
}

/** Whether what is made in the directory gets a list that names further users or groups. */
export async function passesAclOn(call: Call, kind: AclKind, directory: PathLike): Promise<boolean> {
  const list = await readAttribute(call, directory, kind === 'posix' ? POSIX_DEFAULT_ACL : NFS4_ACL);
  return list !== undefined && (kind === 'posix' || !nfs4Entries(list).every(repeatsMode));
}

/** Leaves a file or a directory with its mode alone. */
export async function removeAcl(call: Call, kind: AclKind, fd: number): Promise<void> {
  if (kind === 'nfs4') return removeNamedNfs4Entries(call, fd);
  for (const name of [POSIX_ACL, POSIX_DEFAULT_ACL]) {
    if ((await readAttribute(call, fd, name)) !== undefined) requireSuccess(await call('fremovexattr', fd, name));
  }
}

async function readAttribute(call: Call, target: Target, name: string): Promise<Buffer | undefined> {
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
 * With a list, the mode's group bits show its mask. Without it, each user whom it names falls among the group or the
 * others, and each group that it names among the others.
 */
function narrowedByPosixAcl(list: Buffer, access: Access): Access {
  const common = new Map<number, number>();
  for (let at = POSIX_HEADER_BYTES; at < list.length; at += POSIX_ENTRY_BYTES) {
    const tag = list.readUInt16LE(at);
    common.set(tag, (common.get(tag) ?? 0o7) & list.readUInt16LE(at + 2));
  }
  const mask = common.get(POSIX_TAGS.mask);
  if (mask === undefined) return access;
  const allowedToAll = (tag: number): number => (common.has(tag) ? (common.get(tag) as number) & mask : 0o7);
  const group = allowedToAll(POSIX_TAGS.owningGroup) & allowedToAll(POSIX_TAGS.user);
  const others = access.mode & allowedToAll(POSIX_TAGS.user) & allowedToAll(POSIX_TAGS.group);
  return { ...access, mode: (access.mode & ~0o077) | (group << 3) | others, hasAcl: true };
}

/** After a count, each entry has a type, flags, rights, and a principal that is padded to four bytes. */
function nfs4Entries(list: Buffer): Buffer[] {
  const entries: Buffer[] = [];
  for (let at = 4; entries.length < list.readUInt32BE(0);) {
    const end = at + NFS4_ENTRY_HEADER_BYTES + Math.ceil(list.readUInt32BE(at + 12) / 4) * 4;
    entries.push(list.subarray(at, end));
    at = end;
  }
  return entries;
}

function repeatsMode(entry: Buffer): boolean {
  const end = NFS4_ENTRY_HEADER_BYTES + entry.readUInt32BE(12);
  return NFS4_MODE_PRINCIPALS.includes(entry.toString('latin1', NFS4_ENTRY_HEADER_BYTES, end));
}

async function removeNamedNfs4Entries(call: Call, fd: number): Promise<void> {
  const list = await readAttribute(call, fd, NFS4_ACL);
  const entries = list === undefined ? [] : nfs4Entries(list);
  if (entries.every(repeatsMode)) return;
  const kept = entries.filter(repeatsMode);
  const plain = Buffer.concat([Buffer.alloc(4), ...kept]);
  plain.writeUInt32BE(kept.length);
  requireSuccess(await call('fsetxattr', fd, NFS4_ACL, plain, plain.length, 0));
}
