import { statSync, type PathLike } from 'node:fs';
import { FerryError, type Side } from '../../../model/ferry-error.ts';
import type { LocalLocation } from '../../../model/location.ts';
import { parentOf, Prefix, ROOT, type RelativePath } from '../../../model/relative-path.ts';
import type { StoreProfile, FolderProfile } from '../../../model/store-profile.ts';
import { volumeError } from '../../../model/volume.ts';
import type { AclKind } from '../../../system/acl.ts';
import { bootId } from '../../../system/process-identity.ts';
import { DirectoryHandles, type Directory } from './directory-handles.ts';
import { BLOCKING_CALLS, POOLED_CALLS, type FileCalls } from './file-calls.ts';
import { changeSince, differenceFromHost, otherHostOf } from './folder-profile.ts';
import { fromSystemError, isNotFound } from './system-errors.ts';
import { changeBelow, mountAt, newMountChange, realFolderOf, topChange } from './volumes.ts';

const MOUNT_CONCURRENCY = 16;

/** A job's folder on this machine: what reading it and writing it have in common. */
export class LocalFolder {
  readonly path: string;
  readonly prefix: Prefix;
  readonly isLocalDisk: boolean;
  readonly calls: FileCalls;
  readonly concurrency: number;
  readonly directories: DirectoryHandles;
  readonly #side: Side;
  readonly #profile: FolderProfile;
  readonly #isAnchoredElsewhere: boolean;
  readonly #followsLinks: boolean;
  readonly #aclKinds = new Map<bigint, AclKind>();

  constructor(side: Side, location: LocalLocation, profile: StoreProfile, followsLinks = false) {
    const known = profile as FolderProfile;
    this.path = location.prefix;
    this.prefix = new Prefix(location.prefix);
    this.#isAnchoredElsewhere = otherHostOf(known) !== undefined;
    this.isLocalDisk = known.isLocalDisk && (!this.#isAnchoredElsewhere || known.boot === bootId());
    this.calls = this.isLocalDisk ? BLOCKING_CALLS : POOLED_CALLS;
    this.concurrency = this.isLocalDisk ? 1 : MOUNT_CONCURRENCY;
    this.directories = new DirectoryHandles(this.path, this.calls, followsLinks, (...found) => this.#guard(...found));
    this.#side = side;
    this.#profile = known;
    this.#followsLinks = followsLinks;
  }

  /** A mount that is gone leaves an empty folder behind. As a source it would look copied; as a destination it fills the root disk. */
  check(): void {
    this.directories.clear();
    this.#requireUnchanged(() => changeSince(this.#profile, this.path));
  }

  /** Gives `work` a way to the path that follows no link above it. */
  withPath<Result>(
    path: RelativePath,
    work: (safePath: PathLike, parent: Directory) => Result | Promise<Result>,
  ): Promise<Result> {
    return this.directories.use(parentOf(path), (parent) => work(parent.pathTo(path), parent));
  }

  aclKindIn({ device }: Directory): AclKind {
    return this.#aclKinds.get(device) ?? 'posix';
  }

  close(): void {
    this.directories.clear();
  }

  /** Between two checks of the whole folder, this keeps each read and write on the right volume. */
  #guard(path: RelativePath, device: bigint, parentDevice: bigint | undefined): void {
    const { volumes } = this.#profile;
    const isKnownMount = path === ROOT || (volumes !== undefined && Object.hasOwn(volumes.below, path));
    if (!isKnownMount && device === parentDevice) return;
    if (isKnownMount || !(this.#followsLinks || this.#isAnchoredElsewhere)) {
      this.#requireUnchanged(() => {
        if (volumes === undefined) return changeSince(this.#profile, this.path);
        if (path === ROOT) return topChange(this.path, volumes);
        return isKnownMount ? changeBelow(volumes, path) : newMountChange(volumes, path);
      });
    }
    if (statSync(this.prefix.resolve(path), { bigint: true }).dev !== device)
      throw new FerryError('mount', `a mount of the ${this.#side} ${this.path} has just changed`);
    const isNfs4 = mountAt(`${realFolderOf(this.path)}${path}/`).type === 'nfs4';
    this.#aclKinds.set(device, isNfs4 ? 'nfs4' : 'posix');
  }

  #requireUnchanged(findChange: () => string | undefined): void {
    const subject = `the ${this.#side} ${this.path}`;
    try {
      const difference = this.#isAnchoredElsewhere ? differenceFromHost(this.#profile, this.path) : undefined;
      if (difference !== undefined) throw new FerryError('mount', `${subject} ${difference}`);
      const change = this.#isAnchoredElsewhere ? undefined : findChange();
      if (change !== undefined) throw volumeError(`${subject} ${change}`);
      statSync(this.path);
    } catch (error) {
      throw error instanceof FerryError ? error : unreachable(error, this.#side, this.path);
    }
  }
}

/** For a folder that a run has reached before. A destination that was removed can be made again, if the operator says so. */
export function unreachable(error: unknown, side: Side, folder: string): FerryError {
  const { message } = fromSystemError(error, `reach the ${side}`, folder);
  if (side === 'destination' && isNotFound(error)) return volumeError(`${message}; put it back`);
  return new FerryError('unavailable', message, { cause: error });
}
