import { FerryError } from '../model/ferry-error.ts';
import {
  savedBytesOf,
  type Attempt,
  type Checkpoint,
  type Lease,
  type NameClaim,
  type EncodedOutcomes,
  type CleanupResult,
} from '../model/task.ts';
import { decodeOutcomes } from './codecs/batches.ts';
import { CHECKPOINT_CODEC } from './codecs/checkpoint.ts';
import { toJson } from './codecs/codec.ts';
import { addOutcomes, adjustCounts } from './run-counters.ts';
import type { Database, TaskRow } from './schema.ts';
import { recoveryStateOf, recordOf } from './task-record.ts';

const MAX_RESTORE_POLL_MS = 1_800_000;

/** The most tasks that all workers together may hold: over all runs, and of the run that the task belongs to. */
export interface TaskCaps {
  readonly total: number;
  readonly perRun: number;
}

/** The operations of a worker on a task. A write that comes with a lost lease is refused, and changes nothing. */
export class Attempts {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /**
   * Begins a new epoch of the task. Returns undefined if the task needs no worker or already has one, and `at-cap` if
   * claiming it would exceed `caps`.
   */
  claim(taskId: number, worker: string, caps?: TaskCaps): Promise<Attempt | 'at-cap' | undefined> {
    return this.#database.transaction().execute(async (transaction) => {
      const task = await transaction
        .selectFrom('tasks')
        .innerJoin('runs', 'runs.id', 'run_id')
        .innerJoin('jobs', 'jobs.id', 'job_id')
        .selectAll('tasks')
        .where('tasks.id', '=', taskId)
        .where('tasks.state', '=', 'dispatched')
        .where('worker', 'is', null)
        .where('life', '=', 'live')
        .where('failure', 'is', null)
        .executeTakeFirst();
      if (task === undefined) return undefined;
      if (caps !== undefined && (await isAtCap(transaction, task.run_id, caps))) return 'at-cap';
      const recovery = await recoveryStateOf(transaction, task);
      const epoch = task.epoch + 1;
      await transaction
        .updateTable('tasks')
        .set({ epoch, worker, untidy_epochs: JSON.stringify([...recovery.uncleanEpochs, epoch]) })
        .where('id', '=', taskId)
        .execute();
      const record = await recordOf(transaction, task);
      return {
        ...record,
        lease: { taskId, epoch },
        isDeferred: task.deferrals > 0,
        entryCount: task.entry_count,
        sizeBytes: task.size_bytes,
        recovery,
      };
    });
  }

  /**
   * Stores the intents of files that are about to be published or uploaded. `findClaims` runs in the same transaction, so
   * of two jobs that want one name, exactly the second sees the other.
   */
  storeIntent(
    lease: Lease,
    batch: Buffer,
    findClaims?: (transaction: Database) => Promise<NameClaim[]>,
  ): Promise<NameClaim[]> {
    return this.#withLease(lease, async (transaction) => {
      await transaction.insertInto('intents').values({ task_id: lease.taskId, epoch: lease.epoch, batch }).execute();
      return findClaims?.(transaction) ?? [];
    });
  }

  record(lease: Lease, outcomes: EncodedOutcomes): Promise<void> {
    return this.#withLease(lease, async (transaction, task) => {
      await dropRecordedCheckpoints(transaction, task.id, outcomes.batch);
      await addOutcomes(transaction, task, task.worker ?? '', outcomes);
    });
  }

  /**
   * Saves the checkpoint of a large file, or deletes it if `checkpoint` is undefined. Returns the change in saved
   * bytes.
   */
  checkpoint(lease: Lease, index: number, checkpoint: Checkpoint | undefined): Promise<number> {
    return this.#withLease(lease, async (transaction, task) => {
      const earlierBytes = await dropCheckpoints(transaction, task.id, [index]);
      if (checkpoint === undefined) return -earlierBytes;
      await transaction
        .insertInto('checkpoints')
        .values({
          task_id: task.id,
          entry_index: index,
          run_id: task.run_id,
          epoch: lease.epoch,
          offset_bytes: savedBytesOf(checkpoint),
          state: toJson(CHECKPOINT_CODEC, checkpoint),
        })
        .execute();
      return savedBytesOf(checkpoint) - earlierBytes;
    });
  }

  /**
   * Ends an attempt. Returns false if the lease had already ended, as it does when the task finishes. With `defersFor`,
   * the task becomes pending again, behind all others.
   */
  async release(lease: Lease, cleanup: CleanupResult, defersFor?: 'space' | 'restore'): Promise<boolean> {
    const defers = defersFor !== undefined;
    if ((await leasedTask(this.#database, lease)) === undefined) return false;
    await this.#withLease(lease, async (transaction, task) => {
      const uncleanEpochs = (JSON.parse(task.untidy_epochs) as number[]).filter((epoch) =>
        epoch === lease.epoch ? cleanup.mayHaveLeftTemporaries : !cleanup.cleanedEarlierEpochs,
      );
      await transaction
        .updateTable('tasks')
        .set({ worker: null, untidy_epochs: JSON.stringify(uncleanEpochs) })
        .$if(defers, (update) =>
          update.set({
            state: 'pending',
            deferrals: task.deferrals + 1,
            not_before_ms: defersFor === 'restore' ? Date.now() + restorePollMs(task.deferrals) : null,
          }),
        )
        .where('id', '=', task.id)
        .execute();
      if (defers) await adjustCounts(transaction, task.run_id, { tasks_pending: 1, tasks_dispatched: -1 });
    });
    return true;
  }

  /** Ends an attempt that the ledger has recorded, but that its worker does not know about. */
  async releaseUnknown(taskId: number, worker: string): Promise<void> {
    const update = this.#database.updateTable('tasks').set({ worker: null });
    await update.where('id', '=', taskId).where('worker', '=', worker).execute();
  }

  #withLease<Result>(lease: Lease, change: (transaction: Database, task: TaskRow) => Promise<Result>): Promise<Result> {
    return this.#database.transaction().execute(async (transaction) => {
      const task = await leasedTask(transaction, lease);
      if (task === undefined) throw new FerryError('refused', `the lease on task ${lease.taskId} was lost`);
      return change(transaction, task);
    });
  }
}

