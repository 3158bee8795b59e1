// Who may use a file, and how much of that its copy keeps. A copy is never open to more people than its source.

import { FerryError } from './ferry-error.ts';

export interface Owner {
  readonly uid: number;
  readonly gid: number;
}

export interface Access {
  /** With `hasAcl`, it is narrowed to what the list allows everyone of each class. */
  readonly mode: number;
  /** Absent in a store that names its owners, and has no numbers for them. */
  readonly owner?: Owner;
  readonly hasAcl?: boolean;
}

/** The values of the key `preserve`. An empty list stands for each that both ends and the login allow. */
export const PRESERVE_VALUES = ['mode', 'owner', 'setid', 'none'] as const;
export type Preserve = readonly (typeof PRESERVE_VALUES)[number][];

/** What a file had, and its copy lacks. */
export const NOT_KEPT_KINDS = ['mode', 'owner', 'acl', 'setid'] as const;
export type NotKept = (typeof NOT_KEPT_KINDS)[number];

/** What a destination is to give a copy. */
export interface TargetAccess {
  readonly original: Access;
  readonly isDirectory: boolean;
  /** The bits of the original's mode that the job keeps. */
  readonly modeMask: number;
  readonly keepsOwner: boolean;
}

const SET_ID_BITS = 0o6000;
const ALL_BITS = 0o7777;

/** A server says what it likes about its files, so its set-id bits count only when `preserve` names them. */
export function targetAccessFor(
  preserve: Preserve,
  original: Access | undefined,
  { isDirectory, isFromFolder }: { isDirectory: boolean; isFromFolder: boolean },
): TargetAccess | undefined {
  if (original === undefined || preserve.includes('none')) return undefined;
  const keeps = (kind: 'mode' | 'owner'): boolean =>
    preserve.length === 0 || preserve.includes(kind) || preserve.includes('setid');
  const keptBits = isFromFolder || preserve.includes('setid') ? ALL_BITS : ALL_BITS & ~SET_ID_BITS;
  const usualBits = isDirectory ? 0o755 : 0o644;
  return { original, isDirectory, modeMask: keeps('mode') ? keptBits : usualBits, keepsOwner: keeps('owner') };
}

/** The mode for a copy that has this owner. */
export function modeForOwner(owner: Owner | undefined, wanted: TargetAccess): number {
  const { hasSameUser, hasSameGroup } = compareOwners(owner, wanted.original.owner);
  const mode = widestMode(owner, wanted.original) & wanted.modeMask;
  const forNewOwner = hasSameUser ? 0 : wanted.isDirectory ? 0o500 : 0o400;
  // Under another user or group, the set-id bits would lend that one's rights.
  return (hasSameUser && hasSameGroup ? mode : mode & ~SET_ID_BITS) | forNewOwner;
}

/** The bits by which a copy lets the group or others do more than its original does. Running a file is not counted. */
export function excessBits(copy: Access, { original, isDirectory }: TargetAccess): number {
  return copy.mode & ~widestMode(copy.owner, original) & (isDirectory ? 0o077 : 0o066);
}

export function findNotKept(copy: Access, wanted: TargetAccess): NotKept[] {
  const { original, modeMask, keepsOwner } = wanted;
  const { hasSameUser, hasSameGroup } = compareOwners(copy.owner, original.owner);
  const isLost: Record<NotKept, boolean> = {
    mode: ((copy.mode ^ (original.mode & modeMask)) & ~SET_ID_BITS) !== 0,
    owner: keepsOwner && !(hasSameUser && hasSameGroup),
    acl: original.hasAcl === true,
    setid: (original.mode & ~copy.mode & SET_ID_BITS) !== 0,
  };
  return NOT_KEPT_KINDS.filter((kind) => isLost[kind]);
}

/** Throws unless the copy has all that `preserve` names. A mode that was narrowed on purpose counts as kept. */
export function requirePreserved(
  preserve: Preserve,
  notKept: readonly NotKept[],
  copy: Access,
  wanted: TargetAccess,
): void {
  const isModeAsSet = ((copy.mode ^ modeForOwner(copy.owner, wanted)) & ~SET_ID_BITS) === 0;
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

/** In another group, a member of the original's may be among the others, and an outsider in the group. */
function widestMode(owner: Owner | undefined, { mode, owner: originalOwner }: Access): number {
  if (compareOwners(owner, originalOwner).hasSameGroup) return mode;
  const allowedToBoth = (mode >> 3) & mode & 0o7;
  return (mode & ~0o077) | (allowedToBoth << 3) | allowedToBoth;
}

function compareOwners(a: Owner | undefined, b: Owner | undefined): { hasSameUser: boolean; hasSameGroup: boolean } {
  return { hasSameUser: a !== undefined && a.uid === b?.uid, hasSameGroup: a !== undefined && a.gid === b?.gid };
}
