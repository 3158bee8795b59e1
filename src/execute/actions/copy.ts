// Takes one entry to its outcome. These throw only when the task must stop: it was told to yield, a whole store is in
// trouble, or its lease is lost. That costs the entry no attempt.

import type { Entry } from '../../model/entry.ts';
import { hasKind } from '../../model/ferry-error.ts';
import { basicOutcome, type Outcome } from '../../model/outcome.ts';
import { savedBytesOf } from '../../model/task.ts';
import { requireOwnFault, withAttempts } from '../attempts.ts';
import { CHUNK_BYTES, type FileItem, type TransferContext } from '../context.ts';
import { abandon, copyLinkOnce, copyOnce, type Copied } from '../stream/file-copy.ts';
import { uploadLayout } from '../stream/part-layout.ts';
import { copyWhole, mayCopyWhole } from '../stream/small-file-copy.ts';
import { keptCopy, takenName } from './existing-copy.ts';
import { mayKeepCopy } from './overwrite-policy.ts';
import { copyVersions } from './versions.ts';

/** If `item.isStaged` is set afterwards, the outcome holds only once its temporary is published. */
export async function copyFile(context: TransferContext, item: FileItem): Promise<Outcome> {
  const outcome = await withAttempts(context, item.index, item.entry, async (startMs) => {
    await context.access.restrictAbove(item.entry.path);
    try {
      return (await keptCopy(context, item)) ?? (await send(context, item, startMs));
    } catch (error) {
      return (hasKind(error, 'name-taken') && (await takenName(context, item))) || Promise.reject(error);
    }
  });
  const isSent = outcome.status === 'done' && (item.isStaged || outcome.verification !== 'compared');
  if (!isSent && item.checkpoint !== undefined) await abandon(context, item);
  return outcome.status === 'failed' && item.hasBadCopy
    ? { ...outcome, details: { ...outcome.details, hasBadCopy: true } }
    : outcome;
}

async function send(context: TransferContext, item: FileItem, startMs: number): Promise<Outcome> {
  const { settings, destination } = context;
  const { index, entry } = item;
  const isUpload = destination.capabilities.upload !== undefined;
  if (isUpload && (mayKeepCopy(settings) || settings.migrateVersions) && !item.mustCopy)
    await context.forewarn(basicOutcome(index, entry, 'done', '', startMs));
  const whole = mayCopyWhole(context, item) ? await copyWhole(context, item) : undefined;
  const copied = whole ?? (await copyInSteps(context, item));
  if (copied === undefined) return basicOutcome(index, entry, 'skipped', 'unchanged', startMs);
  item.isStaged = !isUpload;
  const { sizeBytes, mtimeUs, verification, checksum, identity, details } = copied;
  const [status, reason, attempts, endMs] = ['done', '', 1, Date.now()] as const;
  return {
    index,
    status,
    reason,
    sizeBytes,
    mtimeUs,
    attempts,
    startMs,
    endMs,
    verification,
    checksum,
    identity,
    details,
  };
}

/** Undefined if the destination has every version already. */
function copyInSteps(context: TransferContext, item: FileItem): Promise<Copied | undefined> {
  if (context.settings.migrateVersions)
    return copyVersions(context, item, (version) => copyWhileGaining(context, version));
  return item.entry.kind === 'symlink' ? copyLinkOnce(context, item) : copyWhileGaining(context, item);
}

/** A cut connection costs no attempt while each try gets further. */
async function copyWhileGaining(context: TransferContext, item: FileItem): Promise<Copied> {
  const { settings, destination, memory } = context;
  const { sizeBytes } = item.entry;
  const layout = destination.capabilities.upload && uploadLayout(settings, destination.capabilities.upload, sizeBytes);
  const heldBytes = layout === undefined ? 0 : Math.min(sizeBytes, layout.partBytes * layout.concurrency);
  for (let bestBytes = savedBytesOf(item.checkpoint); ; bestBytes = savedBytesOf(item.checkpoint)) {
    try {
      return await (heldBytes > CHUNK_BYTES
        ? memory.runWith(heldBytes, () => copyOnce(context, item))
        : copyOnce(context, item));
    } catch (error) {
      if (!hasKind(error, 'io') || savedBytesOf(item.checkpoint) <= bestBytes) throw error;
    }
  }
}

/** Makes a directory early, so that an empty one shows while the job runs. Its `stamp` task reports any failure. */
export async function makeDirectory(context: TransferContext, index: number, entry: Entry): Promise<Outcome> {
  if (context.settings.jobType === 'import') {
    try {
      await context.access.restrictAbove(entry.path);
      await context.destination.makeDirectory(entry.path, context.signal);
    } catch (error) {
      if (!hasKind(error, 'full')) await requireOwnFault(context, error);
    }
  }
  return basicOutcome(index, entry, 'done', '', Date.now());
}

export function setDirectoryMetadata(context: TransferContext, index: number, entry: Entry): Promise<Outcome> {
  const { source, destination, access, signal } = context;
  return withAttempts(context, index, entry, async (startMs) => {
    const now = source.capabilities.lacksDirectoryTimes
      ? { ...entry, mtimeUs: Date.now() * 1000, access: undefined }
      : await source.stat(entry.path, signal, entry);
    const original = now?.kind === 'directory' ? now : { ...entry, access: undefined };
    const wanted = access.wanted(original.access, true);
    const held = await destination.setDirectoryMetadata(entry.path, original.mtimeUs, signal, wanted);
    for (const each of held) access.judge(entry.path, each, wanted);
    return basicOutcome(index, entry, 'done', '', startMs);
  });
}
