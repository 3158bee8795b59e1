// What a file has besides its content and its time, and how much of that a copy keeps.

import { NO_ACL, type Acl } from './acl.ts';
import type { Owner } from './owner.ts';

/** Extended attributes. A name has one character for each byte, and a value is in base64. */
export type Xattrs = Readonly<Record<string, string>>;

/** A field is absent if the store has no such thing, or has not been asked for it. */
export interface Metadata {
  readonly mode: number;
  readonly owner?: Owner;
  readonly acl?: Acl;
  /** On an NFSv4 mount, the ACL as Linux gives it, in base64. It is empty if it says no more than the mode. */
  readonly nfs4Acl?: string;
  readonly xattrs?: Xattrs;
  /** The file has an ACL that its store will not show, so `mode` has only the owner's rights. */
  readonly hasHiddenAcl?: boolean;
  /** A manifest has supplied it. Whoever wrote that could claim any set-id bits. */
  readonly isClaimed?: boolean;
}

/** The parts that most files do not have, and that take calls of their own to read. */
export type ExtendedMetadata = Pick<Metadata, 'acl' | 'nfs4Acl' | 'xattrs'>;

export const NO_XATTRS: Xattrs = {};
export const NO_EXTENDED_METADATA: ExtendedMetadata = { acl: NO_ACL, xattrs: NO_XATTRS };

/** The values of the key `preserve`. An empty list keeps all that both sides and the credentials allow. */
export const PRESERVE_VALUES = [
  'mode',
  'owner',
  'acl',
  'xattr',
  'hardlinks',
  'sparse',
  'setid',
  'tags',
  'none',
] as const;
export type Preserve = readonly (typeof PRESERVE_VALUES)[number][];

/** What a store can keep of a file, and so what a copy can lack. `symlink` is a symbolic link as a whole. */
export const FEATURES = ['mode', 'owner', 'acl', 'xattr', 'hardlinks', 'sparse', 'setid', 'symlink'] as const;
export type Feature = (typeof FEATURES)[number];

/** What `notKept` counts. `versions` are the old versions of an object that expired before their turn came. */
export type Loss = Feature | 'times' | 'headers' | 'tags' | 'versions';

/** The metadata that a destination must try to give a copy. */
export interface TargetMetadata {
  /** The original's metadata, with its users and groups as the destination knows them. */
  readonly original: Metadata;
  readonly kind: 'file' | 'directory' | 'symlink';
  /** The bits of the original's mode that the job keeps. */
  readonly modeMask: number;
  readonly keepsOwner: boolean;
  readonly keepsAcl: boolean;
  readonly keepsXattrs: boolean;
}

/** Whether a job tries to keep a feature. An ACL needs the mode, and set-id bits need the mode and the owner. */
export function preserves(preserve: Preserve, feature: Feature | 'tags'): boolean {
  if (preserve.length === 0 || feature === 'symlink' || preserve.includes(feature)) return true;
  if (feature === 'mode') return preserve.includes('acl') || preserve.includes('setid');
  return feature === 'owner' && preserve.includes('setid');
}

export function hasAcl({ acl, nfs4Acl }: ExtendedMetadata): boolean {
  return Boolean(acl?.length || nfs4Acl);
}

export function hasXattrs({ xattrs = NO_XATTRS }: ExtendedMetadata): boolean {
  return xattrs !== NO_XATTRS && Object.keys(xattrs).length > 0;
}

/** Whether the attribute is a security label, which a destination may give each file by itself. */
export function isLabel(xattrName: string): boolean {
  return /^security\.(selinux|SMACK64\w*|ima|evm|NTACL)$/.test(xattrName);
}

export function formatMode(mode: number): string {
  return mode.toString(8).padStart(4, '0');
}
