import type { Access } from '../../../model/access.ts';

/** Hadoop 3 marks a file that has an ACL in the flags of its status. Hadoop 2 sets a bit above the mode. */
const HAS_ACL_FLAG = 1;
const HAS_ACL_BIT = 1 << 12;

export function isMarkedWithAcl(flags: number, permissionBits: number): boolean {
  return (flags & HAS_ACL_FLAG) !== 0 || (permissionBits & HAS_ACL_BIT) !== 0;
}

/**
 * Converts HDFS permission bits. With an ACL, only the owner's bits and the sticky bit are kept: the group bits are
 * then the ACL's mask, and the ACL may deny users whom the bits for others would allow.
 */
export function hdfsAccess(bits: number, hasAcl: boolean): Access {
  return hasAcl ? { mode: bits & 0o1700, hasAcl } : { mode: bits & 0o1777 };
}
