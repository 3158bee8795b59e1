import type { Database } from './schema.ts';

/**
 * Reserves `count` consecutive numbers, and returns the first. The counter's row stays locked until the transaction
 * ends, so numbers follow the order of commits, and no number is used twice.
 */
export async function reserve(
  transaction: Database,
  name: 'job' | 'run' | 'directory' | 'task' | 'outcome' | 'finding' | 'member',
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
