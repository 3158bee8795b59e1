import { hasKind } from '../model/ferry-error.ts';
import type { Outcome } from '../model/outcome.ts';
import { compareTimes } from '../model/time.ts';
import type { SourceFile, Temporary } from '../stores/store.ts';
import { audit, coarserPrecisionUs } from './audit.ts';
import { ContentCopy } from './content.ts';
import type { FileItem, TransferContext } from './context.ts';
import { formatDigest } from './digest.ts';

export type Copied = Pick<Outcome, 'sizeBytes' | 'mtimeUs' | 'verification' | 'checksum' | 'identity'>;

/**
 * One try at filling and checking a file's temporary, which is then ready to be synced and published. After an error,
 * the temporary is gone unless the item has a checkpoint.
 */
export async function copyOnce(context: TransferContext, item: FileItem): Promise<Copied> {
  const file = await context.source.open(item.entry, context.signal);
  try {
    const temporary =
      (item.checkpoint && (await resume(context, item, file))) ??
      (await context.destination.create(item.temporary, context.signal));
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

/** `isSkipExistFile`: the destination has a file of the source's size that is not older. */
export async function isAlreadyThere(context: TransferContext, { entry }: FileItem): Promise<boolean> {
  const copy = await context.destination.stat(entry.path, context.signal);
  if (copy?.kind !== 'file') return false;
  // The scan may be days old.
  const original = await context.source.stat(entry.path, context.signal);
  if (original?.kind !== 'file' || original.sizeBytes !== copy.sizeBytes) return false;
  return compareTimes(copy.mtimeUs, original.mtimeUs, coarserPrecisionUs(context)) >= 0;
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
      return await context.destination.resume(item.temporary, checkpoint.offsetBytes, context.signal);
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
    const stored = await temporary.finish(file.mtimeUs);
    const verification = await audit(context, file, digest, temporary, stored);
    const { sizeBytes, mtimeUs } = file;
    copied = { sizeBytes, mtimeUs, verification, checksum: formatDigest(digest), identity: stored.identity };
  } catch (error) {
    await temporary.close().catch(() => {});
    throw error;
  }
  // A mount may report a failed write only now.
  await temporary.close();
  return copied;
}
