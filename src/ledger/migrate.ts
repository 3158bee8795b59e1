import type { Kysely } from 'kysely';
import { FerryError } from '../model/ferry-error.ts';
import { foundation } from './migrations/001-foundation.ts';
import { fleet } from './migrations/002-fleet.ts';
import { insight } from './migrations/003-insight.ts';
import { results } from './migrations/004-results.ts';
import { changeFeed } from './migrations/005-change-feed.ts';
import { metadata } from './migrations/006-metadata.ts';
import { restores } from './migrations/007-restores.ts';
import type { Database } from './schema.ts';

/** A ledger's format is the number of these migrations that it has had. A released migration never changes. */
const MIGRATIONS = [foundation, fleet, insight, results, changeFeed, metadata, restores];

const LEDGER_FORMAT = MIGRATIONS.length;

type Versioned = Kysely<{ formats: { format: number } }>;

/** Brings a ledger up to date in one transaction, so that any number of processes may open it at once. */
export async function migrate(
  database: Database,
  prepare?: (transaction: Versioned) => Promise<unknown>,
): Promise<void> {
  const versioned = database as unknown as Versioned;
  // A new ledger has no format to read. Any other error from this read is thrown again in the transaction.
  if ((await formatOf(versioned).catch(() => 0)) === LEDGER_FORMAT) return;
  await versioned.transaction().execute(async (transaction) => {
    await prepare?.(transaction);
    await transaction.schema.createTable('formats').ifNotExists().addColumn('format', 'integer').execute();
    const format = await formatOf(transaction);
    for (const [index, migration] of MIGRATIONS.slice(format).entries()) {
      await migration(transaction);
      await transaction
        .insertInto('formats')
        .values({ format: format + index + 1 })
        .execute();
    }
  });
}

async function formatOf(database: Versioned): Promise<number> {
  const rows = await database.selectFrom('formats').select('format').execute();
  const format = Math.max(0, ...rows.map((row) => row.format));
  if (format > LEDGER_FORMAT) {
    throw new FerryError(
      'refused',
      `its format is ${format}, and this ferry knows up to ${LEDGER_FORMAT}; upgrade ferry`,
    );
  }
  return format;
}
