import { isDeepStrictEqual } from 'node:util';
import type { NotKept, TargetAccess } from '../../model/access.ts';
import { isSameSignature } from '../../model/entry.ts';
import { FerryError, hasKind, isStoreWide } from '../../model/ferry-error.ts';
import { basicOutcome, type Outcome } from '../../model/outcome.ts';
import { savedBytesOf } from '../../model/task.ts';
import type { Source, SourceFile, WriteResult, FileWriter, UploadOptions } from '../../stores/contract.ts';
import { NO_LINKS } from '../../stores/temporary-name.ts';
import { sharedAbortController } from '../../util/concurrency.ts';
import { mustBeNew } from '../actions/overwrite-policy.ts';
import { goneFromSource } from '../attempts.ts';
import type { FileItem, TransferContext } from '../context.ts';
import { ContentCopy } from './content-copy.ts';
import { formatDigest } from './digest.ts';
import { layoutOf, needsMd5 } from './part-layout.ts';
import { audit, checkRead } from './verification.ts';

/** A task that yields still removes what it cannot go on with. */
const { signal: NEVER } = sharedAbortController();

export type Copied = Pick<Outcome, 'sizeBytes' | 'mtimeUs' | 'verification' | 'checksum' | 'identity' | 'details'>;

/**
 * One try at filling and checking a file's temporary, which is then ready to be synced and published. After an error,
 * the temporary is gone unless the item has a checkpoint.
 */
export async function copyOnce(context: TransferContext, item: FileItem): Promise<Copied> {
  const startMs = performance.now();
  const file = await context.source.open(item.entry, context.signal);
  const openedMs = context.waits.note('source', startMs);
  try {
    const wanted = context.access.forFile(item.entry.path, file.access);
    if (context.leaseGuard.hasRunOut) await context.leaseGuard.renew(context.signal);
    const upload = context.destination.capabilities.upload && uploadOf(context, item, file);
    try {
      // Even a request for a temporary that fails may have made it.
      const temporary =
        (item.checkpoint && (await resume(context, item, file, upload))) ??
        (await context.destination.create(item.temporary, file.sizeBytes, context.signal, upload));
      context.waits.note('destination', openedMs);
      return await fill(context, item, file, temporary, wanted);
    } catch (error) {
      if (
        item.checkpoint === undefined ||
        (error instanceof FerryError && error.invalidatesCopy) ||
        hasKind(error, 'exposed')
      )
        await abandon(context, item);
      throw error;
    }
  } finally {
    await file.close();
  }
}

/** The same for a symbolic link that is to stay one. */
export async function copyLinkOnce(context: TransferContext, item: FileItem): Promise<Copied> {
  const { source, destination, signal } = context;
  if (source.readLink === undefined || destination.createLink === undefined) throw linksUnsupported(source);
  const target = await source.readLink(item.entry.path, signal);
  const original = await source.stat(item.entry.path, signal);
  if (original === undefined) throw goneFromSource();
  const { mtimeUs } = original;
  try {
    const owner = context.access.wanted(original.access, false)?.keepsOwner ? original.access?.owner : undefined;
    const stored = await destination.createLink(item.temporary, { target, mtimeUs, owner }, signal);
    const isOwnerLost = owner !== undefined && !isDeepStrictEqual(owner, stored.access?.owner);
    return {
      sizeBytes: 0,
      mtimeUs,
      verification: 'link-target',
      checksum: '',
      identity: stored.identity,
      details: detailsOf(context, item, stored, original, isOwnerLost ? ['owner'] : []),
    };
  } catch (error) {
    await abandon(context, item);
    throw error;
  }
}

export function linksUnsupported({ readLink }: Source, path?: Buffer): FerryError {
  const unreadable =
    'this kind of source does not say where a symbolic link leads; set symlinks=skip to leave links out';
  return new FerryError(
    'unsupported',
    readLink === undefined ? unreadable : NO_LINKS,
    path && { operation: 'copy', path },
  );
}

/** Gives up what has been written. No new temporary may be made before the checkpoint is gone too. */
export async function abandon(context: TransferContext, item: FileItem): Promise<void> {
  const upload = item.checkpoint?.upload;
  await context.destination.discard({ ...item.temporary, upload }, NEVER).catch((error: unknown) => {
    // Only the checkpoint knows of an upload.
    if (upload !== undefined && isStoreWide(error)) throw error;
    context.noteOrphanedTemporary();
  });
  if (item.checkpoint !== undefined) await context.saveCheckpoint(item.index, undefined);
  item.checkpoint = undefined;
}

