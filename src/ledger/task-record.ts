// Reads what belongs to one task from the other tables.

import type { RecoveryState, TaskRecord } from '../model/task.ts';
import { CHECKPOINT_CODEC } from './codecs/checkpoint.ts';
import { fromJson } from './codecs/codec.ts';
import { TASK_KIND_CODEC } from './codecs/enums.ts';
import type { Database, TaskRow } from './schema.ts';

export async function recordOf(
  database: Database,
  task: Pick<TaskRow, 'id' | 'kind' | 'round' | 'superseded' | 'replaced'>,
): Promise<TaskRecord> {
  const { batch } = await database
    .selectFrom('task_entries')
    .select('batch')
    .where('task_id', '=', task.id)
    .executeTakeFirstOrThrow();
  const recorded = await database
    .selectFrom('outcomes')
    .select(['round', 'batch'])
    .where('task_id', '=', task.id)
    .orderBy('sequence')
    .execute();
  const superseded = JSON.parse(task.superseded) as number[];
  const replaced = JSON.parse(task.replaced) as number[];
  return { kind: TASK_KIND_CODEC.decode(task.kind), round: task.round, entries: batch, recorded, superseded, replaced };
}

export async function recoveryStateOf(database: Database, task: TaskRow): Promise<RecoveryState> {
  const intents = await database
    .selectFrom('intents')
    .select(['epoch', 'batch'])
    .where('task_id', '=', task.id)
    .orderBy('epoch')
    .execute();
  const checkpoints = await database.selectFrom('checkpoints').selectAll().where('task_id', '=', task.id).execute();
  return {
    uncleanEpochs: JSON.parse(task.untidy_epochs) as number[],
    intents,
    checkpoints: checkpoints.map((row) => ({
      epoch: row.epoch,
      index: row.entry_index,
      checkpoint: fromJson(CHECKPOINT_CODEC, row.state),
    })),
  };
}
