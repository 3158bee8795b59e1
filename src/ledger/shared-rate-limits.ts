import { sql } from 'kysely';
import { BURST_MS } from '../limits/token-bucket.ts';
import { SERVER_NOW_MS } from './members.ts';
import type { Database } from './schema.ts';

/** A debt beyond this comes of a clock that was set back. */
const LONGEST_DEBT_MS = 120_000;

/** One token bucket for each of a run's limits, which all workers draw on. It counts in time, by the server's clock. */
export class SharedRateLimits {
  readonly #side: Database;

  constructor(side: Database) {
    this.#side = side;
  }

  /** Books so much of the limit's time, after all that others have booked. Returns how long it is until that begins. */
  async reserve(runId: number, kind: string, costMs: number): Promise<number> {
    const cost = sql<number>`${costMs}::float8`;
    const startMs = sql`least(greatest(rations.paid_until_ms, ${SERVER_NOW_MS} - ${BURST_MS}), ${SERVER_NOW_MS} + ${LONGEST_DEBT_MS})`;
    const { waitMs } = await this.#side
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
