// The actions `make-directory` and `set-metadata`.

import { hasKind } from '../../model/ferry-error.ts';
import { basicOutcome, type Outcome } from '../../model/outcome.ts';
import type { ActionContext } from '../commit/strategy.ts';
import type { WorkItem } from '../context.ts';
import { throwIfOutage } from '../outage.ts';
import { withRetries } from '../retries.ts';

/** It never fails the entry. `set-metadata` makes the directory if it is still missing, and reports any failure then. */
export async function makeDirectory(context: ActionContext, { index, entry }: WorkItem): Promise<Outcome> {
  try {
    await context.access.restrictAncestors(entry.path);
    await context.strategy.makeDirectory(entry.path);
  } catch (error) {
    if (!hasKind(error, 'full')) await throwIfOutage(context, error);
  }
  return basicOutcome(index, entry, 'done', '', Date.now());
}

/** It reads the source directory again, because the scan may be days old. If that is gone, the listed time is used. */
export function setMetadata(context: ActionContext, item: WorkItem): Promise<Outcome> {
  const { source, strategy, access, signal } = context;
  const { index, entry } = item;
  return withRetries(context, item, async (startMs) => {
    const current = source.capabilities.lacksDirectoryTimes
      ? { ...entry, mtimeUs: Date.now() * 1000, access: undefined }
      : await source.stat(entry.path, signal, entry);
    const original = current?.kind === 'directory' ? current : { ...entry, access: undefined };
    await strategy.setDirectoryMetadata(entry.path, original.mtimeUs, access.targetFor(original.access, 'directory'));
    return basicOutcome(index, entry, 'done', '', startMs);
  });
}
