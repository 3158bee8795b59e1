import type { Selectable, Updateable } from 'kysely';
import type { JobLife, JobSettings } from '../model/job.ts';
import { resultOf, type Anchors, type Run } from '../model/run.ts';
import type { Database, Schema } from './schema.ts';

type RunRow = Selectable<Schema['runs']> & { life: JobLife; partial_bytes: number | null };

/** Reads runs, and changes what they say apart from their counts. */
export class Runs {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async get(runId: number): Promise<Run | undefined> {
    const row = await this.#select().where('runs.id', '=', runId).executeTakeFirst();
    return row && toRun(row);
  }

  /** Runs that the tracker has not ended, oldest first. */
  async unfinished(): Promise<Run[]> {
    return (await this.#select().where('state', '=', 'running').execute()).map(toRun);
  }

  /** The latest run of every job that operators can see, or of the one with this name or id. */
  async latest(nameOrId?: string): Promise<Run[]> {
    const rows = await this.#select()
      .where('life', '!=', 'forgotten')
      .where('number', '=', (eb) =>
        eb
          .selectFrom('runs as sibling')
          .select((inner) => inner.fn.max('sibling.number').as('last'))
          .whereRef('sibling.job_id', '=', 'runs.job_id'),
      )
      .$if(nameOrId !== undefined, (query) =>
        query.where((eb) => eb('live_name', '=', nameOrId?.toLowerCase() ?? '').or('jobs.id', '=', nameOrId ?? '')),
      )
      .execute();
    return rows.map(toRun);
  }

  async ofJob(jobId: string): Promise<Run[]> {
    return (await this.#select().where('job_id', '=', jobId).execute()).map(toRun);
  }

  admit(runId: number): Promise<void> {
    return this.#set(runId, { admitted: 1 });
  }

  anchor(runId: number, anchors: Anchors, warnings: readonly string[]): Promise<void> {
    return this.#set(runId, {
      anchors: JSON.stringify(anchors),
      warnings: JSON.stringify(warnings),
      scan_trouble: null,
    });
  }

  fail(runId: number, failure: string): Promise<void> {
    return this.#set(runId, { failure });
  }

  setTrouble(runId: number, side: 'scan' | 'copy', cause: string | undefined): Promise<void> {
    return this.#set(runId, { [`${side}_trouble`]: cause ?? null });
  }

  setRate(runId: number, bytesPerSecond: number): Promise<void> {
    return this.#set(runId, { bytes_per_second: bytesPerSecond });
  }

  /** Gives a run the state that it has earned, unless a `retry` has come in between. */
  end(runId: number, nowMs: number): Promise<void> {
    return this.#database.transaction().execute(async (transaction) => {
      const runs = new Runs(transaction);
      const run = await runs.get(runId);
      const state = run && resultOf(run);
      if (state === undefined) return;
      await runs.#set(runId, { state, ended_ms: nowMs, scan_trouble: null, copy_trouble: null, bytes_per_second: 0 });
    });
  }

  async #set(runId: number, values: Updateable<Schema['runs']>): Promise<void> {
    await this.#database.updateTable('runs').set(values).where('id', '=', runId).execute();
  }

  #select() {
    return this.#database
      .selectFrom('runs')
      .innerJoin('jobs', 'jobs.id', 'runs.job_id')
      .selectAll('runs')
      .select('life')
      .select((eb) =>
        eb
          .selectFrom('checkpoints')
          .select((inner) => inner.fn.sum<number>('offset_bytes').as('sum'))
          .whereRef('run_id', '=', 'runs.id')
          .as('partial_bytes'),
      )
      .orderBy('runs.id');
  }
}

function toRun(row: RunRow): Run {
  const skips = JSON.parse(row.skips) as Run['skips'];
  return {
    id: row.id,
    jobId: row.job_id,
    jobLife: row.life,
    number: row.number,
    settings: JSON.parse(row.settings) as JobSettings,
    state: row.state,
    admitted: row.admitted === 1,
    anchors: row.anchors === null ? undefined : (JSON.parse(row.anchors) as Anchors),
    scanFinished: row.scan_finished === 1,
    failure: row.failure ?? undefined,
    scanTrouble: row.scan_trouble ?? undefined,
    copyTrouble: row.copy_trouble ?? undefined,
    warnings: JSON.parse(row.warnings) as string[],
    startedMs: row.started_ms,
    endedMs: row.ended_ms ?? undefined,
    bytesPerSecond: row.bytes_per_second,
    tasks: {
      pending: row.tasks_pending,
      dispatched: row.tasks_dispatched,
      succeed: row.tasks_succeed,
      failed: row.tasks_failed,
    },
    files: {
      total: row.files_total,
      transferred: row.files_transferred,
      skipped: Object.values(skips).reduce((sum, count) => sum + count, 0),
      failed: row.files_failed,
    },
    skips,
    bytes: { total: row.bytes_total, transferred: row.bytes_transferred, partial: row.partial_bytes ?? 0 },
  };
}
