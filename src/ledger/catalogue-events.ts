import type { CatalogueEvent, CatalogueUpdate } from '../model/catalogue-update.ts';
import { catalogueScopeOf } from './codecs/catalogue-scope.ts';
import { CATALOGUE_UPDATE_CODEC } from './codecs/enums.ts';
import type { RunCodecs } from './codecs/run-codecs.ts';
import { Outcomes } from './outcomes.ts';
import { Runs } from './runs.ts';
import type { Database } from './schema.ts';
import { reserve } from './sequences.ts';

const NOTES_PER_FETCH = 16;

/** Part of its caller's transaction. */
export async function addCatalogueUpdates(
  transaction: Database,
  codecs: RunCodecs,
  runId: number,
  notes: readonly CatalogueUpdate[],
): Promise<void> {
  const run = notes.length === 0 ? undefined : await new Runs(transaction, codecs).get(runId);
  if (!run?.settings.isIncremental) return;
  const first = await reserve(transaction, 'outcome', notes.length);
  const rows = notes.map((note, at) => ({
    sequence: first + at,
    job_id: run.job.id,
    scope: catalogueScopeOf(run.settings),
    kind: CATALOGUE_UPDATE_CODEC.encode(note.kind),
    place: note.kind === 'excluded' ? null : note.destinationIndex,
    entries: note.kind === 'excluded' ? note.entries : null,
  }));
  await transaction.insertInto('catalogue_notes').values(rows).execute();
}

/** What a job's catalogue is made from. */
export class CatalogueEvents {
  readonly #database: Database;
  readonly #codecs: RunCodecs;

  constructor(database: Database, codecs: RunCodecs) {
    this.#database = database;
    this.#codecs = codecs;
  }

  addUpdates(runId: number, notes: readonly CatalogueUpdate[]): Promise<void> {
    return this.#database
      .transaction()
      .execute((transaction) => addCatalogueUpdates(transaction, this.#codecs, runId, notes));
  }

  /** The job's next few, with no gap between them. */
  async after(jobId: string, sequence: number): Promise<CatalogueEvent[]> {
    // Read first, so that what is committed between the next two queries cannot leave a gap.
    const counter = await this.#database
      .selectFrom('counters')
      .select('value')
      .where('name', '=', 'outcome')
      .executeTakeFirst();
    const lists = [await this.#notesAfter(jobId, sequence), await this.#outcomesAfter(jobId, sequence)];
    const last = Math.min(counter?.value ?? 0, ...lists.map((list) => list.at(-1)?.sequence ?? Infinity));
    return lists
      .flat()
      .filter((event) => event.sequence <= last)
      .sort((a, b) => a.sequence - b.sequence);
  }

  async #notesAfter(jobId: string, after: number): Promise<CatalogueEvent[]> {
    const rows = await this.#database
      .selectFrom('catalogue_notes')
      .selectAll()
      .where('job_id', '=', jobId)
      .where('sequence', '>', after)
      .orderBy('sequence')
      .limit(NOTES_PER_FETCH)
      .execute();
    return rows.map(({ sequence, scope, kind, place, entries }) => ({
      sequence,
      scope,
      note: {
        kind: CATALOGUE_UPDATE_CODEC.decode(kind),
        destinationIndex: place ?? undefined,
        entries,
      } as CatalogueUpdate,
    }));
  }

  async #outcomesAfter(jobId: string, after: number): Promise<CatalogueEvent[]> {
    const events: CatalogueEvent[] = [];
    for (const batch of await new Outcomes(this.#database).after(after, { jobId })) {
      const run = await new Runs(this.#database, this.#codecs).get(batch.runId);
      // One that has been pruned meanwhile speaks for no run.
      events.push({ ...batch, scope: run === undefined ? '' : catalogueScopeOf(run.settings) });
    }
    return events;
  }
}
