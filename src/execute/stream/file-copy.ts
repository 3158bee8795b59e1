// Copies one file from the source to a temporary or an upload, and verifies what has arrived.

import { noLimit } from '../../limits/thread-rate-limiter.ts';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import type { TargetMetadata } from '../../model/metadata.ts';
import { savedBytesOf, type Checkpoint } from '../../model/task.ts';
import type { FileWriter, WriteResult } from '../../stores/contract/destination.ts';
import type { SourceFile } from '../../stores/contract/source.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import type { CopyResult, ShardContext, WorkItem } from '../context.ts';
import { LostOnDownloadError } from '../lost-on-download.ts';
import { ContentCopy } from './content-copy.ts';
import { formatDigest, formatReported } from './digest.ts';
import { copyLink } from './link-copy.ts';
import { outcomeDetailsOf } from './outcome-details.ts';
import { needsMd5 } from './part-layout.ts';
import { copyOpenFile, copyWithoutOpening, fitsWhole, mayBeInMailbox } from './small-file-copy.ts';
import { copyTags } from './tags.ts';
import { lossesOf, verifyCopy, verifySourceChecksums, verifyWriteResult } from './verification.ts';
import type { WholeFileTarget, WriteTarget } from './write-target.ts';

/**
 * Afterwards the copy is ready to be committed. After an error, what was written is gone unless the item has a
 * checkpoint. A broken connection is retried here, at no cost in tries, for as long as each retry gets further. A small file
 * goes to `wholeTarget`, if there is one.
 */
export async function copyFile(
  context: ShardContext,
  item: WorkItem,
  target: WriteTarget,
  wholeTarget?: WholeFileTarget,
): Promise<CopyResult> {
  const isSmall = item.entry.sizeBytes <= (wholeTarget?.maxBytes ?? -1) && item.checkpoint === undefined;
  const whole = isSmall ? wholeTarget : undefined;
  const result = whole && (await copyWithoutOpening(context, item, whole));
  if (result !== undefined) return result;
  for (;;) {
    const savedBytesBefore = savedBytesOf(item.checkpoint);
    try {
      return await openAndCopy(context, item, target, whole);
    } catch (error) {
      if (!hasKind(error, 'io') || savedBytesOf(item.checkpoint) <= savedBytesBefore) throw error;
    }
  }
}

export async function dropCheckpoint(context: ShardContext, item: WorkItem): Promise<void> {
  if (item.checkpoint !== undefined) await context.saveCheckpoint(item.index, undefined);
  item.checkpoint = undefined;
}

async function openAndCopy(
  context: ShardContext,
  item: WorkItem,
  target: WriteTarget,
  whole: WholeFileTarget | undefined,
): Promise<CopyResult> {
  const { leaseGuard, waits, signal } = context;
  const startMs = performance.now();
  const file = await context.source.open(item.entry, signal);
  const openedMs = waits.note('source', startMs);
  try {
    if (file.isLink) return await copyLink(context, item, target);
    const metadata = context.guard.targetForFile(item.entry.path, file.metadata);
    if (leaseGuard.hasExpired) await leaseGuard.renew(signal);
    // The request for a temporary is inside the `try`, because even one that fails may have made the file.
    try {
      const isSmall = whole !== undefined && fitsWhole(file, whole);
      if (isSmall && mayBeInMailbox(context, item, file)) {
        // The download may remove the file, so the destination must first show that it would take a copy.
        await (await target.create(item, file, metadata)).close();
        await target.abandon(item);
      }
      const copied = isSmall
        ? await copyOpenFile(context, item, file, whole)
        : target.copyOnServer && (await copyOnServer(context, item, file, target));
      if (copied !== undefined) return copied;
      const resumed =
        item.checkpoint && (await resumeOrAbandon(context, item, { file, target, metadata }, item.checkpoint));
      const writer = resumed ?? (await target.create(item, file, metadata));
      waits.note('destination', openedMs);
      // Once the source has removed the file, neither a pause nor a limit may hold up its only copy.
      const copying = file.isRemoved ? { ...context, signal: NEVER_ABORTED, byteLimiter: noLimit() } : context;
      return await writeAndVerify(copying, item, { file, writer, target, metadata });
    } catch (error) {
      const isUnusable = error instanceof FerryError && (error.invalidatesCopy || error.kind === 'exposed');
      if (item.checkpoint === undefined || isUnusable) await target.abandon(item);
      throw (await isLostOnDownload(file, error)) ? new LostOnDownloadError(error) : error;
    }
  } finally {
    await file.close();
  }
}

