import type { Access } from '../model/entry.ts';
import { FerryError, hasKind } from '../model/ferry-error.ts';
import type { JobSettings } from '../model/job.ts';
import type { Outcome } from '../model/outcome.ts';
import { savedBytesOf } from '../model/task.ts';
import type { SourceFile, Stored, Temporary } from '../stores/store.ts';
import { audit } from './audit.ts';
import { ContentCopy } from './content.ts';
import type { FileItem, TransferContext } from './context.ts';
import { formatDigest } from './digest.ts';

export type Copied = Pick<Outcome, 'sizeBytes' | 'mtimeUs' | 'verification' | 'checksum' | 'identity' | 'rare'>;

/**
 * One try at filling and checking a file's temporary, which is then ready to be synced and published. After an error,
 * the temporary is gone unless the item has a checkpoint.
 */
export async function copyOnce(context: TransferContext, item: FileItem): Promise<Copied> {
  const file = await context.source.open(item.entry, context.signal);
  try {
    const temporary =
      (item.checkpoint && (await resume(context, item, file))) ??
      (await context.destination.create(item.temporary, file.sizeBytes, context.signal));
    try {
      return await fill(context, item, file, temporary);
    } catch (error) {
      // A copy that failed its audit holds nothing worth going on from.
      if (item.checkpoint === undefined || hasKind(error, 'corrupt')) await abandon(context, item);
      throw error;
    }
  } finally {
    await file.close();
  }
}

/** The same for a symbolic link that is to stay one. */
export async function copyLinkOnce(context: TransferContext, item: FileItem): Promise<Copied> {
  const { source, destination, settings, signal } = context;
  const target = await source.readLink(item.entry.path, signal);
  const original = await source.stat(item.entry.path, signal);
  if (original === undefined) throw new FerryError('not-found', 'it is gone');
  const { mtimeUs } = original;
  try {
    const link = { target, mtimeUs, owner: preserved(settings, original)?.owner };
    const stored = await destination.createLink(item.temporary, link, signal);
    return {
      sizeBytes: 0,
      mtimeUs,
      verification: 'link-target',
      checksum: '',
      identity: stored.identity,
      rare: rareOf(stored, mtimeUs),
    };
  } catch (error) {
    await abandon(context, item);
    throw error;
  }
}

/** The part of an original's access that the job keeps. */
export function preserved(
  { preserve }: JobSettings,
  original: { readonly access?: Access },
): Partial<Access> | undefined {
  if (preserve.length === 0) return undefined;
  const { mode, owner } = original.access ?? {};
  return { mode: preserve.includes('mode') ? mode : undefined, owner: preserve.includes('owner') ? owner : undefined };
}

/** Gives up what has been written. The checkpoint goes first, or a crash could pair it with a new temporary. */
export async function abandon(context: TransferContext, item: FileItem): Promise<void> {
  if (item.checkpoint !== undefined) await context.saveCheckpoint(item.index, undefined);
  item.checkpoint = undefined;
  await context.destination.discard(item.temporary, context.signal).catch(() => context.noteLitter());
}

async function resume(context: TransferContext, item: FileItem, file: SourceFile): Promise<Temporary | undefined> {
  const { checkpoint } = item;
  if (checkpoint?.sourceVersion === file.version && (!context.recordsMd5 || checkpoint.md5State !== undefined)) {
    try {
      const writtenBytes = savedBytesOf(checkpoint);
      return await context.destination.resume(
        item.temporary,
        writtenBytes,
        file.sizeBytes - writtenBytes,
        context.signal,
      );
    } catch (error) {
      if (!hasKind(error, 'not-found')) throw error;
      // A mount that has gone takes the temporary out of sight, and will bring it back.
      await context.destination.check(context.signal);
    }
  }
  await abandon(context, item);
  return undefined;
}

async function fill(context: TransferContext, item: FileItem, file: SourceFile, temporary: Temporary): Promise<Copied> {
  let copied: Copied;
  try {
    const digest = await new ContentCopy(context, item, file, temporary).run();
    await file.confirm(context.signal);
    const stored = await temporary.finish(file.mtimeUs, preserved(context.settings, file));
    const verification = await audit(context, file, digest, temporary, stored);
    const { sizeBytes, mtimeUs } = file;
    copied = {
      sizeBytes,
      mtimeUs,
      verification,
      checksum: formatDigest(digest),
      identity: stored.identity,
      rare: rareOf(stored, mtimeUs),
    };
  } catch (error) {
    await temporary.close().catch(() => {});
    throw error;
  }
  // A mount may report a failed write only now.
  await temporary.close();
  return copied;
}

function rareOf({ place, sizeBytes, mtimeUs }: Stored, originalMtimeUs: number): Outcome['rare'] {
  if (mtimeUs !== originalMtimeUs) return { place, copy: [sizeBytes, mtimeUs] };
  return place ? { place } : undefined;
}