function uploadOf(context: TransferContext, item: FileItem, file: SourceFile): UploadOptions {
  return {
    original: file,
    partBytes: layoutOf(context, file).partBytes,
    recordsMd5: context.recordsMd5,
    mustBeNew: mustBeNew(context.settings, item.hasBadCopy),
    rateLimiter: context.byteLimiter,
    confirmLease: context.hasRivals
      ? () => context.forewarn(basicOutcome(item.index, item.entry, 'done', '', Date.now()))
      : undefined,
    async saveState(upload) {
      item.checkpoint = { offsetBytes: 0, crc32c: 0, sourceVersion: file.version, upload };
      await context.saveCheckpoint(item.index, item.checkpoint);
    },
  };
}

async function resume(
  context: TransferContext,
  item: FileItem,
  file: SourceFile,
  upload: UploadOptions | undefined,
): Promise<FileWriter | undefined> {
  const { checkpoint } = item;
  if (checkpoint?.sourceVersion === file.version && (!needsMd5(context, file) || checkpoint.md5State !== undefined)) {
    try {
      const writtenBytes = savedBytesOf(checkpoint);
      const name = { ...item.temporary, upload: checkpoint.upload };
      return await context.destination.resume(
        name,
        writtenBytes,
        file.sizeBytes - writtenBytes,
        context.signal,
        upload,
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

async function fill(
  context: TransferContext,
  item: FileItem,
  file: SourceFile,
  temporary: FileWriter,
  wanted: TargetAccess | undefined,
): Promise<Copied> {
  let copied: Copied;
  let isVisible = false;
  let stored: WriteResult | undefined;
  try {
    const digest = await new ContentCopy(context, item, file, temporary).run();
    const copiedMs = performance.now();
    await file.requireUnchanged(context.signal);
    const confirmedMs = context.waits.note('source', copiedMs);
    checkRead(file, digest);
    if (context.leaseGuard.hasRunOut) await context.leaseGuard.renew(context.signal);
    isVisible = context.destination.capabilities.upload !== undefined;
    stored = await temporary.finish(file.mtimeUs, wanted);
    const notKept = context.access.judge(item.entry.path, stored.access, wanted);
    const verification = await audit(context, file, digest, temporary, stored);
    context.waits.note('destination', confirmedMs);
    const { sizeBytes, mtimeUs } = file;
    copied = {
      sizeBytes,
      mtimeUs,
      verification,
      checksum: formatDigest({
        crc32c: digest.crc32c,
        md5: digest.md5 ?? stored.md5,
        crc64: digest.crc64 ?? stored.crc64,
      }),
      identity: stored.identity,
      details: detailsOf(context, item, stored, file, notKept),
    };
  } catch (error) {
    item.mustCopy ||= isVisible && hasKind(error, 'io');
    // Only what has surely arrived. Days later, the name of an upload that may not have could be another's.
    item.hasBadCopy ||= isVisible && (stored !== undefined || hasKind(error, 'corrupt'));
    await temporary.close().catch(() => {});
    throw error;
  }
  // A mount may report a failed write only now.
  await temporary.close();
  return copied;
}

export function detailsOf(
  { settings }: TransferContext,
  { entry }: FileItem,
  { destinationIndex: place, sizeBytes, mtimeUs, versionId }: WriteResult,
  original: Pick<SourceFile, 'mtimeUs' | 'versionId' | 'signature'>,
  lacking: readonly NotKept[],
): Outcome['details'] {
  const copy = mtimeUs === original.mtimeUs ? undefined : ([sizeBytes, mtimeUs] as const);
  const versionIds =
    (original.versionId ?? versionId) ? ([original.versionId ?? '', versionId ?? ''] as const) : undefined;
  const notKept = lacking.length > 0 ? lacking : undefined;
  const opened = settings.isIncremental ? original.signature : undefined;
  const signature = opened === undefined || isSameSignature(opened, entry) ? undefined : opened;
  return place || copy || versionIds || notKept || signature
    ? { destinationIndex: place, copyAttributes: copy, versionIds, notKept, signature }
    : undefined;
}
