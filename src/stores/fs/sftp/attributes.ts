// Converts between SFTP's file attributes and ferry's.

import { constants } from 'node:fs';
import type { InputAttributes, Stats } from 'ssh2';
import type { TargetMetadata } from '../../../model/metadata.ts';
import type { EntryKind } from '../../../model/entry.ts';
import { hasKind, isStoreWide } from '../../../model/ferry-error.ts';
import { ignoreUnlessTransient, type Operation } from '../../net/errors.ts';
import { textPathOf } from '../../net/names.ts';
import type { FileStatus } from '../file-system.ts';
import { setMetadata, type MetadataHolder } from '../set-metadata.ts';
import type { OpenHandle } from './open-handle.ts';

/** SFTP counts time in unsigned 32-bit seconds. */
const MAX_SECONDS = 2 ** 32 - 1;
const KINDS: Readonly<Record<number, EntryKind>> = {
  [constants.S_IFREG]: 'file',
  [constants.S_IFDIR]: 'directory',
  [constants.S_IFLNK]: 'symlink',
};

/**
 * A server may leave out any attribute. Only a file needs a size and a time: gateways to buckets give directories none.
 */
export function statusOf({ mode, uid, gid, size, mtime }: Partial<Stats>): FileStatus {
  const type = (mode ?? 0) & constants.S_IFMT;
  const kind = KINDS[type] ?? 'special';
  const owner = uid === undefined || gid === undefined ? undefined : { user: uid, group: gid };
  return {
    kind,
    sizeBytes: kind === 'file' ? (size ?? 0) : 0,
    mtimeUs: mtime === undefined && kind === 'directory' ? Date.now() * 1000 : (mtime ?? 0) * 1e6,
    metadata: mode === undefined ? undefined : { mode: mode & 0o7777, owner },
    isOpaque: mtime === undefined && kind === 'directory',
    lacksAttributes: type === 0 || (kind === 'file' && (size === undefined || mtime === undefined)),
  };
}

export function timesOf(mtimeUs: number): InputAttributes {
  const seconds = Math.min(MAX_SECONDS, Math.max(0, Math.floor(mtimeUs / 1e6)));
  return { atime: seconds, mtime: seconds };
}

/** A path or an open file whose attributes can be read and set. */
export interface AttributeTarget {
  stat(): Promise<Stats>;
  set(attributes: InputAttributes): Promise<void>;
}

/** Some servers have the requests for a path, and lack those for a handle. */
export function attributesOfHandle({ connection, handle }: OpenHandle, operation: Operation): AttributeTarget {
  const path = textPathOf(operation);
  return {
    stat: () =>
      connection
        .call<Stats>(operation, (sftp, done) => sftp.fstat(handle, done))
        .catch(ifRefused(() => connection.call<Stats>(operation, (sftp, done) => sftp.stat(path, done)))),
    set: (attributes) =>
      connection
        .call(operation, (sftp, done) => sftp.fsetstat(handle, attributes, done))
        // Setting a mode or an owner by the path could follow a link that has taken the name.
        .catch(
          ifRefused(async (error) => {
            if (attributes.mtime === undefined) throw error;
            await connection.call(operation, (sftp, done) => sftp.setstat(path, attributes, done));
          }),
        ),
  };
}

/** Returns an error handler that runs `instead` if the server lacks the request, or does not allow it. */
export function ifRefused<Result>(instead: (error: unknown) => Promise<Result>): (error: unknown) => Promise<Result> {
  return (error) => (hasKind(error, 'denied', 'unsupported') ? instead(error) : Promise.reject(error));
}

/** A refused change is no error here. It shows when the attributes are read back. */
export async function setAttributes(
  target: AttributeTarget,
  mtimeUs: number,
  metadata?: TargetMetadata,
): Promise<void> {
  await Promise.all([target.set(timesOf(mtimeUs)).catch(ignoreRefusal), metadata && setModeAndOwner(target, metadata)]);
}

function ignoreRefusal(error: unknown): void {
  if (isStoreWide(error) || hasKind(error, 'not-found')) throw error;
  ignoreUnlessTransient(error);
}

/** A refused change is no error here. It shows when the metadata is read back. */
export async function setModeAndOwner(target: AttributeTarget, metadata: TargetMetadata): Promise<void> {
  const trySet = (attributes: InputAttributes): Promise<void> => target.set(attributes).catch(ignoreRefusal);
  const holder: MetadataHolder = {
    readModeAndOwner: async () => statusOf(await target.stat()).metadata ?? { mode: 0 },
    trySetOwner: ({ user, group }) => trySet({ uid: Number(user), gid: Number(group) }),
    trySetMode: async (mode) => (metadata.kind === 'symlink' ? undefined : trySet({ mode })),
  };
  await setMetadata(holder, await holder.readModeAndOwner(), metadata);
}
