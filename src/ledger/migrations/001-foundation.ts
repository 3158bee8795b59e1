import type { ColumnDefinitionBuilder, CreateTableBuilder, Kysely } from 'kysely';

type Table = CreateTableBuilder<string, string>;

const key = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.primaryKey();
const required = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.notNull();

function withCounters(table: Table, ...names: string[]): Table {
  return names.reduce(
    (built, name) => built.addColumn(name, 'bigint', (column) => column.notNull().defaultTo(0)),
    table,
  );
}

export async function foundation({ schema }: Pick<Kysely<unknown>, 'schema'>): Promise<void> {
  const statements = [
    schema.createTable('notes').addColumn('name', 'text', key).addColumn('value', 'text', required),
    schema.createTable('counters').addColumn('name', 'text', key).addColumn('value', 'bigint', required),
    schema
      .createTable('processes')
      .addColumn('host', 'text', required)
      .addColumn('pid', 'integer', required)
      .addColumn('birth', 'text', required)
      .addColumn('role', 'text', required)
      .addColumn('tenure', 'text', required),
    schema
      .createTable('jobs')
      .addColumn('id', 'text', key)
      .addColumn('sequence', 'bigint', required)
      .addColumn('name', 'text', required)
      .addColumn('live_name', 'text', (column) => column.unique())
      .addColumn('life', 'text', required)
      .addColumn('settings', 'text', required)
      .addColumn('plan', 'text', required)
      .addColumn('has_runs_left', 'integer', required),
    withCounters(
      schema
        .createTable('runs')
        .addColumn('id', 'bigint', key)
        .addColumn('job_id', 'text', required)
        .addColumn('number', 'integer', required)
        .addColumn('settings', 'text', required)
        .addColumn('state', 'text', required)
        .addColumn('anchors', 'text')
        .addColumn('failure', 'text')
        .addColumn('scan_trouble', 'text')
        .addColumn('copy_trouble', 'text')
        .addColumn('warnings', 'text', required)
        .addColumn('skips', 'text', required)
        .addColumn('started_ms', 'bigint', required)
        .addColumn('ended_ms', 'bigint'),
      'admitted',
      'scan_finished',
      'bytes_per_second',
      'bytes_total',
      'bytes_transferred',
      'tasks_pending',
      'tasks_dispatched',
      'tasks_succeed',
      'tasks_failed',
      'files_total',
      'files_transferred',
      'files_failed',
      'files_filtered',
      'files_extra',
      'planned_ms',
      'is_triggered',
      'pushes_logs',
    ),
    schema.createIndex('runs_by_job').on('runs').columns(['job_id', 'number']).unique(),
    schema.createIndex('runs_by_state').on('runs').column('state'),
    schema
      .createTable('directories')
      .addColumn('id', 'bigint', key)
      .addColumn('run_id', 'bigint', required)
      .addColumn('parent_id', 'bigint', required)
      .addColumn('path', 'bytea', required)
      .addColumn('version', 'bigint')
      .addColumn('is_touched', 'integer', (column) => column.notNull().defaultTo(0))
      .addColumn('mtime_us', 'bigint', required)
      .addColumn('state', 'text', required)
      .addColumn('cursor', 'text')
      .addColumn('first_task_id', 'bigint')
      .addColumn('last_task_id', 'bigint'),
    schema.createIndex('directories_by_state').on('directories').columns(['run_id', 'state', 'id']),
    withCounters(
      schema
        .createTable('tasks')
        .addColumn('id', 'bigint', key)
        .addColumn('run_id', 'bigint', required)
        .addColumn('kind', 'text', required)
        .addColumn('state', 'text', required)
        .addColumn('untidy_epochs', 'text', (column) => column.notNull().defaultTo('[]'))
        .addColumn('worker', 'text'),
      'round',
      'epoch',
      'entry_count',
      'file_count',
      'size_bytes',
      'evidence_due',
      'listed_ms',
      'settled_count',
      'settled_files',
      'settled_bytes',
      'failed_files',
      'failed_directories',
      'failed_bytes',
    ),
    schema.createIndex('tasks_by_state').on('tasks').columns(['run_id', 'state', 'kind', 'id']),
    schema.createIndex('tasks_by_run').on('tasks').columns(['run_id', 'id']),
    schema.createIndex('tasks_by_evidence').on('tasks').column('evidence_due'),
    schema.createTable('task_entries').addColumn('task_id', 'bigint', key).addColumn('batch', 'bytea', required),
    schema
      .createTable('outcomes')
      .addColumn('sequence', 'bigint', key)
      .addColumn('task_id', 'bigint', required)
      .addColumn('round', 'integer', required)
      .addColumn('worker', 'text', required)
      .addColumn('batch', 'bytea', required),
    schema.createIndex('outcomes_by_task').on('outcomes').column('task_id'),
    schema
      .createTable('intents')
      .addColumn('task_id', 'bigint', required)
      .addColumn('epoch', 'bigint', required)
      .addColumn('batch', 'bytea', required),
    schema
      .createTable('checkpoints')
      .addColumn('task_id', 'bigint', required)
      .addColumn('entry_index', 'integer', required)
      .addColumn('run_id', 'bigint', required)
      .addColumn('epoch', 'bigint', required)
      .addColumn('offset_bytes', 'bigint', required)
      .addColumn('state', 'text', required)
      .addPrimaryKeyConstraint('checkpoints_key', ['task_id', 'entry_index']),
    schema
      .createTable('queue')
      .addColumn('task_id', 'bigint', key)
      .addColumn('run_id', 'bigint', required)
      .addColumn('holder', 'text'),
  ];
  for (const statement of statements) await statement.execute();
}
