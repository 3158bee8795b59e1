// A store's profile is what a run learns when it probes the store. The ledger keeps it, so that every later process
// opens the store in the same way and can tell whether the path still leads to the same volume.

import type { Metadata } from './metadata.ts';
import { ROOT, type RelativePath } from './relative-path.ts';
import type { Volume } from './volume.ts';

/** Each kind of store fills in the fields that apply to it. */
export interface StoreProfile extends Partial<FolderProfile>, Partial<FolderTraits> {
  /** The profiles of a source's `srcOverflowPrefix` folders, in their order. */
  readonly overflow?: readonly StoreProfile[];
  /** This destination folder lies in one of `storagePools`. */
  readonly isInPool?: boolean;
  /** A rename on this file server does not replace a file, so the old file is moved aside first. */
  readonly needsSwap?: boolean;
  /** This file server cannot continue an upload, so each file is sent in one transfer. */
  readonly lacksResume?: boolean;
  /** This bucket verifies the CRC32C of each uploaded part. */
  readonly checksCrc32c?: boolean;
  /** This bucket answers an upload with the content's own checksum, which it does not under KMS. */
  readonly reportsChecksums?: boolean;
  /**
   * The key, in base64, that encrypts the URLs of an HTTP list in a shared ledger. It is null if the ledger has no
   * `ledgerSecret` to protect the key with, and absent if the ledger is not shared.
   */
  readonly secretKey?: string | null;
}

/** Identifies a folder of the machine that probed it. */
export interface FolderProfile extends FolderIdentity {
  /** The machine that probed the folder. Only a shared ledger records it. */
  readonly host?: string;
  readonly isLocalDisk: boolean;
  /** A profile from ledger format 3 has no `volumes`, and has `mountPoint` instead. */
  readonly volumes?: FolderVolumes;
  readonly mountPoint?: string;
  /** The identity of each mount point in `volumes.below`, for other machines to compare with. */
  readonly identityBelow?: Readonly<Record<RelativePath, FolderIdentity>>;
}

/** What writing a test file has shown about a destination folder. */
export interface FolderTraits {
  readonly timePrecisionUs: number;
  readonly keepsTimes: boolean;
  /** Names that differ only in letter case or Unicode form are one name here, as on most SMB shares. */
  readonly foldsNames: boolean;
  readonly fixedAccess?: FixedAccess;
  /** The folder belongs to this job alone, so it takes the time and permissions of the source's top folder. */
  readonly ownsTop: boolean;
}

/** Lets another machine tell whether its path leads to the same folder. */
export interface FolderIdentity {
  readonly boot: string;
  readonly device: string;
  readonly inode: string;
  /** The share, such as `nas:/export`. It is empty unless the folder is on a network mount. */
  readonly mountedFrom: string;
}

/** The volume that holds a folder, and the volumes that are mounted below it. */
export interface FolderVolumes {
  /** The folder's path with symbolic links resolved, one character for each byte. */
  readonly realPath: string;
  readonly top: Volume;
  /** The key is the path of the mount point below the folder. */
  readonly below: Readonly<Record<RelativePath, Volume>>;
}

/** The permissions of a destination that gives every file the same ones, as an SMB mount with `file_mode` does. */
export interface FixedAccess {
  readonly file: Pick<Metadata, 'mode' | 'owner'>;
  readonly directory?: Pick<Metadata, 'mode' | 'owner'>;
}

/** The profiles of one run's stores. */
export interface StoreProfiles {
  readonly source: StoreProfile;
  /** One for each destination that has been probed, in the order of `destinationsOf`. */
  readonly destinations: readonly StoreProfile[];
}

/** A store as an earlier run found it. */
export interface PreviousStore {
  /** The store's `locationKey`. With date macros, a later run may have a different one. */
  readonly location: string;
  readonly profile: StoreProfile;
}

export interface PreviousStores {
  readonly source: PreviousStore;
  readonly destinations: readonly PreviousStore[];
}

/** Some mounts make their inode numbers up, and give other ones after a remount. */
export function hasStableIds({ isLocalDisk, volumes }: StoreProfile): boolean {
  return isLocalDisk !== false || volumes?.top.inode !== undefined;
}

/** The folder itself, as the empty path, and the mount points below it. A rename cannot lead from one into another. */
export function mountPointsOf({ volumes }: StoreProfile): RelativePath[] {
  return [ROOT, ...(Object.keys(volumes?.below ?? {}) as RelativePath[])];
}

/** Returns the innermost of the mount points that lies above the path. */
export function mountPointAbove(path: RelativePath, mountPoints: readonly RelativePath[]): RelativePath {
  const above = mountPoints.filter((mountPoint) => path.startsWith(`${mountPoint}/`));
  return above.sort().at(-1) ?? ROOT;
}
