// The shared ledger. Nothing loads this folder unless `ledgerUrl` is set.

import { randomBytes } from 'node:crypto';
import { Kysely, PostgresDialect, sql } from 'kysely';
import pLimit, { type LimitFunction } from 'p-limit';
import { SharedLedgerCipher } from '../codecs/cipher.ts';
import type { Engine } from '../engine.ts';
import { KeyValueStore } from '../key-value.ts';
import { migrate } from '../migrate.ts';
import type { Database, Schema } from '../schema.ts';
import { SessionDriver, type Discipline } from './driver.ts';
import { PostgresWakeup } from './postgres-wakeup.ts';
import { SCHEMA, Session } from './session.ts';

const ANSWER_TIMEOUT_MS = 60_000;
const SIDE_TIMEOUT_MS = 5000;

export async function openPostgres(url: string, secret: string | undefined): Promise<Engine> {
  const main = new Session(url, ANSWER_TIMEOUT_MS, (client) =>
    client.query(
      "select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'",
    ),
  );
  const second = new Session(url, SIDE_TIMEOUT_MS, (client) => client.query('set synchronous_commit = off'));
  const inTurn = pLimit(1);
  let memberId: number | undefined;
  const unfenced = databaseOn(main, inTurn, { isLocking: true });
  // A cut shows first on the side, whose queries are all quick.
  const side = databaseOn(second, pLimit(1), { isLocking: false, onOutage: () => main.drop() });
  const wakeup = new PostgresWakeup(url, side);
  const close = async (): Promise<void> => {
    await wakeup.close();
    for (const session of [main, second]) session.close();
  };
  try {
    await migrate(unfenced, (transaction) => sql`create schema if not exists ${sql.id(SCHEMA)}`.execute(transaction));
    const salt = await new KeyValueStore(unfenced).getOrCreate('salt', () => randomBytes(16).toString('base64'));
    const database = databaseOn(main, inTurn, { isLocking: true, fence: () => memberId });
    return {
      database,
      unfenced,
      side,
      wakeup,
      cipher: new SharedLedgerCipher(secret, salt),
      fenceTo(id) {
        memberId = id;
      },
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

function databaseOn(session: Session, inTurn: LimitFunction, discipline: Discipline): Database {
  const dialect = new PostgresDialect({ pool: undefined as never });
  dialect.createDriver = () => new SessionDriver(session, inTurn, discipline);
  return new Kysely<Schema>({ dialect });
}
