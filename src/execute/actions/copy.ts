// The action `copy`.

import { hasKind } from '../../model/ferry-error.ts';
import { basicOutcome, type Outcome } from '../../model/outcome.ts';
import type { ActionContext } from '../commit/strategy.ts';
import type { WorkItem } from '../context.ts';
import { withRetries } from '../retries.ts';
import { outcomeForKeptCopy, outcomeForTakenName } from './existing-copy.ts';

/** If `item.isWritten` is set afterwards, the outcome is true only once the copy has been committed. */
export async function copy(context: ActionContext, item: WorkItem): Promise<Outcome> {
  const outcome = await withRetries(context, item, (startMs) => tryOnce(context, item, startMs));
  if (!item.isWritten && item.checkpoint !== undefined) await context.strategy.abandon(item);
  if (outcome.status === 'failed' && item.hasBadCopy)
    return { ...outcome, details: { ...outcome.details, hasBadCopy: true } };
  return outcome;
}

async function tryOnce(context: ActionContext, item: WorkItem, startMs: number): Promise<Outcome> {
  const { index, entry } = item;
  await context.access.restrictAncestors(entry.path);
  try {
    const kept = await outcomeForKeptCopy(context, item);
    if (kept !== undefined) return kept;
    const result = await context.strategy.write(item);
    if (result === undefined) return basicOutcome(index, entry, 'skipped', 'unchanged', startMs);
    item.isWritten = true;
    return {
      index,
      status: 'done',
      reason: '',
      sizeBytes: result.sizeBytes,
      mtimeUs: result.mtimeUs,
      tries: 1,
      startMs,
      endMs: Date.now(),
      verification: result.verification,
      checksum: result.checksum,
      identity: result.identity,
      details: result.details,
    };
  } catch (error) {
    const outcome = hasKind(error, 'name-taken') ? await outcomeForTakenName(context, item) : undefined;
    if (outcome === undefined) throw error;
    return outcome;
  }
}
