// The parts of `FileSystem` that are the same on every server, because a server is asked about files by their paths.

import { asStoreWide } from '../../../model/ferry-error.ts';
import { MIB } from '../../../model/units.ts';
import { NEVER_ABORTED } from '../../../util/concurrency.ts';
import type { RangeReader, SourceFile } from '../../contract/source.ts';
import { changedError, storeError } from '../../net/errors.ts';
import {
  fingerprintOf,
  type FileStatus,
  type FileSystem,
  type ModeChooser,
  type ReadableFileSystem,
  type StatOptions,
} from '../file-system.ts';
import { notPlainFileError, type FileOperation } from '../operation.ts';

/** A server that has stalled must not hold up a pause for longer than this. */
const REMOVAL_CHECK_MS = 2000;

/** The requests that it takes to read one file. */
export interface FileRequests {
  stat(signal: AbortSignal, options?: StatOptions): Promise<FileStatus | undefined>;
  read(range: ByteRange, signal: AbortSignal): RangeReader;
  /**
   * Closes whatever `read` has kept open, and returns the file's status from just before that, if the server gives it. A
   * server with this method may be a mailbox, which removes a file when its download ends.
   */
  endDownload?(): Promise<FileStatus | undefined>;
}

export interface ByteRange {
  readonly offsetBytes: number;
  readonly lengthBytes: number;
  /** The size of the whole file. */
  readonly sizeBytes: number;
}

/** Implements `check`: the job's folder must still be a directory. */
export async function checkByPath(
  fileSystem: ReadableFileSystem,
  operation: FileOperation,
  signal: AbortSignal,
): Promise<void> {
  const status = await fileSystem.stat(operation, signal).catch((error: unknown) => {
    throw asStoreWide(error);
  });
  if (status?.kind !== 'directory') throw storeError('unavailable', 'the server has no such folder', operation);
}

/** Implements `open`. The file counts as unchanged if its status is the same after the copy. */
export async function openByPath(
  operation: FileOperation,
  requests: FileRequests,
  signal: AbortSignal,
): Promise<SourceFile> {
  const status = await requests.stat(signal, { isExact: true });
  if (status === undefined) throw storeError('not-found', 'no such file', operation);
  if (status.kind !== 'file') throw notPlainFileError(operation);
  const { sizeBytes, mtimeUs, metadata, versionNumber } = status;
  const version = fingerprintOf(status);
  const mayBeRemoved = requests.endDownload !== undefined && sizeBytes > 0;
  let isRead = false;
  const file = {
    sizeBytes,
    mtimeUs,
    metadata,
    version,
    signature: { sizeBytes, mtimeUs, version: versionNumber },
    mayBeRemoved,
    isRemoved: false as boolean,
    range(offsetBytes, lengthBytes, rangeSignal) {
      isRead = true;
      return requests.read({ offsetBytes, lengthBytes, sizeBytes }, rangeSignal);
    },
    async requireUnchanged(checkSignal) {
      const opened = await requests.endDownload?.();
      // What has been read may be all that is left of the file, so a pause must not drop it now.
      let current = await requests.stat(mayBeRemoved ? NEVER_ABORTED : checkSignal);
      if (mayBeRemoved) current ??= await requests.stat(NEVER_ABORTED, { isExact: true });
      const last = current ?? opened;
      const isChanged = last !== undefined && fingerprintOf(last) !== version;
      if (isChanged || (current === undefined && !mayBeRemoved)) throw changedError(operation);
      file.isRemoved = current === undefined;
    },
    async wasRemoved(): Promise<boolean> {
      if (file.isRemoved || !mayBeRemoved || !isRead) return file.isRemoved;
      await requests.endDownload?.();
      return (await requests.stat(AbortSignal.timeout(REMOVAL_CHECK_MS), { isExact: true })) === undefined;
    },
    async close() {
      await requests.endDownload?.();
    },
  } satisfies SourceFile;
  return file;
}

/** Implements `changeDirectoryMode`, on a server whose `setFileMode` also takes a directory. */
export async function changeDirectoryModeByPath(
  fileSystem: Required<Pick<FileSystem, 'stat' | 'setFileMode'>>,
  operation: FileOperation,
  choose: ModeChooser,
  signal: AbortSignal,
): Promise<void> {
  const status = await fileSystem.stat(operation, signal);
  if (status?.kind !== 'directory' || status.metadata === undefined) return;
  const mode = await choose(status.metadata);
  if (mode !== undefined) await fileSystem.setFileMode(operation, mode, signal);
}

/** Implements `Writer.readBack`, for a file that has been closed. */
export async function* readBackByPath(
  read: FileRequests['read'],
  sizeBytes: number,
  signal: AbortSignal,
): AsyncGenerator<Buffer> {
  const reader = read({ offsetBytes: 0, lengthBytes: sizeBytes, sizeBytes }, signal);
  const buffer = Buffer.allocUnsafe(Math.min(MIB, sizeBytes));
  try {
    for (let leftBytes = sizeBytes; leftBytes > 0; leftBytes -= buffer.length) {
      const chunk = buffer.subarray(0, leftBytes);
      await reader.read(chunk);
      yield chunk;
    }
  } finally {
    reader.close();
  }
}
