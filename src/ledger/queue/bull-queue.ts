import * as bull from 'bullmq';
import type { Wakeup } from '../../process/wakeup.ts';
import { clientConfig, SCHEMA } from '../postgres/session.ts';
import type { Holding, Queue } from './queue.ts';

const QUERY_TIMEOUT_MS = 10_000;
/**
 * BullMQ times its locks by each client's own clock. So they are set never to expire, and the ledger says who is alive.
 */
const LOCK_MS = 100 * 365 * 24 * 3_600_000;
/** BullMQ accepts this token for any lock. */
const ANY_HOLDER = '0';

type RunQueue = bull.Queue<
  number,
  null,
  string,
  number,
  null,
  string,
  bull.PostgresQueueBackend,
  bull.PostgresConnectionOptions
>;

/** The queue for several machines: a BullMQ queue for each run, in the ledger's database. */
export class BullQueue implements Queue {
  readonly #connection: bull.PostgresConnection;
  readonly #wakeup: Wakeup;
  /** All runs share one connection. Their queue objects therefore own no resource, and need not be kept or closed. */
  readonly #backend: bull.BackendFactory<bull.PostgresQueueBackend, bull.PostgresConnectionOptions> = (name, options) =>
    new bull.PostgresQueueBackend(this.#connection, name, options, false);

  private constructor(connection: bull.PostgresConnection, wakeup: Wakeup) {
    this.#connection = connection;
    this.#wakeup = wakeup;
  }

  static async open(url: string, wakeup: Wakeup): Promise<BullQueue> {
    const connection = new bull.PostgresConnection({
      ...(clientConfig(url, QUERY_TIMEOUT_MS) as bull.PostgresPoolConfig),
      schema: `${SCHEMA}_queue`,
      migrate: true,
      max: 1,
      // Commits need not be durable, because the master offers again any task that a crash of the server loses.
      options: '-c synchronous_commit=off',
    });
    await connection.waitUntilReady();
    return new BullQueue(connection, wakeup);
  }

  async offer(runId: number, taskIds: readonly number[]): Promise<void> {
    if (taskIds.length === 0) return;
    const queue = this.#queueOf(runId);
    const queued = new Set(await queue.getRanges(['waiting', 'prioritized', 'active'], 0, -1));
    const missing = taskIds.filter((taskId) => !queued.has(jobIdOf(taskId))).sort((a, b) => a - b);
    if (missing.length === 0) return;
    // With a priority, a job that is given back goes to the front.
    const options = { priority: 1, removeOnComplete: true };
    await queue.addBulk(missing.map((data) => ({ name: 'task', data, opts: { ...options, jobId: jobIdOf(data) } })));
    this.#wakeup.notify('worker');
  }

  async take(runId: number, name: string): Promise<number | undefined> {
    const options = { connection: {}, name, autorun: false, lockDuration: LOCK_MS };
    const worker = new bull.Worker(nameOf(runId), null, options, this.#backend);
    return (await worker.getNextJob(name, { block: false }))?.data;
  }

  async holdings(runId: number): Promise<Holding[]> {
    // A job that has ended since it was listed is undefined in the result.
    const jobs = (await this.#queueOf(runId).getActive()).filter(Boolean);
    return jobs.map(({ data, processedBy = '' }) => ({ taskId: data, holder: processedBy }));
  }

  async giveBack(runId: number, taskId: number): Promise<void> {
    await this.#jobOf(runId, taskId).moveToWait(ANY_HOLDER).catch(ignoreIfNotHeld);
  }

  async finish(runId: number, taskId: number, worker: string): Promise<void> {
    await this.#jobOf(runId, taskId).moveToCompleted(null, worker, false).catch(ignoreIfNotHeld);
  }

  clear(runId: number): Promise<void> {
    return this.#queueOf(runId).obliterate({ force: true });
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  #queueOf(runId: number): RunQueue {
    return new bull.Queue(nameOf(runId), { connection: {}, skipMetasUpdate: true }, this.#backend);
  }

  #jobOf(runId: number, taskId: number): bull.Job<number> {
    return new bull.Job(this.#queueOf(runId), 'task', taskId, { removeOnComplete: true }, jobIdOf(taskId));
  }
}

function nameOf(runId: number): string {
  return `run-${runId}`;
}

function jobIdOf(taskId: number): string {
  return `task-${taskId}`;
}

/** BullMQ reports a job that is gone, or that another worker holds, with a negative number as the error's code. */
function ignoreIfNotHeld(error: { code?: unknown }): void {
  if (typeof error.code !== 'number') throw error;
}
