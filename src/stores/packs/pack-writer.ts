// Puts a pack together, and writes it to its job's folder of packs.

import { randomBytes } from 'node:crypto';
import { FerryError } from '../../model/ferry-error.ts';
import { hasModes, keepsPackTimes } from '../../model/job-policy.ts';
import type { JobSettings } from '../../model/job.ts';
import { FULL_PACK_BYTES, isUnalteredPack, packAttributesOf, packNameOf } from '../../model/pack.ts';
import { targetMetadataFor } from '../../model/permissions.ts';
import type { PackMember } from '../../model/recorded-copy.ts';
import { childOf, type RelativePath } from '../../model/relative-path.ts';
import { MIB } from '../../model/units.ts';
import { BufferPool } from '../../util/buffer-pool.ts';
import type { Destination, WriteResult } from '../contract/destination.ts';
import type { StoreConfig } from '../open.ts';
import { temporaryFileName } from '../temporary-name.ts';
import { putFile, type FileToPut } from './put-file.ts';
import { END_BYTES, type NewTarEntry } from './tar.ts';

const PRIVATE_FILE = targetMetadataFor(['mode'], { mode: 0o600 }, 'file', false);

/** New memory costs a page fault for each 4 KiB, and makes V8 collect its whole heap. So a thread's packs share buffers. */
const REUSED_BYTES = FULL_PACK_BYTES + 2 * MIB;
const buffers = new BufferPool(() => Buffer.allocUnsafeSlow(REUSED_BYTES));

/** An entry of a pack that is about to be written. */
export type PackPiece = Pick<NewTarEntry, 'lengthBytes' | 'writeTo'>;

export interface PackRequest extends Pick<FileToPut, 'readsBack' | 'verify'> {
  readonly folder: RelativePath;
  /** The tag of the pack's temporary. */
  readonly tag: string;
  readonly plannedFolder?: number;
  readonly pieces: readonly PackPiece[];
}

export interface WrittenPack {
  readonly written: WriteResult;
  /** Where each of the pieces lies. */
  readonly members: readonly PackMember[];
}

export async function writePack(
  destination: Destination,
  { settings, profiles }: Pick<StoreConfig, 'settings' | 'profiles'>,
  { folder, tag, plannedFolder, pieces, readsBack, verify }: PackRequest,
): Promise<WrittenPack> {
  const sizeBytes = pieces.reduce((sum, { lengthBytes }) => sum + lengthBytes, END_BYTES);
  const buffer = sizeBytes <= REUSED_BYTES ? buffers.acquire() : undefined;
  const content = buffer?.subarray(0, sizeBytes).fill(0) ?? Buffer.alloc(sizeBytes);
  const path = childOf(folder, packNameOf(Date.now(), randomBytes(4).toString('hex'), content.length));
  const members: PackMember[] = [];
  let offsetBytes = 0;
  for (const piece of pieces) {
    piece.writeTo(content, offsetBytes);
    members.push([path, offsetBytes, piece.lengthBytes]);
    offsetBytes += piece.lengthBytes;
  }
  const written = await putFile(destination, {
    name: { path, tag, plannedFolder },
    content,
    mtimeUs: packAttributesOf(path)?.mtimeUs ?? 0,
    metadata: isPrivate(settings) ? PRIVATE_FILE : undefined,
    readsBack,
    verify(result) {
      const comparesTime = keepsPackTimes(settings, profiles.destinations[result.destinationIndex ?? 0]);
      if (!isUnalteredPack(path, result, comparesTime))
        throw new FerryError('corrupt', 'verification failed: its pack has another time than it was given', {
          retryable: true,
        });
      verify?.(result);
    },
  });
  // After an error, a request may still be reading the buffer.
  if (buffer !== undefined) buffers.release(buffer);
  return { written, members };
}

/** An SFTP server may refuse every request that names a mode. `preserve=none` then sends it none. */
function isPrivate({ destination, preserve }: JobSettings): boolean {
  return hasModes(destination) && (destination.type !== 'sftp' || !preserve.includes('none'));
}

/** Removes the temporary of a pack, which only a file system has. */
export async function discardPack(
  destination: Destination,
  folder: RelativePath,
  tag: string,
  signal: AbortSignal,
): Promise<void> {
  if (destination.kind === 'staged')
    await destination.discard({ path: childOf(folder, temporaryFileName(tag)), tag }, signal);
}
