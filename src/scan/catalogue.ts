import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import Sqlite from 'better-sqlite3';
import { decodeEntries, decodeOutcomes } from '../ledger/codecs/batches.ts';
import type { CatalogueEvent, CatalogueUpdate, RecordedOutcomes } from '../model/catalogue-update.ts';
import type { Entry } from '../model/entry.ts';
import { codeOf } from '../model/ferry-error.ts';
import { entryAt } from '../model/outcome.ts';
import { childOf, nameOf, parentOf, type RelativePath } from '../model/relative-path.ts';
import {
  IN_DOUBT,
  EXCLUDED,
  signatureAfter,
  signatureOf,
  BAD_COPY,
  statusOfDiffering,
  UNVERIFIED,
  type CatalogueStatus,
} from './signatures.ts';

/** A catalogue's `user_version` is the number of these migrations that have been applied to it. */
const MIGRATIONS = [
  `create table if not exists directories (id integer primary key, name text not null unique);
   create table if not exists entries (directory integer, name text, signature text, primary key (directory, name)) without rowid;
   create table if not exists cursor (id integer primary key, sequence integer not null)`,
  // The column `place` holds an entry's destination index. To fill it, the events up to `replay_until` are applied again.
  `alter table entries add column place integer;
   create table places (scope text, place integer, primary key (scope, place)) without rowid;
   alter table cursor add column replay_until integer not null default 0;
   update cursor set replay_until = sequence, sequence = 0;
   update or replace directories set name = replace(name, '},"preserve",[', '},"skip",[')`,
];

/** An SQL condition for the entries of `@scope`, except those that were excluded. A directory's name starts with its scope. */
const OF_SCOPE = `directory in (select id from directories where name >= @scope and name < @scope || char(0x100))
  and substr(signature, 1, 1) != '${EXCLUDED}'`;

export function removeCatalogue(path: string): void {
  for (const suffix of ['-wal', '-shm', '']) rmSync(path + suffix, { force: true });
}

/** `place` is the destination index. It is null for a directory, and for a file that has no copy. */
type Row = { directory: number; name: string; signature: string; place: number | null };

/**
 * What an incremental job has copied, by path, in an SQLite file of its own. It is only an index of what the ledger
 * holds, so a catalogue that is lost or damaged is built again.
 */
export class Catalogue {
  readonly #database: Sqlite.Database;
  readonly #findDirectory: Sqlite.Statement<[string], number>;
  readonly #addDirectory: Sqlite.Statement<[string]>;
  readonly #put: Sqlite.Statement<[Row]>;
  readonly #refresh: Sqlite.Statement<[Row]>;
  readonly #differing: Sqlite.Statement<[string, number], [name: string, signature: string | null]>;

