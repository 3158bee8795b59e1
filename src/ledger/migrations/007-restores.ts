import type { Kysely } from 'kysely';

export async function restores({ schema }: Pick<Kysely<unknown>, 'schema'>): Promise<void> {
  await schema.alterTable('tasks').addColumn('not_before_ms', 'bigint').execute();
}
