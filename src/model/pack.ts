// A pack is a tar file that holds small files, its members, in place of their own copies. The names here are a stored format.

import { idInIdentity, type PackMember } from './recorded-copy.ts';
import { nameOf, parentOf, type RelativePath } from './relative-path.ts';
import { MIB } from './units.ts';

export const DEFAULT_PACK_BELOW_BYTES = MIB;
export const MAX_PACK_BELOW_BYTES = 4 * MIB;
/** A pack is put together in memory. It is closed once its members have this many bytes. */
export const FULL_PACK_BYTES = 16 * MIB;

const FOLDER_NAME = /^ferry-packs-[\da-f]{12}$/;
const PACK_NAME = /^(\d+)-[\da-f]+-(\d+)\.tar$/;
/** Even the coarsest file system keeps a time that is a multiple of this. */
const TIME_STEP_MS = 2000;

interface PackAttributes {
  readonly sizeBytes: number;
  readonly mtimeUs: number;
}

export function packFolderOf(manifestId: string): RelativePath {
  return `ferry-packs-${manifestId}` as RelativePath;
}

/** Whether the path is any job's folder of packs, or lies directly in one. */
export function isPackPath(path: RelativePath): boolean {
  return FOLDER_NAME.test(nameOf(path)) || FOLDER_NAME.test(nameOf(parentOf(path)));
}

/** A pack never changes, so its name can hold its time and its size. A later pack has a name that sorts later. */
export function packNameOf(nowMs: number, uniqueHex: string, sizeBytes: number): RelativePath {
  return `${nowMs}-${uniqueHex}-${sizeBytes}.tar` as RelativePath;
}

/** The size and the time that a pack was written with. Returns undefined if the path is not that of a pack. */
export function packAttributesOf(path: RelativePath): PackAttributes | undefined {
  const [, timeMs, sizeBytes] = PACK_NAME.exec(nameOf(path)) ?? [];
  if (timeMs === undefined || !FOLDER_NAME.test(nameOf(parentOf(path)))) return undefined;
  return { sizeBytes: Number(sizeBytes), mtimeUs: Math.floor(Number(timeMs) / TIME_STEP_MS) * TIME_STEP_MS * 1000 };
}

/** Whether a pack still has the size that it was written with and, if `comparesTime`, that time. */
export function isUnalteredPack(path: RelativePath, found: PackAttributes, comparesTime: boolean): boolean {
  const written = packAttributesOf(path);
  const hasItsTime = !comparesTime || found.mtimeUs === written?.mtimeUs;
  return found.sizeBytes === written?.sizeBytes && hasItsTime;
}

/** A member's identity is the id of its pack, a colon, and the member as JSON. So every outcome that has a copy says where. */
export function identityOfMember(
  packIdentity: string | undefined,
  [pack, offsetBytes, lengthBytes]: PackMember,
): string {
  return `${idInIdentity(packIdentity) ?? ''}:["${pack}",${offsetBytes},${lengthBytes}]`;
}

/** Returns the JSON of the member, or undefined if the identity is that of a file. */
export function memberInIdentity(identity = ''): string | undefined {
  const start = identity.indexOf(':[');
  return start < 0 ? undefined : identity.slice(start + 1);
}

export function parseMember(json: string): PackMember {
  return JSON.parse(json) as PackMember;
}
