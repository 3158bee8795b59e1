// What is mounted, and what `/etc/fstab` says should be. Paths are one character for each byte, with a final `/`.

import { existsSync, readFileSync } from 'node:fs';

const FSTAB = '/etc/fstab';

export interface Mount {
  readonly mountPoint: string;
  /** The folder of the file system that shows at the mount point. It is `/` except in a bind mount. */
  readonly root: string;
  /** `MAJOR:MINOR`, which may differ after a remount. */
  readonly device: string;
  readonly type: string;
  /** Such as `/dev/sdb1` or `nas:/export`. */
  readonly source: string;
  readonly options: readonly string[];
}

export interface FstabEntry {
  readonly mountPoint: string;
  /** It has `noauto`, so it is mounted only at times. */
  readonly isManual: boolean;
}

let lastRead: { text: string; mounts: readonly Mount[] } | undefined;

/** Without the mounts that a later one hides. */
export function readMounts(): readonly Mount[] {
  const text = readFileSync('/proc/self/mountinfo', 'latin1');
  if (text === lastRead?.text) return lastRead.mounts;
  let mounts: Mount[] = [];
  for (const mount of inMountOrder(text.trimEnd().split('\n').map(parseMount))) {
    mounts = mounts.filter(({ mountPoint }) => !mountPoint.startsWith(mount.mountPoint));
    mounts.push(mount);
  }
  lastRead = { text, mounts };
  return mounts;
}

/** `realPath` has no links in it. */
export function mountHolding(mounts: readonly Mount[], realPath: string): Mount | undefined {
  return mounts.findLast(({ mountPoint }) => realPath.startsWith(mountPoint));
}

/** Whether it is a folder of an NFS or SMB server. */
export function isShare({ type }: Mount): boolean {
  return /^(nfs|cifs|smb)/.test(type);
}

export function readFstab(): FstabEntry[] {
  const lines = existsSync(FSTAB) ? readFileSync(FSTAB, 'latin1').split('\n') : [];
  return lines.flatMap((line) => {
    const [source = '#', mountPoint = '', type, options = ''] = line.trim().split(/[ \t]+/);
    if (source.startsWith('#') || !mountPoint.startsWith('/') || type === 'swap') return [];
    return [{ mountPoint: asFolder(unescaped(mountPoint)), isManual: options.split(',').includes('noauto') }];
  });
}

export function asFolder(path: string): string {
  return path.endsWith('/') ? path : `${path}/`;
}

interface ListedMount extends Mount {
  readonly id: string;
  readonly parentId: string;
}

function parseMount(line: string): ListedMount {
  const [before = '', after = ''] = line.split(' - ');
  const [id = '', parentId = '', device = '', root = '', mountPoint = ''] = before.split(' ').map(unescaped);
  const [type = '', source = '', options = ''] = after.split(' ').map(unescaped);
  const folders = { root: asFolder(root), mountPoint: asFolder(mountPoint) };
  return { id, parentId, device, ...folders, type, source, options: options.split(',') };
}

/**
 * Each mount comes after its parent, and after all that it hides. The kernel's own order is not that, where mounts
 * were moved, as they are at the start of a container.
 */
function inMountOrder(mounts: readonly ListedMount[]): ListedMount[] {
  const ids = new Set(mounts.map(({ id }) => id));
  const children = new Map<string, ListedMount[]>();
  for (const mount of mounts.toSorted((a, b) => b.mountPoint.length - a.mountPoint.length)) {
    const parentId = mount.parentId !== mount.id && ids.has(mount.parentId) ? mount.parentId : '';
    children.set(parentId, [...(children.get(parentId) ?? []), mount]);
  }
  const below = (id: string): ListedMount[] => (children.get(id) ?? []).flatMap((child) => [child, ...below(child.id)]);
  return below('');
}

/** Both tables write blanks and backslashes as three octal digits. */
function unescaped(field: string): string {
  return field.replace(/\\([0-7]{3})/g, (_, digits: string) => String.fromCharCode(parseInt(digits, 8)));
}
