import type { Access } from '../../../model/access.ts';

/**
 * Converts HDFS permission bits. With an ACL, only the owner's bits and the sticky bit are kept: the group bits are
 * then the ACL's mask, and the ACL may deny users whom the bits for others would allow.
 */
export function hdfsAccess(bits: number, hasAcl: boolean): Access {
  return hasAcl ? { mode: bits & 0o1700, hasAcl } : { mode: bits & 0o1777 };
}