  constructor(path: string) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(path, '', { flag: 'a', mode: 0o600 });
    const database = new Sqlite(path);
    database.exec('pragma journal_mode = wal; pragma synchronous = normal; pragma cache_size = -8192');
    migrate(database);
    this.#database = database;
    this.#findDirectory = database.prepare<[string], number>('select id from directories where name = ?').pluck();
    this.#addDirectory = database.prepare('insert into directories (name) values (?)');
    this.#put = database.prepare('insert or replace into entries values (@directory, @name, @signature, @place)');
    this.#refresh = database.prepare(
      `update entries set signature = @signature, place = @place
       where directory = @directory and name = @name and substr(signature, 1, 1) != '${EXCLUDED}'`,
    );
    this.#differing = database
      .prepare<[string, number], [string, string | null]>(
        `select key, signature from json_each(?) left join entries on directory = ? and name = key
         where signature is not value`,
      )
      .raw();
  }

  static isCorruption(error: unknown): boolean {
    return /^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error) ?? '');
  }

  /** The sequence number of the last event that has been applied. */
  get sequence(): number {
    return this.#database.prepare<[], number>('select sequence from cursor').pluck().get() ?? 0;
  }

  apply(events: readonly CatalogueEvent[]): void {
    const database = this.#database;
    database.transaction(() => {
      const replayUntil = database.prepare<[], number>('select replay_until from cursor').pluck().get() ?? 0;
      for (const event of events) {
        if ('update' in event) this.#applyUpdate(event.scope, event.update);
        else this.#applyOutcomes(event, event.sequence <= replayUntil ? this.#refresh : this.#put);
        database.prepare('insert or replace into cursor values (1, ?, ?)').run(event.sequence, replayUntil);
      }
    })();
  }

  /** The indices of the destination folders that the catalogue has entries for. */
  destinationsIn(scope: string): number[] {
    return this.#database.prepare<[string], number>('select place from places where scope = ?').pluck().all(scope);
  }

  /** Looks up each directory's entries in a single query, since a query for each entry would take longer than the scan. */
  statusesOf(scope: string, entries: readonly Entry[]): (entry: Entry) => CatalogueStatus {
    const groups = new Map<RelativePath, Entry[]>();
    for (const entry of entries) {
      const directory = parentOf(entry.path);
      const group = groups.get(directory);
      if (group === undefined) groups.set(directory, [entry]);
      else group.push(entry);
    }
    const differing = new Map<RelativePath, string | null>();
    for (const [directory, group] of groups) {
      const id = this.#findDirectory.get(scope + directory) ?? 0;
      const pairs = group.map((entry) => `${JSON.stringify(keyOf(entry))}:"${signatureOf(entry)}"`);
      for (const [name, stored] of this.#differing.all(`{${pairs.join()}}`, id))
        differing.set(childOf(directory, name as RelativePath), stored);
    }
    return (entry) => {
      const stored = differing.size === 0 ? undefined : differing.get(childOf(parentOf(entry.path), keyOf(entry)));
      return stored === undefined ? 'unchanged' : statusOfDiffering(entry, stored);
    };
  }

  close(): void {
    this.#database.close();
  }

  #applyOutcomes(event: RecordedOutcomes & { scope: string }, statement: Sqlite.Statement<[Row]>): void {
    const { scope, kind } = event;
    const entries = decodeEntries(event.entries);
    const put = this.#writerFor(scope, statement);
    const isLocalSource = scope !== '' && (JSON.parse(scope) as [unknown, { type: string }])[1].type === 'local';
    const destinations = new Set<number>();
    for (const outcome of decodeOutcomes(event.outcomes)) {
      const entry = entryAt(entries, outcome.index);
      // No directory fails in the copy phase. Only its outcome in the last phase says whether it is there.
      if (entry.path === '' || (entry.kind === 'directory' && kind === 'copy')) continue;
      const signature = signatureAfter(entry, outcome, isLocalSource);
      const destinationIndex = outcome.details?.destinationIndex ?? 0;
      put(entry, signature, entry.kind === 'directory' || signature === IN_DOUBT ? null : destinationIndex);
      if (signature !== IN_DOUBT) destinations.add(destinationIndex);
    }
    const addDestination = this.#database.prepare('insert or ignore into places values (?, ?)');
    for (const destinationIndex of destinations) addDestination.run(scope, destinationIndex);
  }

  #applyUpdate(scope: string, update: CatalogueUpdate): void {
    if (update.kind === 'excluded') {
      const put = this.#writerFor(scope, this.#put);
      for (const entry of decodeEntries(update.entries)) put(entry, EXCLUDED + signatureOf(entry), null);
      return;
    }
    const run = (sql: string): unknown =>
      this.#database.prepare(sql).run({ scope, place: update.destinationIndex ?? null });
    // A directory may exist in any destination folder, so it is included whichever folder has changed.
    const inDestination = `${OF_SCOPE} and (@place is null or place = @place or name like '%//')`;
    if (update.kind === 'replaced') {
      run(`update entries set signature = '${UNVERIFIED}' where ${inDestination} and signature != '${BAD_COPY}'`);
    } else {
      run(`delete from entries where ${inDestination}`);
      run('delete from places where scope = @scope and place = @place');
    }
  }

  #writerFor(
    scope: string,
    statement: Sqlite.Statement<[Row]>,
  ): (entry: Entry, signature: string, place: Row['place']) => void {
    let last: { directory: RelativePath; id: number } | undefined;
    return (entry, signature, place) => {
      const directory = parentOf(entry.path);
      if (last?.directory !== directory) {
        const name = scope + directory;
        last = { directory, id: this.#findDirectory.get(name) ?? Number(this.#addDirectory.run(name).lastInsertRowid) };
      }
      statement.run({ directory: last.id, name: keyOf(entry), signature, place });
    };
  }
}

/** A directory's key ends with `//`, because in a bucket a file and a directory may have the same name. */
function keyOf({ path, kind }: Entry): RelativePath {
  return (kind === 'directory' ? `${nameOf(path)}//` : nameOf(path)) as RelativePath;
}

function migrate(database: Sqlite.Database): void {
  const appliedCount = (): number => database.pragma('user_version', { simple: true }) as number;
  if (appliedCount() >= MIGRATIONS.length) return;
  const migrateAll = database.transaction(() => {
    for (const migration of MIGRATIONS.slice(appliedCount())) database.exec(migration);
    database.pragma(`user_version = ${MIGRATIONS.length}`);
  });
  migrateAll.immediate();
}
