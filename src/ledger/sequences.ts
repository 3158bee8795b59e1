import type { Database } from './schema.ts';

/**
 * Reserves `count` numbers in a row, and returns the first. The counter's row stays locked until the transaction
 * ends, so numbers follow the order of commits, and none is ever given out twice.
 */
export async function reserve(
  transaction: Database,
  name: 'job' | 'run' | 'directory' | 'task' | 'outcome' | 'member',
  count: number,
): Promise<number> {
  const { value } = await transaction
    .insertInto('counters')
    .values({ name, value: count })
    .onConflict((conflict) =>
      conflict.column('name').doUpdateSet((eb) => ({ value: eb('counters.value', '+', count) })),
    )
    .returning('value')
    .executeTakeFirstOrThrow();
  return value - count + 1;
}
