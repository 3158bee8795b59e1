import type { Access } from '../../../model/access.ts';

/** With an ACL, the group's bits are its mask, and it may shut out users whom the other bits would let in. */
export function hdfsAccess(bits: number, hasAcl: boolean): Access {
  return hasAcl ? { mode: bits & 0o1700, hasAcl } : { mode: bits & 0o1777 };
}
