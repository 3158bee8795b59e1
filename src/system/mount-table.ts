// Reads what is mounted, and what `/etc/fstab` says should be mounted. Paths have one character for each byte, and end
// with `/`.

import { existsSync, readFileSync } from 'node:fs';

const FSTAB = '/etc/fstab';

export interface Mount {
  readonly mountPoint: string;
  /** The directory of the file system that appears at the mount point. It is `/` except in a bind mount. */
  readonly root: string;
  /** The device number as `MAJOR:MINOR`, which may change after a remount. */
  readonly device: string;
  readonly type: string;
  /** What is mounted, such as `/dev/sdb1` or `nas:/export`. */
  readonly source: string;
  readonly options: readonly string[];
}

export interface FstabEntry {
  readonly mountPoint: string;
  /** The entry has the option `noauto`, so it need not be mounted. */
  readonly isManual: boolean;
}

let cache: { text: string; mounts: readonly Mount[] } | undefined;

/** Returns the visible mounts, without those that a later mount hides. */
export function readMounts(): readonly Mount[] {
  const text = readFileSync('/proc/self/mountinfo', 'latin1');
  if (text === cache?.text) return cache.mounts;
  let mounts: Mount[] = [];
  for (const mount of inMountOrder(text.trimEnd().split('\n').map(parseMount))) {
    mounts = mounts.filter(({ mountPoint }) => !mountPoint.startsWith(mount.mountPoint));
    mounts.push(mount);
  }
  cache = { text, mounts };
  return mounts;
}

/** Returns the mount that holds a path. `realPath` must not contain symbolic links. */
export function mountHolding(mounts: readonly Mount[], realPath: string): Mount | undefined {
  return mounts.findLast(({ mountPoint }) => realPath.startsWith(mountPoint));
}

/** Whether the mount is a share of an NFS or SMB server. */
export function isShare({ type }: Mount): boolean {
  return /^(nfs|cifs|smb)/.test(type);
}

export function readFstab(): FstabEntry[] {
  const lines = existsSync(FSTAB) ? readFileSync(FSTAB, 'latin1').split('\n') : [];
  return lines.flatMap((line) => {
    const [source = '#', mountPoint = '', type, options = ''] = line.trim().split(/[ \t]+/);
    if (source.startsWith('#') || !mountPoint.startsWith('/') || type === 'swap') return [];
    return [{ mountPoint: asFolder(unescapeField(mountPoint)), isManual: options.split(',').includes('noauto') }];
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
  const [id = '', parentId = '', device = '', root = '', mountPoint = ''] = before.split(' ').map(unescapeField);
  const [type = '', source = '', options = ''] = after.split(' ').map(unescapeField);
  return {
    id,
    parentId,
    device,
    root: asFolder(root),
    mountPoint: asFolder(mountPoint),
    type,
    source,
    options: options.split(','),
  };
}

/**
 * Sorts mounts so that each comes after its parent and after every mount that it hides. The kernel's order differs when
 * mounts have been moved, as happens at the start of a container.
 */
function inMountOrder(mounts: readonly ListedMount[]): ListedMount[] {
  const ids = new Set(mounts.map(({ id }) => id));
  const children = new Map<string, ListedMount[]>();
  for (const mount of mounts.toSorted((a, b) => b.mountPoint.length - a.mountPoint.length)) {
    const parentId = mount.parentId !== mount.id && ids.has(mount.parentId) ? mount.parentId : '';
    children.set(parentId, [...(children.get(parentId) ?? []), mount]);
  }
  const descendantsOf = (id: string): ListedMount[] =>
    (children.get(id) ?? []).flatMap((child) => [child, ...descendantsOf(child.id)]);
  return descendantsOf('');
}

/** Both tables write white space and backslashes as a backslash and three octal digits. */
function unescapeField(field: string): string {
  return field.replace(/\\([0-7]{3})/g, (_, digits: string) => String.fromCharCode(parseInt(digits, 8)));
}
