import { randomUUID } from 'node:crypto';
import { existsSync, linkSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import {
  CompiledQuery,
  Kysely,
  SqliteDialect,
  SqliteDriver,
  type DatabaseConnection,
  type SqliteDatabase,
  type SqliteStatement,
} from 'kysely';
import { codeOf } from '../../model/ferry-error.ts';
import { FileWakeup } from '../../process/wakeup.ts';
import { NO_CIPHER } from '../codecs/cipher.ts';
import type { Engine } from '../engine.ts';
import { migrate } from '../migrate.ts';
import type { Schema } from '../schema.ts';

/** A commit waits for the disk, and a busy copy can delay the disk for a long time. */
const BUSY_TIMEOUT_MS = 120_000;
const MAX_CACHED_STATEMENTS = 200;

/** A plain `BEGIN` that reads and then writes fails at once if another process wrote in between. */
class ImmediateDriver extends SqliteDriver {
  override async beginTransaction(connection: DatabaseConnection): Promise<void> {
    await connection.executeQuery(CompiledQuery.raw('begin immediate'));
  }

  override async rollbackTransaction(connection: DatabaseConnection): Promise<void> {
    // On a full disk SQLite has already rolled back, and the error from a second rollback would hide the real one.
    await super.rollbackTransaction(connection).catch(() => {});
  }
}

/** The daemons repeat a few queries many times a second, and most take longer to prepare than to run. */
function withStatementCache(file: Sqlite.Database): SqliteDatabase {
  const statements = new Map<string, SqliteStatement>();
  return {
    prepare(sql) {
      const statement = statements.get(sql) ?? file.prepare(sql);
      if (statements.size >= MAX_CACHED_STATEMENTS) statements.clear();
      statements.set(sql, statement);
      return statement;
    },
    close: () => file.close(),
  };
}

export function ledgerPath(directory: string): string {
  return join(directory, 'ledger.sqlite');
}

export async function openEmbedded(directory: string): Promise<Engine> {
  if (statSync(ledgerPath(directory), { throwIfNoEntry: false })?.size === 0)
    throw new Error(
      'it has 0 bytes, so its jobs are lost; restore it from a backup, or remove it to start without them',
    );
  const file = openSqliteFile(ledgerPath(directory));
  file.pragma('synchronous = FULL');
  file.pragma('cache_size = -4096');
  const connection = withStatementCache(file);
  const dialect = new SqliteDialect({ database: connection });
  dialect.createDriver = () => new ImmediateDriver({ database: connection });
  const database = new Kysely<Schema>({ dialect });
  await migrate(database);
  // No fence is needed: a home has one daemon of each role, and a daemon expires only when its process has died.
  return {
    database,
    unfenced: database,
    wakeup: new FileWakeup(directory),
    cipher: NO_CIPHER,
    fenceTo() {},
    close: () => database.destroy(),
  };
}

export function openSqliteFile(path: string): Sqlite.Database {
  if (!existsSync(path)) createSqliteFile(path);
  const database = new Sqlite(path, { timeout: BUSY_TIMEOUT_MS });
  database.pragma('journal_mode = WAL');
  return database;
}

/**
 * The file gets its name only when it is a valid database, so an empty file always means damage. Several processes may
 * try to create it at once.
 */
function createSqliteFile(path: string): void {
  const temporary = `${path}.${randomUUID()}`;
  try {
    // SQLite gives its WAL and shared-memory files the mode of this file.
    writeFileSync(temporary, '', { mode: 0o600 });
    const database = new Sqlite(temporary);
    database.pragma('journal_mode = WAL');
    database.close();
    linkSync(temporary, path);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  } finally {
    rmSync(temporary, { force: true });
  }
}
