// Only a job's scanner writes its catalogue, and that file may lag behind the ledger or lie on another machine. So any other
// reader takes a temporary copy of the rows that it needs, and applies the newer events to that.

import { existsSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { BUILT_TABLES, CATALOGUE_VERSION, migrateCatalogue } from './catalogue-schema.ts';
import { Catalogue } from './catalogue.ts';

/**
 * Returns an unlinked database with a copy of the catalogue. With `copyEntries`, the copy has only the entries and
 * directories that this function takes from the schema `original`. It is empty if the original is missing, old or damaged.
 */
export function copyOfCatalogue(
  path: string | undefined,
  copyEntries?: (database: Sqlite.Database) => void,
): Sqlite.Database {
  const database = new Sqlite('');
  database.pragma('cache_size = -8192');
  migrateCatalogue(database);
  if (path === undefined || !existsSync(path)) return database;
  const tables = copyEntries === undefined ? BUILT_TABLES : ['cursor'];
  try {
    database.prepare('attach ? as original').run(path);
    database.transaction(() => {
      if (database.pragma('original.user_version', { simple: true }) !== CATALOGUE_VERSION) return;
      database.exec('update compaction set sequence = (select sequence from original.compaction)');
      for (const table of tables) database.exec(`insert into main.${table} select * from original.${table}`);
      copyEntries?.(database);
    })();
  } catch (error) {
    if (!Catalogue.isCorruption(error)) throw error;
  }
  return database;
}
