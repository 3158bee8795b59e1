// The only code that changes a run's counts. Each function runs in its caller's transaction.

import { sql, type Selectable } from 'kysely';
import type { ScanCounts } from '../model/scan.ts';
import type { EncodedOutcomes, EncodedTask, TaskKind } from '../model/task.ts';
import { TASK_KIND_CODEC } from './codecs/enums.ts';
import type { Database, Schema } from './schema.ts';
import { reserve } from './sequences.ts';

export type TaskRow = Selectable<Schema['tasks']>;
type Count = Extract<keyof Schema['runs'], `${'tasks' | 'files' | 'bytes'}_${string}`>;

/** This size keeps the parameters of a statement well below the limit of either database. */
const ROWS_PER_STATEMENT = 500;

export function inChunks<Row>(rows: readonly Row[]): Row[][] {
  return Array.from({ length: Math.ceil(rows.length / ROWS_PER_STATEMENT) }, (_, index) =>
    rows.slice(index * ROWS_PER_STATEMENT, (index + 1) * ROWS_PER_STATEMENT),
  );
}

export async function adjustCounts(
  transaction: Database,
  runId: number,
  changes: Partial<Record<Count, number>>,
): Promise<void> {
  const sums = Object.entries(changes).map(([column, change]) => [column, sql`${sql.ref(column)} + ${change}`]);
  await transaction.updateTable('runs').set(Object.fromEntries(sums)).where('id', '=', runId).execute();
}

/** Adds pending tasks with consecutive ids, and returns the first id. */
export async function addTasks(
  transaction: Database,
  runId: number,
  kind: TaskKind,
  tasks: readonly EncodedTask[],
): Promise<number> {
  const firstId = await reserve(transaction, 'task', tasks.length);
  for (const chunk of inChunks(tasks.map((task, index) => ({ ...task, id: firstId + index })))) {
    const rows = chunk.map((task) => ({
      id: task.id,
      run_id: runId,
      kind: TASK_KIND_CODEC.encode(kind),
      state: 'pending' as const,
      listed_ms: Date.now(),
      entry_count: task.entryCount,
      file_count: task.fileCount,
      size_bytes: task.sizeBytes,
    }));
    await transaction.insertInto('tasks').values(rows).execute();
    await transaction
      .insertInto('task_entries')
      .values(chunk.map((task) => ({ task_id: task.id, batch: task.batch })))
      .execute();
  }
  await adjustCounts(transaction, runId, {
    tasks_pending: tasks.length,
    files_total: tasks.reduce((sum, task) => sum + task.fileCount, 0),
    bytes_total: tasks.reduce((sum, task) => sum + task.sizeBytes, 0),
  });
  return firstId;
}

/** Records outcomes. The last outcome ends its task in the same transaction, so no crash can separate the two. */
export async function addOutcomes(
  transaction: Database,
  task: TaskRow,
  worker: string,
  { batch, counts }: EncodedOutcomes,
): Promise<void> {
  const sums = {
    settled_count: task.settled_count + counts.recordedCount,
    settled_files: task.settled_files + counts.recordedFiles,
    settled_bytes: task.settled_bytes + counts.recordedBytes,
    failed_files: task.failed_files + counts.failedFiles,
    failed_directories: task.failed_directories + counts.failedDirectories,
    failed_bytes: task.failed_bytes + counts.failedBytes,
  };
  if (sums.settled_count > task.entry_count) throw new RangeError(`task ${task.id} has more outcomes than entries`);
  const sequence = await reserve(transaction, 'outcome', 1);
  await transaction
    .insertInto('outcomes')
    .values({ sequence, task_id: task.id, round: task.round, worker, batch })
    .execute();
  await transaction.updateTable('tasks').set(sums).where('id', '=', task.id).execute();
  await adjustCounts(transaction, task.run_id, {
    files_total: counts.failedDirectories + counts.skippedDirectories,
    files_transferred: counts.transferredFiles,
    files_failed: counts.failedFiles + counts.failedDirectories,
    files_extra: counts.extraFiles,
    bytes_total: counts.grownBytes,
    bytes_transferred: counts.transferredBytes,
  });
  await addToJsonCounts(transaction, task.run_id, 'skips', counts.skips);
  await addToJsonCounts(transaction, task.run_id, 'verifications', counts.verifications);
  await addToJsonCounts(transaction, task.run_id, 'not_kept', counts.notKept);
  if (sums.settled_count === task.entry_count) await endTask(transaction, { ...task, ...sums });
}

export async function addScanCounts(
  transaction: Database,
  runId: number,
  { filtered, unchanged }: ScanCounts,
): Promise<void> {
  if (filtered + unchanged > 0)
    await adjustCounts(transaction, runId, { files_filtered: filtered, files_total: unchanged });
  if (unchanged > 0) await addToJsonCounts(transaction, runId, 'skips', { unchanged });
}

/** Ends the leases of a run that is over, so that a worker that was unreachable cannot add to its counts later. */
export async function endLeases(transaction: Database, runId: number): Promise<void> {
  await transaction
    .updateTable('tasks')
    .set({ worker: null })
    .where('run_id', '=', runId)
    .where('state', '=', 'dispatched')
    .execute();
}

async function addToJsonCounts(
  transaction: Database,
  runId: number,
  column: 'skips' | 'verifications' | 'not_kept',
  added: Readonly<Record<string, number>>,
): Promise<void> {
  if (Object.keys(added).length === 0) return;
  const run = await transaction.selectFrom('runs').select(column).where('id', '=', runId).executeTakeFirstOrThrow();
  const counts = JSON.parse(run[column]) as Record<string, number>;
  for (const [kind, count] of Object.entries(added)) counts[kind] = (counts[kind] ?? 0) + count;
  await transaction.updateTable('runs').set(column, JSON.stringify(counts)).where('id', '=', runId).execute();
}

async function endTask(transaction: Database, task: TaskRow): Promise<void> {
  const state = task.failed_files + task.failed_directories > 0 ? 'failed' : 'succeed';
  await transaction
    .updateTable('tasks')
    .set({
      state,
      worker: null,
      // What made a file fail may also have prevented the removal of its temporary. `retry` and `clean` try again.
      untidy_epochs: state === 'failed' ? task.untidy_epochs : '[]',
      evidence_due: state === 'failed' || task.round > 0 ? 1 : 0,
    })
    .where('id', '=', task.id)
    .execute();
  await transaction.deleteFrom('intents').where('task_id', '=', task.id).execute();
  await transaction.deleteFrom('checkpoints').where('task_id', '=', task.id).execute();
  await adjustCounts(transaction, task.run_id, { [`tasks_${task.state}`]: -1, [`tasks_${state}`]: 1 });
}
