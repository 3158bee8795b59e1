import { sql } from 'kysely';
import { BURST_MS } from '../limits/token-bucket.ts';
import { SERVER_NOW_MS } from './members.ts';
import type { Database } from './schema.ts';

/** A longer wait than this can only come from a clock that was set back. */
const MAX_WAIT_MS = 120_000;

/** One token bucket for each rate limit of a run, shared by all workers. It counts time on the server's clock. */
export class SharedRateLimits {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Reserves `costMs` of the limit's time, after all earlier reservations. Returns the wait until that time begins. */
  async reserve(runId: number, kind: string, costMs: number): Promise<number> {
    const cost = sql<number>`${costMs}::float8`;
    const startMs = sql`least(greatest(rations.paid_until_ms, ${SERVER_NOW_MS} - ${BURST_MS}), ${SERVER_NOW_MS} + ${MAX_WAIT_MS})`;
    const { waitMs } = await this.#database
      .insertInto('rations')
      .values({ run_id: runId, kind, paid_until_ms: sql`${SERVER_NOW_MS} + ${cost}` })
      .onConflict((conflict) =>
        conflict.columns(['run_id', 'kind']).doUpdateSet({ paid_until_ms: sql`${startMs} + ${cost}` }),
      )
      .returning(sql<number>`paid_until_ms - ${cost} - ${SERVER_NOW_MS}`.as('waitMs'))
      .executeTakeFirstOrThrow();
    return Math.max(0, waitMs);
  }
}
