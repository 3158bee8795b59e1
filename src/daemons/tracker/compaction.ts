// A job with `follow=true` makes a run every few seconds. Compaction folds the old ones into one, and deletes the tasks
// that say nothing about the present, so that the ledger grows with the job's files, and not with its changes.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { decodeEntries, decodeOutcomes } from '../../ledger/codecs/batches.ts';
import { catalogueScopeOf, catalogueVariantOf, scopeIdsOf } from '../../ledger/codecs/catalogue-scope.ts';
import type { UnneededTasks } from '../../ledger/jobs.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { OutcomeBatch } from '../../ledger/outcomes.ts';
import { pathKeyOf } from '../../model/entry.ts';
import { writesManifest } from '../../model/job-policy.ts';
import { entryAt, isHiddenByDeleteMarker, SILENT_SKIPS } from '../../model/outcome.ts';
import type { Run } from '../../model/run.ts';
import { SpillMap } from '../../util/spill-map.ts';

/** What an outcome says about one path at the destination. */
interface Effect {
  readonly key: string;
  readonly isRemoval: boolean;
  /** The copy is hidden by a delete marker, which only this outcome shows to be the job's. */
  readonly isHidden?: boolean;
}

/** `foldable` has the old runs that may be folded, and `runs` all runs of their job. */
export async function compactRuns(ledger: Ledger, runs: readonly Run[], foldable: readonly Run[]): Promise<void> {
  // The catalogue is rebuilt with the settings of each outcome's run, so only runs with the same ones become one.
  const groups = new Map<string, Run[]>();
  for (const run of foldable) {
    const key =
      catalogueScopeOf(run.settings) +
      catalogueVariantOf(run.settings) +
      String(writesManifest(run.settings, run.profiles));
    groups.set(key, [...(groups.get(key) ?? []), run]);
  }
  for (const [into, ...others] of groups.values()) {
    if (into === undefined || others.length === 0) continue;
    const unneeded = await new TaskSurvey(ledger, runs, [into, ...others]).unneededTasks();
    await ledger.jobs.foldRuns(into, others, unneeded);
  }
}

class TaskSurvey {
  readonly #ledger: Ledger;
  readonly #jobId: string;
  readonly #firstRunId: number;
  readonly #scopeIds: ReadonlyMap<number, number>;
  readonly #foldedRunIds: ReadonlySet<number>;
  readonly #unneeded = new Set<number>();
  #lastSequence = 0;

  constructor(ledger: Ledger, runs: readonly Run[], folded: readonly Run[]) {
    this.#ledger = ledger;
    this.#jobId = runs[0]?.job.id ?? '';
    this.#firstRunId = runs[0]?.id ?? 0;
    this.#scopeIds = scopeIdsOf(runs);
    this.#foldedRunIds = new Set(folded.map(({ id }) => id));
  }

  async unneededTasks(): Promise<UnneededTasks> {
    const removedBy = new SpillMap<number>();
    try {
      await this.#findSuperseded(removedBy);
      let isSettled = false;
      while (!isSettled) isSettled = await this.#keepNeededRemovals(removedBy);
      return { ids: [...this.#unneeded], lastSequence: this.#lastSequence };
    } finally {
      removedBy.close();
    }
  }

  /**
   * Finds the tasks that hold no path's current copy. If a path's latest outcome is a removal in a folded run, `removedBy`
   * gets the id of that task.
   */
  async #findSuperseded(removedBy: SpillMap<number>): Promise<void> {
    const seen = new SpillMap<true>();
    const needed = new Set<number>();
    try {
      for await (const batch of this.#ledger.outcomes.newestFirst(this.#jobId)) {
        const isFolded = this.#foldedRunIds.has(batch.runId);
        // The first run is usually by far the largest, and can supersede nothing unless it was retried.
        if (batch.runId === this.#firstRunId) continue;
        if (isFolded) this.#unneeded.add(batch.taskId);
        if (isFolded) this.#lastSequence = Math.max(this.#lastSequence, batch.sequence);
        for (const { key, isRemoval, isHidden } of this.#effectsOf(batch).reverse()) {
          const isLatest = isFolded && !seen.has(key);
          if (isLatest && isRemoval) removedBy.set(key, batch.taskId);
          if ((isLatest && !isRemoval) || isHidden) needed.add(batch.taskId);
          seen.set(key, true);
        }
        await nextTurn();
      }
      for (const taskId of needed) this.#unneeded.delete(taskId);
    } finally {
      seen.close();
    }
  }

  /**
   * A removal stays for as long as an outcome that stays says that the copy is there. Returns false if that keeps a task
   * of which a batch has been passed over, since that batch may call for further removals.
   */
  async #keepNeededRemovals(removedBy: SpillMap<number>): Promise<boolean> {
    const { outcomes } = this.#ledger;
    const passedOver = new Set<number>();
    let batches = await outcomes.after(0, { jobIds: [this.#jobId] });
    while (batches.length > 0) {
      for (const batch of batches) {
        if (this.#unneeded.has(batch.taskId)) passedOver.add(batch.taskId);
        else
          for (const { key, isRemoval } of this.#effectsOf(batch))
            if (!isRemoval) this.#unneeded.delete(removedBy.get(key) ?? 0);
      }
      await nextTurn();
      batches = await outcomes.after(batches.at(-1)?.sequence ?? 0, { jobIds: [this.#jobId] });
    }
    return [...passedOver].every((taskId) => this.#unneeded.has(taskId));
  }

  /** An outcome that leaves the destination as it was, such as a failure, has no effect. */
  #effectsOf({ runId, kind, entries: encoded, outcomes }: OutcomeBatch): Effect[] {
    const entries = decodeEntries(encoded);
    const scopeId = this.#scopeIds.get(runId);
    return decodeOutcomes(outcomes).flatMap((outcome): Effect[] => {
      const { index, status, reason } = outcome;
      const entry = entryAt(entries, index);
      const isWithoutEffect =
        status === 'failed' ||
        reason === 'vanished' ||
        reason === SILENT_SKIPS.spared ||
        outcome.details?.isCopyLeftAlone;
      if (isWithoutEffect || (entry.kind === 'directory' && kind === 'copy')) return [];
      const isHidden = isHiddenByDeleteMarker(outcome);
      const own = { key: `${scopeId} ${pathKeyOf(entry)}`, isRemoval: entry.mark === 'trash', isHidden };
      const origin = reason === 'moved' ? entry.details?.origin?.path : undefined;
      return origin === undefined ? [own] : [{ key: `${scopeId} ${origin}`, isRemoval: true }, own];
    });
  }
}
