// Which old runs a job can do without. `report --full` and the catalogue rest on each entry's latest outcome.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { decodeEntries, decodeOutcomes } from '../../ledger/codecs/batches.ts';
import { catalogueScopeOf } from '../../ledger/codecs/catalogue-scope.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { entryAt } from '../../model/outcome.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import { isOutstanding, type Run } from '../../model/run.ts';
import { NameSet } from '../../util/name-set.ts';

export const PRUNED_EVERY_RUNS = 100;
const KEPT_RUNS = 500;
const MAX_OUTCOMES = 10_000_000;

export async function pruneRuns(
  ledger: Ledger,
  jobId: string,
  keptRuns = KEPT_RUNS,
  maxOutcomes = MAX_OUTCOMES,
): Promise<void> {
  const runs = await ledger.runs.ofJob(jobId);
  // A run that was cut short is the only sign of what it left undone.
  const old = runs
    .slice(1, -keptRuns)
    .filter((run) => run.state !== 'running' && run.failure === undefined && !isOutstanding(run));
  if (old.length === 0) return;
  const needed = await neededAmong(ledger, jobId, runs, maxOutcomes);
  await ledger.jobs.forgetRuns(old.filter(({ id }) => !needed.has(id)));
}

/** The runs that hold an entry's latest outcome, or that there was no time to look at. */
async function neededAmong(
  ledger: Ledger,
  jobId: string,
  runs: readonly Run[],
  maxOutcomes: number,
): Promise<Set<number>> {
  const scopes = [...new Set(runs.map(({ settings }) => catalogueScopeOf(settings)))];
  const scopeIds = new Map(runs.map(({ id, settings }) => [id, scopes.indexOf(catalogueScopeOf(settings))]));
  const [needed, seen] = [new Set<number>(), new NameSet()];
  let count = 0;
  try {
    for await (const batch of ledger.outcomes.newestFirst(jobId)) {
      const { runId, kind, round, sequence } = batch;
      // The first run stays in any case, and is mostly far the largest.
      if (count >= maxOutcomes || runId === runs[0]?.id)
        return new Set([...needed, ...(await ledger.outcomes.runIdsUpTo(jobId, sequence))]);
      const entries = decodeEntries(batch.entries);
      for (const { index } of decodeOutcomes(batch.outcomes)) {
        const entry = entryAt(entries, index);
        const isDirectory = entry.kind === 'directory';
        const aspect = [scopeIds.get(runId), kind, isDirectory, isDirectory && round > 0, entry.mark === 'extra'];
        if (seen.add(`${aspect.join()} ${entry.path}` as RelativePath)) needed.add(runId);
        count += 1;
      }
      await nextTurn();
    }
    return needed;
  } finally {
    seen.close();
  }
}
