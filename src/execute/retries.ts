// Decides how often an entry is tried, and turns its last error into an outcome.

import { setTimeout as sleep } from 'node:timers/promises';
import { isWriting } from '../model/action.ts';
import { FerryError, hasKind } from '../model/ferry-error.ts';
import { basicOutcome, failedOutcome, type Outcome } from '../model/outcome.ts';
import { absenceNotProvenError, namedButAbsentError } from '../stores/absence.ts';
import type { ActionContext } from './commit/strategy.ts';
import type { WorkItem } from './context.ts';
import { LostOnDownloadError } from './lost-on-download.ts';
import { throwIfOutage } from './outage.ts';

export const MAX_TRIES = 3;
const FIRST_PAUSE_MS = 100;

/** Runs `work` again after an error that may pass. An error of this entry alone that stays becomes its outcome. */
export async function withRetries(
  context: ActionContext,
  { index, entry, action }: WorkItem,
  work: (startMs: number) => Promise<Outcome>,
): Promise<Outcome> {
  const { signal } = context;
  const startMs = Date.now();
  let tries = 1;
  for (;;) {
    try {
      const outcome = await work(startMs);
      return tries === 1 ? outcome : { ...outcome, tries };
    } catch (thrown) {
      if (thrown instanceof LostOnDownloadError) return { ...failedOutcome(index, entry, thrown, startMs), tries };
      if (hasAnotherFolder(thrown)) {
        signal.throwIfAborted();
        continue;
      }
      // The shard leaves the entry for a later attempt.
      if (hasKind(thrown, 'restoring')) throw thrown;
      await throwIfOutage(context, thrown);
      const isMissing = isMissingAtSource(thrown);
      if (isMissing && entry.isRequired)
        return failedOutcome(index, entry, namedButAbsentError(context.settings, entry), startMs);
      if (isMissing && (await context.absence.isGone(entry, signal)))
        return { ...basicOutcome(index, entry, 'skipped', 'vanished', startMs), tries, endMs: Date.now() };
      const error = isMissing ? absenceNotProvenError(thrown) : thrown;
      if (isWorthRetrying(error) && tries < MAX_TRIES) {
        await sleep(FIRST_PAUSE_MS * tries * (1 + Math.random()), undefined, { signal });
        tries += 1;
        continue;
      }
      if (isWriting(action)) await context.strategy.requireWritable(entry, error, signal);
      return { ...failedOutcome(index, entry, error, startMs), tries, endMs: Date.now() };
    }
  }
}

/** One destination folder is full, and the next try will go to another. That does not count as one of the file's tries. */
export function hasAnotherFolder(error: unknown): boolean {
  return error instanceof FerryError && error.kind === 'full' && error.retryable;
}

function isMissingAtSource(error: unknown): error is FerryError & { side: 'source' } {
  return error instanceof FerryError && error.kind === 'not-found' && error.side === 'source';
}

/** `not-found` counts, because the next try makes again whatever the destination has lost, such as a temporary. */
export function isWorthRetrying(error: unknown): boolean {
  return error instanceof FerryError && (error.retryable || error.kind === 'not-found');
}
