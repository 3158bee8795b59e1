// Takes one entry to its outcome. These throw only when the task must stop: it was told to yield, a whole store is in
// trouble, or its lease is lost. That costs the entry no attempt.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Entry } from '../model/entry.ts';
import { FerryError, hasKind, isStoreWide, messageOf } from '../model/ferry-error.ts';
import { plainOutcome, type Outcome } from '../model/outcome.ts';
import type { FileItem, TransferContext } from './context.ts';
import { abandon, copyOnce, isAlreadyThere } from './file-copy.ts';

const MAX_ATTEMPTS = 3;
const FIRST_PAUSE_MS = 100;

/** A `transferred` outcome still has its temporary, and holds only once that is published. */
export async function copyFile(context: TransferContext, item: FileItem): Promise<Outcome> {
  const { index, entry } = item;
  const startMs = Date.now();
  for (let attempts = 1; ; attempts += 1) {
    try {
      const mayBeSkipped = context.settings.isSkipExistFile && !item.mustCopy && item.checkpoint === undefined;
      if (mayBeSkipped && (await isAlreadyThere(context, item))) {
        return plainOutcome(index, entry, 'skipped', 'unchanged', startMs);
      }
      const { sizeBytes, mtimeUs, verification, checksum, identity } = await copyOnce(context, item);
      const endMs = Date.now();
      return {
        index,
        status: 'transferred',
        reason: '',
        sizeBytes,
        mtimeUs,
        attempts,
        startMs,
        endMs,
        verification,
        checksum,
        identity,
      };
    } catch (error) {
      await requireOwnFault(context, error);
      if (error instanceof FerryError && error.retryable && attempts < MAX_ATTEMPTS) {
        await sleep(FIRST_PAUSE_MS * attempts, undefined, { signal: context.signal });
        continue;
      }
      if (item.checkpoint !== undefined) await abandon(context, item);
      const outcome = hasKind(error, 'not-found')
        ? plainOutcome(index, entry, 'skipped', 'vanished', startMs)
        : plainOutcome(index, entry, 'failed', messageOf(error), startMs);
      return { ...outcome, attempts, endMs: Date.now() };
    }
  }
}

/** Makes a directory early, so that an empty one shows while the job runs. Its `stamp` task reports any failure. */
export async function makeDirectory(context: TransferContext, index: number, entry: Entry): Promise<Outcome> {
  await context.destination.makeDirectory(entry.path, context.signal).catch((error) => requireOwnFault(context, error));
  return plainOutcome(index, entry, 'transferred', '', Date.now());
}

export async function stampDirectory(context: TransferContext, index: number, entry: Entry): Promise<Outcome> {
  try {
    await context.destination.stampDirectory(entry.path, entry.mtimeUs, context.signal);
    return plainOutcome(index, entry, 'transferred', '', Date.now());
  } catch (error) {
    await requireOwnFault(context, error);
    return plainOutcome(index, entry, 'failed', messageOf(error), Date.now());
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
