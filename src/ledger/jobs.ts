import { randomBytes } from 'node:crypto';
import { FerryError } from '../model/ferry-error.ts';
import type { JobSettings } from '../model/job.ts';
import type { Run } from '../model/run.ts';
import { reserve } from './counters.ts';
import { Runs } from './runs.ts';
import type { Database } from './schema.ts';

const PURGED_TASKS_PER_TRANSACTION = 200;

/** A job's way into the ledger, and out again. */
export class Jobs {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Creates a job with its first run, whose id it returns. */
  submit(settings: JobSettings, nowMs: number): Promise<number> {
    return this.#database.transaction().execute(async (transaction) => {
      if ((await latestRunNamed(transaction, settings.name)) !== undefined) {
        throw new FerryError('refused', `the job ${settings.name} already exists, please clean it first`);
      }
      return addJob(transaction, settings, nowMs);
    });
  }

  /** The run to follow for these settings: a new job's first, an unfinished one, or a finished job's next. */
  submitOrGoOn(settings: JobSettings, nowMs: number): Promise<{ runId: number; isResumed: boolean }> {
    return this.#database.transaction().execute(async (transaction) => {
      const latest = await latestRunNamed(transaction, settings.name);
      if (latest === undefined) return { runId: await addJob(transaction, settings, nowMs), isResumed: false };
      if (latest.jobLife !== 'live') {
        throw new FerryError('refused', `the job ${settings.name} is half cleaned, please clean it first`);
      }
      if (latest.state !== 'running') {
        return { runId: await addRun(transaction, latest.jobId, latest.number + 1, settings, nowMs), isResumed: false };
      }
      if (JSON.stringify(latest.settings) !== JSON.stringify(settings)) {
        throw new FerryError('refused', `an unfinished job ${settings.name} has other settings, please clean it first`);
      }
      return { runId: latest.id, isResumed: true };
    });
  }

  /** From here on, no attempt at the job's tasks can begin. */
  async beginDeleting(jobId: string): Promise<void> {
    await this.#database
      .updateTable('jobs')
      .set({ life: 'deleting' })
      .where('id', '=', jobId)
      .where('life', '=', 'live')
      .execute();
  }

  /** Frees the name, and ends every lease that is still out. */
  forget(jobId: string): Promise<void> {
    return this.#database.transaction().execute(async (transaction) => {
      await transaction
        .updateTable('jobs')
        .set({ life: 'forgotten', live_name: null })
        .where('id', '=', jobId)
        .execute();
      const cancelled = await transaction
        .updateTable('runs')
        .set({ failure: 'the job was cleaned' })
        .where('job_id', '=', jobId)
        .where('state', '=', 'running')
        .returning('id')
        .execute();
      for (const run of cancelled) {
        await transaction
          .updateTable('tasks')
          .set({ worker: null })
          .where('run_id', '=', run.id)
          .where('state', '=', 'dispatched')
          .execute();
      }
    });
  }

  async forgottenIds(): Promise<string[]> {
    const rows = await this.#database.selectFrom('jobs').select('id').where('life', '=', 'forgotten').execute();
    return rows.map((row) => row.id);
  }

  /** Deletes a part of a forgotten job, small enough not to hold other jobs up. True once nothing is left. */
  purgeSome(jobId: string): Promise<boolean> {
    return this.#database.transaction().execute(async (transaction) => {
      const runIds = transaction.selectFrom('runs').select('id').where('job_id', '=', jobId);
      const tasks = await transaction
        .selectFrom('tasks')
        .select('id')
        .where('run_id', 'in', runIds)
        .limit(PURGED_TASKS_PER_TRANSACTION)
        .execute();
      if (tasks.length > 0) {
        const ids = tasks.map((task) => task.id);
        for (const table of ['task_entries', 'outcomes', 'intents', 'checkpoints', 'queue'] as const) {
          await transaction.deleteFrom(table).where('task_id', 'in', ids).execute();
        }
        await transaction.deleteFrom('tasks').where('id', 'in', ids).execute();
        return false;
      }
      await transaction.deleteFrom('directories').where('run_id', 'in', runIds).execute();
      await transaction.deleteFrom('runs').where('job_id', '=', jobId).execute();
      await transaction.deleteFrom('jobs').where('id', '=', jobId).execute();
      return true;
    });
  }
}

async function latestRunNamed(transaction: Database, name: string): Promise<Run | undefined> {
  return (await new Runs(transaction).latest(name))[0];
}

async function addJob(transaction: Database, settings: JobSettings, nowMs: number): Promise<number> {
  // Random, since it names temporaries: another home, or this one after its ledger is lost, may use the same folder.
  const id = randomBytes(6).toString('hex');
  const { name } = settings;
  await transaction.insertInto('jobs').values({ id, name, live_name: name.toLowerCase(), life: 'live' }).execute();
  return addRun(transaction, id, 1, settings, nowMs);
}

async function addRun(
  transaction: Database,
  jobId: string,
  number: number,
  settings: JobSettings,
  nowMs: number,
): Promise<number> {
  const id = await reserve(transaction, 'run', 1);
  await transaction
    .insertInto('runs')
    .values({
      id,
      job_id: jobId,
      number,
      settings: JSON.stringify(settings),
      state: 'running',
      warnings: '[]',
      skips: '{}',
      started_ms: nowMs,
    })
    .execute();
  const rootId = await reserve(transaction, 'directory', 1);
  await transaction
    .insertInto('directories')
    .values({ id: rootId, run_id: id, path: Buffer.alloc(0), mtime_us: 0, state: 'pending' })
    .execute();
  return id;
}
