import type { ColumnDefinitionBuilder, Kysely } from 'kysely';

const required = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.notNull();

export async function fleet(untyped: Pick<Kysely<unknown>, 'schema'>): Promise<void> {
  const database = untyped as Kysely<{ tasks: { worker: string | null } }>;
  const { schema } = database;
  const members = schema
    .createTable('members')
    .addColumn('id', 'bigint', (column) => column.primaryKey())
    .addColumn('pid', 'integer', required)
    .addColumn('seen_ms', 'bigint', required);
  const statements = [
    schema.dropTable('processes'),
    // From this format on, a lease ends when its member does. Leases of the older format have no member, so they end
    // here.
    database.updateTable('tasks').set({ worker: null }).where('worker', 'is not', null),
    ['role', 'state', 'host', 'space', 'birth', 'home', 'report'].reduce(
      (table, name) => table.addColumn(name, 'text', required) as typeof members,
      members,
    ),
    schema
      .createTable('rations')
      .addColumn('run_id', 'bigint', required)
      .addColumn('kind', 'text', required)
      .addColumn('paid_until_ms', 'double precision', required)
      .addPrimaryKeyConstraint('rations_key', ['run_id', 'kind']),
  ];
  for (const statement of statements) await statement.execute();
}
