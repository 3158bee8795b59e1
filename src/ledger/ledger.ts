import { FerryError, messageOf } from '../model/ferry-error.ts';
import { processName } from '../runtime/process-identity.ts';
import { Attempts } from './attempts.ts';
import { Jobs } from './jobs.ts';
import { migrate } from './migrate.ts';
import { Notes } from './notes.ts';
import { Outcomes } from './outcomes.ts';
import { Plans } from './plans.ts';
import { Processes } from './processes.ts';
import { QueueLeases } from './queue-leases.ts';
import { reopenRun } from './retries.ts';
import { Runs } from './runs.ts';
import { Scans } from './scans.ts';
import type { Database } from './schema.ts';
import { ledgerPath, openSqlite } from './sqlite.ts';
import { Tasks } from './tasks.ts';

/** The record of every job. Each call that changes it is one durable transaction. */
export class Ledger {
  readonly jobs: Jobs;
  readonly plans: Plans;
  readonly runs: Runs;
  readonly scans: Scans;
  readonly tasks: Tasks;
  readonly attempts: Attempts;
  readonly outcomes: Outcomes;
  readonly processes: Processes;
  readonly notes: Notes;
  readonly queueLeases: QueueLeases;
  readonly #database: Database;

  private constructor(database: Database) {
    this.#database = database;
    this.jobs = new Jobs(database);
    this.plans = new Plans(database);
    this.runs = new Runs(database);
    this.scans = new Scans(database);
    this.tasks = new Tasks(database);
    this.attempts = new Attempts(database);
    this.outcomes = new Outcomes(database);
    this.processes = new Processes(database);
    this.notes = new Notes(database);
    this.queueLeases = new QueueLeases(database);
  }

  static async open(directory: string): Promise<Ledger> {
    try {
      const database = await openSqlite(directory);
      await migrate(database);
      return new Ledger(database);
    } catch (error) {
      throw new FerryError('refused', `cannot open the ledger ${ledgerPath(directory)}: ${messageOf(error)}`, {
        cause: error,
      });
    }
  }

  reopenRun(runId: number): Promise<number | undefined> {
    return reopenRun(this.#database, runId);
  }

  /** Whether a living worker holds any of the run's tasks. */
  async isBeingCopied(runId: number): Promise<boolean> {
    const living = (await this.processes.living()).map(processName);
    return (await this.queueLeases.ofRun(runId)).some(({ holder }) => living.includes(holder ?? ''));
  }

  close(): Promise<void> {
    return this.#database.destroy();
  }
}