/** An error of the source itself is left to the retries, which tell a file that has vanished from an outage. */
async function isLostOnDownload(file: SourceFile, error: unknown): Promise<boolean> {
  if (!file.isRemoved && error instanceof FerryError && error.side === 'source') return false;
  return (await file.wasRemoved?.().catch(() => false)) ?? false;
}

/** Between two buckets, all metadata is in the headers, so the recorder has only a manifest to describe the copy for. */
async function copyOnServer(
  context: ShardContext,
  item: WorkItem,
  file: SourceFile,
  target: WriteTarget,
): Promise<CopyResult | undefined> {
  const startMs = performance.now();
  const written = await target.copyOnServer?.(item, file);
  if (written === undefined) return undefined;
  try {
    const verification = verifyWriteResult(context, file, { crc32c: 0 }, written);
    const losses = [...lossesOf(context, file, written), ...(await copyTags(context, item, { file, target, written }))];
    const { metadata } = context.recorder.record(
      item.entry,
      { kind: 'file', metadata: file.metadata },
      written,
      undefined,
    );
    context.waits.note('destination', startMs);
    const { sizeBytes, mtimeUs } = file;
    const checksum = formatReported(file) ?? '';
    const details = outcomeDetailsOf(item.entry, file, written, losses);
    return { sizeBytes, mtimeUs, verification, checksum, identity: written.identity, details, metadata };
  } catch (error) {
    target.onErrorAfterFinish?.(item, error, true);
    throw error;
  }
}

/** Returns undefined if the file must start from its beginning. */
async function resumeOrAbandon(
  context: ShardContext,
  item: WorkItem,
  { file, target, metadata }: Omit<OpenCopy, 'writer'>,
  checkpoint: Checkpoint,
): Promise<FileWriter | undefined> {
  const canContinueMd5 = !needsMd5(context, file) || checkpoint.md5State !== undefined;
  if (checkpoint.sourceVersion === file.version && canContinueMd5) {
    try {
      return await target.resume(item, file, metadata, checkpoint);
    } catch (error) {
      if (!hasKind(error, 'not-found')) throw error;
      // A lost mount hides the temporary, and will bring it back.
      await context.destination.check(context.signal);
    }
  }
  await target.abandon(item);
  return undefined;
}

interface OpenCopy {
  readonly file: SourceFile;
  readonly writer: FileWriter;
  readonly target: WriteTarget;
  readonly metadata: TargetMetadata | undefined;
}

async function writeAndVerify(
  context: ShardContext,
  item: WorkItem,
  { file, writer, target, metadata }: OpenCopy,
): Promise<CopyResult> {
  const { leaseGuard, waits, signal } = context;
  const isResumed = item.checkpoint !== undefined;
  let result: CopyResult;
  let isFinishCalled = false;
  let written: WriteResult | undefined;
  try {
    const digest = await new ContentCopy(context, item, file, writer, target.layoutOf(file)).run();
    const copiedMs = performance.now();
    await file.requireUnchanged(signal);
    const checkedMs = waits.note('source', copiedMs);
    verifySourceChecksums(file, digest);

    if (leaseGuard.hasExpired) await leaseGuard.renew(signal);
    await target.beforeFinish?.(item, file);
    isFinishCalled = true;
    written = await writer.finish(file.mtimeUs, metadata);
    context.guard.requirePrivate(item.entry.path, written.metadata, metadata);
    const recording = context.recorder.record(
      item.entry,
      {
        kind: 'file',
        metadata: file.metadata,
        linkKey: (file.signature ?? item.entry).linkKey,
        hasHoles: file.hasHoles,
      },
      { metadata: written.metadata, hasHoles: written.hasHoles, isUnlinked: item.isUnlinked },
      metadata,
    );
    const verification = await verifyCopy(context, file, digest, { writer, written, isResumed });
    const lostTags = file.readTags === undefined ? [] : await copyTags(context, item, { file, target, written });
    waits.note('destination', checkedMs);
    result = {
      sizeBytes: file.sizeBytes,
      mtimeUs: file.mtimeUs,
      verification,
      checksum: formatDigest({
        crc32c: digest.crc32c,
        md5: digest.md5 ?? written.md5,
        crc64: digest.crc64 ?? written.crc64,
      }),
      identity: written.identity,
      details: outcomeDetailsOf(item.entry, file, written, [
        ...recording.notKept,
        ...lossesOf(context, file, written),
        ...lostTags,
      ]),
      metadata: recording.metadata,
    };
  } catch (error) {
    if (isFinishCalled) target.onErrorAfterFinish?.(item, error, written !== undefined);
    await writer.close().catch(() => {});
    throw error;
  }
  // A network mount may report a failed write only when the file is closed.
  await writer.close();
  return result;
}
