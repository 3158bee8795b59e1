// How often an entry is tried, and which errors are its own.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Entry } from '../model/entry.ts';
import { FerryError, hasKind, isStoreWide } from '../model/ferry-error.ts';
import { failedOutcome, basicOutcome, type Outcome } from '../model/outcome.ts';
import { absenceNotProvenError } from '../stores/absence.ts';
import { requireWritable } from './commit/write-probe.ts';
import type { TransferContext } from './context.ts';

export const MAX_ATTEMPTS = 3;
const FIRST_PAUSE_MS = 100;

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
      const outcome = await inFolderWithRoom(context, () => attempt(startMs));
      return attempts === 1 ? outcome : { ...outcome, attempts };
    } catch (thrown) {
      await requireOwnFault(context, thrown);
      const isMissing = isMissingAtSource(thrown);
      if (isMissing && (await context.absence.isGone(entry, context.signal)))
        return { ...basicOutcome(index, entry, 'skipped', 'vanished', startMs), attempts, endMs: Date.now() };
      const error = isMissing ? absenceNotProvenError(thrown) : thrown;
      if (mayPass(error) && attempts < MAX_ATTEMPTS) {
        await sleep(FIRST_PAUSE_MS * attempts * (1 + Math.random()), undefined, { signal: context.signal });
        continue;
      }
      await requireWritable(context, entry, error);
      return { ...failedOutcome(index, entry, error, startMs), attempts, endMs: Date.now() };
    }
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

/** For an entry of which the source says, without an error, that there is none. */
export function goneFromSource(): FerryError {
  return new FerryError('not-found', 'the source has no such file', { side: 'source' });
}

/** A full folder costs a file no attempt while another is left to try. */
async function inFolderWithRoom({ signal }: TransferContext, attempt: () => Promise<Outcome>): Promise<Outcome> {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof FerryError && error.kind === 'full' && error.retryable)) throw error;
      signal.throwIfAborted();
    }
  }
}

function isMissingAtSource(error: unknown): error is FerryError & { side: 'source' } {
  return error instanceof FerryError && error.kind === 'not-found' && error.side === 'source';
}

/** What the destination has lost, such as a temporary or its directory, the next attempt makes again. */
function mayPass(error: unknown): boolean {
  return error instanceof FerryError && (error.retryable || error.kind === 'not-found');
}
