import { modeForOwner, type Access, type Owner, type TargetAccess } from '../../model/access.ts';

/** A file or a directory at a destination. The file system may refuse either change, which is no error. */
export interface AccessTarget {
  read(): Access | Promise<Access>;
  trySetOwner(owner: Owner): void | Promise<void>;
  trySetMode(mode: number): void | Promise<void>;
}

/**
 * Gives a copy as much of its original's owner as the file system allows, and then the mode that is safe under that
 * owner.
 */
export async function setAccess(target: AccessTarget, wanted: TargetAccess): Promise<void> {
  const owner = wanted.keepsOwner ? wanted.original.owner : undefined;
  let current = await target.read();
  if (owner !== undefined && current.owner !== undefined && !isSameOwner(current.owner, owner)) {
    // Until the mode is set below, the old mode would apply to the new group, so the file is made private first.
    if ((current.mode & 0o077) !== 0 && current.owner.gid !== owner.gid) await target.trySetMode(current.mode & 0o700);
    await target.trySetOwner(owner);
    current = await target.read();
    // Only root may give a file away, but anyone may choose among their own groups.
    if (current.owner !== undefined && current.owner.uid !== owner.uid && current.owner.gid !== owner.gid) {
      await target.trySetOwner({ uid: current.owner.uid, gid: owner.gid });
      current = await target.read();
    }
  }
  const mode = modeForOwner(current.owner, wanted);
  if (mode !== current.mode) await target.trySetMode(mode);
}

function isSameOwner(a: Owner, b: Owner): boolean {
  return a.uid === b.uid && a.gid === b.gid;
}
