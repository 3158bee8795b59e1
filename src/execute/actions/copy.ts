// The action `copy`.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Entry } from '../../model/entry.ts';
import { hasKind } from '../../model/ferry-error.ts';
import { basicOutcome, ONLY_IN_MANIFEST, SILENT_SKIPS, type Outcome } from '../../model/outcome.ts';
import { CLOCK_TICK_US } from '../../model/time.ts';
import { withTrashed } from '../commit/replacement-guard.ts';
import type { ActionContext } from '../commit/strategy.ts';
import type { WorkItem } from '../context.ts';
import { withRetries } from '../retries.ts';
import { outcomeForKeptCopy, outcomeForTakenName } from './existing-copy.ts';
import { outcomeForHardLink } from './hard-link.ts';

/** If `item.isWritten` is set afterwards, the outcome is true only once the copy has been committed. */
export async function copy(context: ActionContext, item: WorkItem): Promise<Outcome> {
  const isRepair = item.entry.details?.isRepair === true;
  if (isRepair) await waitForNextTick(item.entry, context.signal);
  const outcome = withTrashed(await withRetries(context, item, (startMs) => tryOnce(context, item, startMs)), item);
  if (!item.isWritten && item.checkpoint !== undefined) await context.strategy.abandon(item);
  if (outcome.status === 'failed' && item.hasBadCopy)
    return { ...outcome, details: { ...outcome.details, hasBadCopy: true } };
  return isRepair ? asRepair(outcome, item) : outcome;
}

/** Where times are whole seconds, a file can change unseen until its second is over. A repair must not leave that doubt. */
async function waitForNextTick({ mtimeUs, version = 0 }: Entry, signal: AbortSignal): Promise<void> {
  const ageUs = Date.now() * 1000 - mtimeUs;
  const isCoarse = mtimeUs % 1_000_000 === 0 && version % 1_000_000 === 0;
  if (isCoarse && Math.abs(ageUs) < CLOCK_TICK_US)
    await sleep((CLOCK_TICK_US - ageUs) / 1000 + 2, undefined, { signal });
}

/** A source that is still changing fails no repair, and a copy that proves right keeps its earlier outcome. */
function asRepair(outcome: Outcome, { entry, isRetry }: WorkItem): Outcome {
  if (outcome.details?.errorSummary?.[0] === 'changed')
    return { ...outcome, status: 'skipped', reason: 'changing', details: undefined };
  const isAsBefore = outcome.status === 'skipped' && (outcome.reason === 'unchanged' || outcome.reason === 'exists');
  // In a retry, the entry's own failure has already taken the place of the earlier outcome.
  return isAsBefore && entry.details?.replaces !== undefined && !isRetry
    ? { ...outcome, reason: SILENT_SKIPS.confirmed }
    : outcome;
}

async function tryOnce(context: ActionContext, item: WorkItem, startMs: number): Promise<Outcome> {
  const { index, entry } = item;
  await context.guard.restrictAncestors(entry.path);
  try {
    const linked = entry.linkKey === undefined ? undefined : await outcomeForHardLink(context, item, startMs);
    const kept = linked ?? (await outcomeForKeptCopy(context, item, startMs));
    if (kept !== undefined) return kept;
    const result = await context.strategy.write(item);
    if (result === undefined) return basicOutcome(index, entry, 'skipped', 'unchanged', startMs);
    item.isWritten = result.metadata?.copy !== ONLY_IN_MANIFEST;
    return {
      index,
      status: 'done',
      reason: result.reason ?? '',
      sizeBytes: result.sizeBytes,
      mtimeUs: result.mtimeUs,
      tries: 1,
      startMs,
      endMs: Date.now(),
      verification: result.verification,
      checksum: result.checksum,
      identity: result.identity,
      details: result.details,
      metadata: result.metadata,
    };
  } catch (error) {
    const outcome = hasKind(error, 'name-taken') ? await outcomeForTakenName(context, item) : undefined;
    if (outcome === undefined) throw error;
    return outcome;
  }
}
