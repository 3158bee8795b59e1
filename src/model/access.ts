// Who may use a file, and how much of that its copy keeps. A copy is never open to more people than its source.

import { FerryError } from './ferry-error.ts';

export interface Owner {
  readonly uid: number;
  readonly gid: number;
}

export interface Access {
  /** If the file has an ACL, the mode has only the bits that the ACL allows to everyone in each class. */
  readonly mode: number;
  /** This is absent in a store that has only names for its owners, and no numeric ids. */
  readonly owner?: Owner;
  readonly hasAcl?: boolean;
}

/** The values of the key `preserve`. An empty list keeps all that both sides and the credentials allow. */
export const PRESERVE_VALUES = ['mode', 'owner', 'setid', 'none'] as const;
export type Preserve = readonly (typeof PRESERVE_VALUES)[number][];

/** The parts of its access that a copy can lack. */
export const NOT_KEPT_KINDS = ['mode', 'owner', 'acl', 'setid'] as const;
export type NotKept = (typeof NOT_KEPT_KINDS)[number];

/** The access that a destination must try to give a copy. */
export interface TargetAccess {
  readonly original: Access;
  readonly isDirectory: boolean;
  /** The bits of the original's mode that the job keeps. */
  readonly modeMask: number;
  readonly keepsOwner: boolean;
}

/** The bits of a mode that give rights to anyone but the owner. */
export const GROUP_AND_OTHERS = 0o077;
const SET_ID_BITS = 0o6000;
const ALL_BITS = 0o7777;

/**
 * Returns undefined if the job keeps no access. A server can claim any mode for its files, so set-id bits from a server
 * are kept only if `preserve` names them.
 */
export function targetAccessFor(
  preserve: Preserve,
  original: Access | undefined,
  { isDirectory, isFromFolder }: { isDirectory: boolean; isFromFolder: boolean },
): TargetAccess | undefined {
  if (original === undefined || preserve.includes('none')) return undefined;
  const keeps = (kind: 'mode' | 'owner'): boolean =>
    preserve.length === 0 || preserve.includes(kind) || preserve.includes('setid');
  const keptBits = isFromFolder || preserve.includes('setid') ? ALL_BITS : ALL_BITS & ~SET_ID_BITS;
  const defaultBits = isDirectory ? 0o755 : 0o644;
  return { original, isDirectory, modeMask: keeps('mode') ? keptBits : defaultBits, keepsOwner: keeps('owner') };
}

/** Returns the mode for a copy that has this owner. */
export function modeForOwner(owner: Owner | undefined, target: TargetAccess): number {
  const { hasSameUser, hasSameGroup } = compareOwners(owner, target.original.owner);
  const mode = widestMode(owner, target.original) & target.modeMask;
  const ownerReadBits = target.isDirectory ? 0o500 : 0o400;
  // A new owner must be able to read the copy.
  const newOwnerBits = hasSameUser ? 0 : ownerReadBits;
  // With another user or group, the set-id bits would grant that user's or group's rights, so they are dropped.
  return (hasSameUser && hasSameGroup ? mode : mode & ~SET_ID_BITS) | newOwnerBits;
}

/**
 * Returns the bits by which a copy allows the group or others more than its original does. The permission to execute a
 * file is not counted.
 */
export function excessBits(copy: Access, { original, isDirectory }: TargetAccess): number {
  return copy.mode & ~widestMode(copy.owner, original) & (isDirectory ? GROUP_AND_OTHERS : 0o066);
}

export function findNotKept(copy: Access, target: TargetAccess): NotKept[] {
  const { original, modeMask, keepsOwner } = target;
  const { hasSameUser, hasSameGroup } = compareOwners(copy.owner, original.owner);
  const isNotKept: Record<NotKept, boolean> = {
    mode: ((copy.mode ^ (original.mode & modeMask)) & ~SET_ID_BITS) !== 0,
    owner: keepsOwner && !(hasSameUser && hasSameGroup),
    acl: original.hasAcl === true,
    setid: (original.mode & ~copy.mode & SET_ID_BITS) !== 0,
  };
  return NOT_KEPT_KINDS.filter((kind) => isNotKept[kind]);
}

/** Throws unless the copy has all that `preserve` names. A mode that was narrowed on purpose counts as kept. */
export function requirePreserved(
  preserve: Preserve,
  notKept: readonly NotKept[],
  copy: Access,
  target: TargetAccess,
): void {
  const isModeAsSet = ((copy.mode ^ modeForOwner(copy.owner, target)) & ~SET_ID_BITS) === 0;
  const missing = notKept.find(
    (kind) => kind !== 'acl' && preserve.includes(kind) && (kind !== 'mode' || !isModeAsSet),
  );
  if (missing === undefined) return;
  const remedy = missing === 'mode' ? 'leave it out of preserve' : 'run ferry as root, or leave it out of preserve';
  throw new FerryError('denied', `the destination did not keep the ${missing}, which preserve names; ${remedy}`);
}

export function formatMode(mode: number): string {
  return mode.toString(8).padStart(4, '0');
}

/**
 * Returns the widest mode that opens a copy with this owner to no more people than the original. If the copy has
 * another group, a person may move between the classes "group" and "others", so both get only what both had.
 */
function widestMode(owner: Owner | undefined, { mode, owner: originalOwner }: Access): number {
  if (compareOwners(owner, originalOwner).hasSameGroup) return mode;
  const allowedToBoth = (mode >> 3) & mode & 0o7;
  return (mode & ~GROUP_AND_OTHERS) | (allowedToBoth << 3) | allowedToBoth;
}

function compareOwners(a: Owner | undefined, b: Owner | undefined): { hasSameUser: boolean; hasSameGroup: boolean } {
  return { hasSameUser: a !== undefined && a.uid === b?.uid, hasSameGroup: a !== undefined && a.gid === b?.gid };
}
