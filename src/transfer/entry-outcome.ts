// Takes one entry to its outcome. These throw only when the task must stop: it was told to yield, a whole store is in
// trouble, or its lease is lost. That costs the entry no attempt.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Entry } from '../model/entry.ts';
import { FerryError, hasKind, isStoreWide } from '../model/ferry-error.ts';
import { failedOutcome, plainOutcome, type Outcome } from '../model/outcome.ts';
import { coarserPrecisionUs } from './audit.ts';
import type { FileItem, TransferContext } from './context.ts';
import { abandon, copyLinkOnce, copyOnce, preserved } from './file-copy.ts';
import { mayKeepCopy, reasonToKeep } from './overwrite.ts';

const MAX_ATTEMPTS = 3;
const FIRST_PAUSE_MS = 100;

/** A `transferred` outcome still has its temporary, and holds only once that is published. */
export async function copyFile(context: TransferContext, item: FileItem): Promise<Outcome> {
  const { index, entry } = item;
  const outcome = await withAttempts(context, index, entry, async (startMs) => {
    const kept = mayKeepCopy(context.settings) && !item.mustCopy ? await keptCopy(context, item) : undefined;
    if (kept !== undefined) return kept;
    const copied = await (entry.kind === 'symlink' ? copyLinkOnce : copyOnce)(context, item);
    const { sizeBytes, mtimeUs, verification, checksum, identity, rare } = copied;
    const [status, reason, attempts, endMs] = ['transferred', '', 1, Date.now()] as const;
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
      rare,
    };
  });
  if (outcome.status !== 'transferred' && item.checkpoint !== undefined) await abandon(context, item);
  return outcome;
}

/** The outcome of an entry whose name is taken by something that is to stay. */
export async function keptCopy(context: TransferContext, { index, entry }: FileItem): Promise<Outcome | undefined> {
  const { source, destination, settings, signal } = context;
  const copy = await destination.stat(entry.path, signal);
  // The scan may be days old.
  const original = copy && (await source.stat(entry.path, signal));
  if (copy === undefined || original === undefined) return undefined;
  const reason = reasonToKeep(settings, { ...original, mark: entry.mark }, copy, coarserPrecisionUs(context));
  if (reason === undefined) return undefined;
  const rare = { place: copy.place, copy: [copy.sizeBytes, copy.mtimeUs] } as const;
  return { ...plainOutcome(index, { ...entry, ...original }, 'skipped', reason, Date.now()), rare };
}

/** Tries again after an error that may pass. One that stays becomes the entry's outcome. */
export async function withAttempts(
  context: TransferContext,
  index: number,
  entry: Entry,
  attempt: (startMs: number) => Promise<Outcome>,
): Promise<Outcome> {
  const startMs = Date.now();
  for (let attempts = 1; ; attempts += 1) {
    try {
      const outcome = await attempt(startMs);
      return attempts === 1 ? outcome : { ...outcome, attempts };
    } catch (error) {
      await requireOwnFault(context, error);
      if (error instanceof FerryError && error.retryable && attempts < MAX_ATTEMPTS) {
        await sleep(FIRST_PAUSE_MS * attempts, undefined, { signal: context.signal });
        continue;
      }
      const outcome = hasKind(error, 'not-found')
        ? plainOutcome(index, entry, 'skipped', 'vanished', startMs)
        : failedOutcome(index, entry, error, startMs);
      return { ...outcome, attempts, endMs: Date.now() };
    }
  }
}

/** Makes a directory early, so that an empty one shows while the job runs. Its `stamp` task reports any failure. */
export async function makeDirectory(context: TransferContext, index: number, entry: Entry): Promise<Outcome> {
  if (context.settings.jobType === 'import') {
    await context.destination
      .makeDirectory(entry.path, context.signal)
      .catch((error) => requireOwnFault(context, error));
  }
  return plainOutcome(index, entry, 'transferred', '', Date.now());
}

export async function stampDirectory(context: TransferContext, index: number, entry: Entry): Promise<Outcome> {
  try {
    const { source, destination, settings, signal } = context;
    const now = await source.stat(entry.path, signal);
    const original = now?.kind === 'directory' ? now : { ...entry, access: undefined };
    await destination.stampDirectory(entry.path, original.mtimeUs, signal, preserved(settings, original));
    return plainOutcome(index, entry, 'transferred', '', Date.now());
  } catch (error) {
    await requireOwnFault(context, error);
    return failedOutcome(index, entry, error, Date.now());
  }
}

/**
 * Throws unless the error is the entry's own. Under a lost mount every file seems to have vanished, so both stores
 * are asked first whether they are still there.
 */
export async function requireOwnFault({ source, destination, signal }: TransferContext, error: unknown): Promise<void> {
  signal.throwIfAborted();
  if (isStoreWide(error) || hasKind(error, 'refused')) throw error;
  await source.check(signal);
  await destination.check(signal);
}
