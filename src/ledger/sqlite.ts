import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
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
import { codeOf } from '../model/ferry-error.ts';
import { FileBell } from '../runtime/bell.ts';
import type { Engine } from './engine.ts';
import { migrate } from './migrate.ts';
import type { Schema } from './schema.ts';

/** A commit waits for the disk, which a busy copy can hold up for a long time. */
const BUSY_TIMEOUT_MS = 120_000;
const KEPT_STATEMENTS = 200;

/** A plain `BEGIN` that reads and then writes fails at once if another process wrote in between. */
class ImmediateDriver extends SqliteDriver {
  override async beginTransaction(connection: DatabaseConnection): Promise<void> {
    await connection.executeQuery(CompiledQuery.raw('begin immediate'));
  }

  override async rollbackTransaction(connection: DatabaseConnection): Promise<void> {
    // On a full disk SQLite has already rolled back, and this error would hide that one.
    await super.rollbackTransaction(connection).catch(() => {});
  }
}

/** The daemons ask the same few things many times a second, and most take longer to prepare than to run. */
function keepingStatements(file: Sqlite.Database): SqliteDatabase {
  const statements = new Map<string, SqliteStatement>();
  return {
    prepare(sql) {
      const statement = statements.get(sql) ?? file.prepare(sql);
      if (statements.size >= KEPT_STATEMENTS) statements.clear();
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
  const file = await openSqliteFile(ledgerPath(directory));
  file.pragma('synchronous = FULL');
  file.pragma('cache_size = -4096');
  const connection = keepingStatements(file);
  const dialect = new SqliteDialect({ database: connection });
  dialect.createDriver = () => new ImmediateDriver({ database: connection });
  const database = new Kysely<Schema>({ dialect });
  await migrate(database);
  // A home has one daemon of each role, so none can lose its place and live.
  return { database, unfenced: database, bell: new FileBell(directory), fenceTo() {}, close: () => database.destroy() };
}

export async function openSqliteFile(path: string): Promise<Sqlite.Database> {
  // SQLite gives its side files the mode of this one. Closing any handle drops the process's locks on a file, so an
  // existing one is not opened here.
  try {
    closeSync(openSync(path, 'wx', 0o600));
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
  const database = new Sqlite(path, { timeout: BUSY_TIMEOUT_MS });
  await enterWalMode(database);
  return database;
}

/** When two processes create a ledger at once, this one statement fails without waiting for the busy timeout. */
async function enterWalMode(database: Sqlite.Database): Promise<void> {
  for (let tries = 1; ; tries += 1) {
    try {
      database.pragma('journal_mode = WAL');
      return;
    } catch (error) {
      if (codeOf(error) !== 'SQLITE_BUSY' || tries === 100) throw error;
      await sleep(20);
    }
  }
}
