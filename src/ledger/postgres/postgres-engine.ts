// The shared ledger. Nothing loads this folder unless `ledgerUrl` is set.

import { randomBytes } from 'node:crypto';
import { Kysely, PostgresDialect, sql } from 'kysely';
import pLimit, { type LimitFunction } from 'p-limit';
import { FerryError } from '../../model/ferry-error.ts';
import { SharedLedgerCipher } from '../codecs/cipher.ts';
import type { Engine } from '../engine.ts';
import { KeyValueStore } from '../key-value.ts';
import { migrate } from '../migrate.ts';
import type { Database, Schema } from '../schema.ts';
import { SessionDriver, type WriteRules } from './driver.ts';
import { PostgresWakeup } from './postgres-wakeup.ts';
import { SCHEMA, Session } from './session.ts';

const QUERY_TIMEOUT_MS = 60_000;
const NON_BLOCKING_TIMEOUT_MS = 5000;
/** BullMQ needs this. */
const MIN_SERVER_VERSION = 13;

export async function openPostgres(url: string, secret: string | undefined): Promise<Engine> {
  const mainSession = new Session(url, QUERY_TIMEOUT_MS, (client) =>
    client.query(
      "select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'",
    ),
  );
  const nonBlockingSession = new Session(url, NON_BLOCKING_TIMEOUT_MS, (client) =>
    client.query('set synchronous_commit = off'),
  );
  const oneAtATime = pLimit(1);
  let memberId: number | undefined;
  const unfenced = databaseOn(mainSession, oneAtATime, { isLocking: true });
  // The non-blocking session has the shorter timeout, so it notices an outage first, and drops the main session too.
  const nonBlocking = databaseOn(nonBlockingSession, pLimit(1), {
    isLocking: false,
    onOutage: () => mainSession.drop(),
  });
  const wakeup = new PostgresWakeup(url, nonBlocking);
  const close = async (): Promise<void> => {
    await wakeup.close();
    for (const session of [mainSession, nonBlockingSession]) session.close();
  };
  try {
    await requireRecentServer(unfenced);
    await migrate(unfenced, (transaction) => sql`create schema if not exists ${sql.id(SCHEMA)}`.execute(transaction));
    const salt = await new KeyValueStore(unfenced).getOrCreate('salt', () => randomBytes(16).toString('base64'));
    const database = databaseOn(mainSession, oneAtATime, { isLocking: true, fence: () => memberId });
    return {
      database,
      unfenced,
      nonBlocking,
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

/** It asks with a `select`, because any other statement would wait for the lock that writers take. */
async function requireRecentServer(database: Database): Promise<void> {
  const { setting } = await database
    .selectNoFrom(sql<string>`current_setting('server_version')`.as('setting'))
    .executeTakeFirstOrThrow();
  const version = Number.parseInt(setting, 10);
  if (version < MIN_SERVER_VERSION)
    throw new FerryError('refused', `it is PostgreSQL ${version}, and the queue needs ${MIN_SERVER_VERSION} or later`);
}

function databaseOn(session: Session, oneAtATime: LimitFunction, rules: WriteRules): Database {
  const dialect = new PostgresDialect({ pool: undefined as never });
  dialect.createDriver = () => new SessionDriver(session, oneAtATime, rules);
  return new Kysely<Schema>({ dialect });
}