/** A restore takes between a minute and two days, and each look at an object costs two requests. */
function restorePollMs(deferrals: number): number {
  return Math.round(Math.min(MAX_RESTORE_POLL_MS, 1000 * 1.5 ** deferrals));
}

async function isAtCap(
  transaction: Database,
  runId: number,
  { total: inAll, perRun: ofRun }: TaskCaps,
): Promise<boolean> {
  const claimed = await transaction
    .selectFrom('tasks')
    .select('run_id')
    .where('run_id', 'in', transaction.selectFrom('runs').select('id').where('state', '=', 'running'))
    .where('state', '=', 'dispatched')
    .where('worker', 'is not', null)
    .execute();
  return claimed.length >= inAll || claimed.filter((task) => task.run_id === runId).length >= ofRun;
}

function leasedTask(database: Database, { taskId, epoch }: Lease): Promise<TaskRow | undefined> {
  return database
    .selectFrom('tasks')
    .selectAll()
    .where('id', '=', taskId)
    .where('epoch', '=', epoch)
    .where('worker', 'is not', null)
    .executeTakeFirst();
}

async function dropRecordedCheckpoints(transaction: Database, taskId: number, batch: Buffer): Promise<void> {
  const rows = await transaction
    .selectFrom('checkpoints')
    .select('entry_index')
    .where('task_id', '=', taskId)
    .execute();
  if (rows.length === 0) return;
  const recorded = new Set(decodeOutcomes(batch).map((outcome) => outcome.index));
  const indices = rows.map((row) => row.entry_index).filter((index) => recorded.has(index));
  if (indices.length > 0) await dropCheckpoints(transaction, taskId, indices);
}

/** Returns the number of bytes that the deleted checkpoints had saved. */
async function dropCheckpoints(transaction: Database, taskId: number, indices: number[]): Promise<number> {
  const dropped = await transaction
    .deleteFrom('checkpoints')
    .where('task_id', '=', taskId)
    .where('entry_index', 'in', indices)
    .returning('offset_bytes')
    .execute();
  return dropped.reduce((sum, row) => sum + row.offset_bytes, 0);
}
