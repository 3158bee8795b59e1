import { modeForOwner, type Access, type Owner, type TargetAccess } from '../../model/access.ts';

/** A file or a directory at a destination. The store may refuse either change, which is no error. */
export interface AccessTarget {
  read(): Access | Promise<Access>;
  trySetOwner(owner: Owner): void | Promise<void>;
  trySetMode(mode: number): void | Promise<void>;
}

/** Gives a copy as much of its original's owner as the store allows, and then the mode that is safe under that owner. */
export async function setAccess(target: AccessTarget, wanted: TargetAccess): Promise<void> {
  const owner = wanted.keepsOwner ? wanted.original.owner : undefined;
  let held = await target.read();
  if (owner !== undefined && held.owner !== undefined && !isSameOwner(held.owner, owner)) {
    // Between the two changes, the old mode would hold for the new group.
    if ((held.mode & 0o077) !== 0 && held.owner.gid !== owner.gid) await target.trySetMode(held.mode & 0o700);
    await target.trySetOwner(owner);
    held = await target.read();
    // Only root may give a file away, but anyone may choose among their own groups.
    if (held.owner !== undefined && held.owner.uid !== owner.uid && held.owner.gid !== owner.gid) {
      await target.trySetOwner({ uid: held.owner.uid, gid: owner.gid });
      held = await target.read();
    }
  }
  const mode = modeForOwner(held.owner, wanted);
  if (mode !== held.mode) await target.trySetMode(mode);
}

function isSameOwner(a: Owner, b: Owner): boolean {
  return a.uid === b.uid && a.gid === b.gid;
}
