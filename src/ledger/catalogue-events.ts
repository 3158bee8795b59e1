import type { CatalogueEvent, CatalogueEventPage, CatalogueUpdate } from '../model/catalogue-update.ts';
import { isAudit } from '../model/job.ts';
import { writesManifest } from '../model/job-policy.ts';
import { catalogueScopeOf, catalogueVariantOf } from './codecs/catalogue-scope.ts';
import { CATALOGUE_UPDATE_CODEC } from './codecs/enums.ts';
import type { RunCodecs } from './codecs/run-codecs.ts';
import { saveJob, withScheduleState } from './job-rows.ts';
import { Outcomes } from './outcomes.ts';
import { savePass } from './passes.ts';
import { Runs } from './runs.ts';
import type { Database } from './schema.ts';
import { reserve } from './sequences.ts';

const UPDATES_PER_FETCH = 16;

/** Stores the updates. It runs in the caller's transaction. */
export async function addCatalogueUpdates(
  transaction: Database,
  codecs: RunCodecs,
  runId: number,
  updates: readonly CatalogueUpdate[],
): Promise<void> {
  const run = updates.length === 0 ? undefined : await new Runs(transaction, codecs).get(runId);
  if (run === undefined || isAudit(run.settings)) return;
  // These copies are to be looked at again, and the change feed names none of them.
  if (updates.some((update) => !('entries' in update))) {
    await saveJob(transaction, codecs, withScheduleState(run.job, { feed: undefined }));
    // A pass that has begun already will not see them all, so it must not give the job a new cursor.
    const { feed } = run.pass;
    if (feed !== undefined) await savePass(transaction, runId, { ...run.pass, feed: { ...feed, point: undefined } });
  }
  const first = await reserve(transaction, 'outcome', updates.length);
  const rows = updates.map((update, index) => ({
    sequence: first + index,
    job_id: run.job.id,
    scope: catalogueScopeOf(run.settings),
    kind: CATALOGUE_UPDATE_CODEC.encode(update.kind),
    place: 'entries' in update ? null : update.destinationIndex,
    entries: 'entries' in update ? update.entries : null,
  }));
  await transaction.insertInto('catalogue_notes').values(rows).execute();
}

/** The events that a job's catalogue is built from: catalogue updates and batches of outcomes, in one sequence. */
export class CatalogueEvents {
  readonly #database: Database;
  readonly #codecs: RunCodecs;

  constructor(database: Database, codecs: RunCodecs) {
    this.#database = database;
    this.#codecs = codecs;
  }

  addUpdates(runId: number, updates: readonly CatalogueUpdate[]): Promise<void> {
    return this.#database
      .transaction()
      .execute((transaction) => addCatalogueUpdates(transaction, this.#codecs, runId, updates));
  }

  async pageAfter(jobId: string, sequence: number): Promise<CatalogueEventPage> {
    const events = await this.#after(jobId, sequence);
    // It is read last, so that it shows each compaction that the events reflect.
    const job = await this.#database
      .selectFrom('jobs')
      .select('compacted_until')
      .where('id', '=', jobId)
      .executeTakeFirst();
    return { events, compactedUntil: job?.compacted_until ?? 0 };
  }

  /** Returns the job's next few events after `sequence`, with no gap between them. */
  async #after(jobId: string, sequence: number): Promise<CatalogueEvent[]> {
    // The counter is read first, so that an event that is committed between the next two queries cannot leave a gap.
    const counter = await this.#database
      .selectFrom('counters')
      .select('value')
      .where('name', '=', 'outcome')
      .executeTakeFirst();
    const lists = [await this.#updatesAfter(jobId, sequence), await this.#outcomesAfter(jobId, sequence)];
    const last = Math.min(counter?.value ?? 0, ...lists.map((list) => list.at(-1)?.sequence ?? Infinity));
    return lists
      .flat()
      .filter((event) => event.sequence <= last)
      .sort((a, b) => a.sequence - b.sequence);
  }

  async #updatesAfter(jobId: string, after: number): Promise<CatalogueEvent[]> {
    const rows = await this.#database
      .selectFrom('catalogue_notes')
      .selectAll()
      .where('job_id', '=', jobId)
      .where('sequence', '>', after)
      .orderBy('sequence')
      .limit(UPDATES_PER_FETCH)
      .execute();
    return rows.map(({ sequence, scope, kind, place, entries }) => ({
      sequence,
      scope,
      update: {
        kind: CATALOGUE_UPDATE_CODEC.decode(kind),
        destinationIndex: place ?? undefined,
        entries,
      } as CatalogueUpdate,
    }));
  }

  async #outcomesAfter(jobId: string, after: number): Promise<CatalogueEvent[]> {
    const events: CatalogueEvent[] = [];
    for (const batch of await new Outcomes(this.#database).after(after, { jobIds: [jobId] })) {
      const run = await new Runs(this.#database, this.#codecs).get(batch.runId);
      // If the run has been pruned in the meantime, the empty scope makes the batch apply to no entry.
      const scope = run === undefined ? '' : catalogueScopeOf(run.settings);
      const variant = run === undefined ? '' : catalogueVariantOf(run.settings);
      events.push({
        ...batch,
        scope,
        variant,
        writesManifest: run !== undefined && writesManifest(run.settings, run.profiles),
      });
    }
    return events;
  }
}
