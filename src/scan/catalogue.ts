import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import Sqlite from 'better-sqlite3';
import { decodeEntries, decodeOutcomes } from '../ledger/codecs/batches.ts';
import type { CatalogueEvent, CatalogueUpdate } from '../model/catalogue-update.ts';
import type { Entry } from '../model/entry.ts';
import { codeOf } from '../model/ferry-error.ts';
import { entryAt } from '../model/outcome.ts';
import { childOf, nameOf, parentOf, type RelativePath } from '../model/relative-path.ts';
import {
  IN_DOUBT,
  PASSED_OVER,
  signatureAfter,
  signatureOf,
  SPOILT,
  standingOf,
  UNVERIFIED,
  type Standing,
} from './signatures.ts';

/** A catalogue's `user_version` is the number of these that it has had. */
const MIGRATIONS = [
  `create table if not exists directories (id integer primary key, name text not null unique);
   create table if not exists entries (directory integer, name text, signature text, primary key (directory, name)) without rowid;
   create table if not exists cursor (id integer primary key, sequence integer not null)`,
  // The events up to `replay_until` are fed once more, to give the entries that are there their places.
  `alter table entries add column place integer;
   create table places (scope text, place integer, primary key (scope, place)) without rowid;
   alter table cursor add column replay_until integer not null default 0;
   update cursor set replay_until = sequence, sequence = 0;
   update or replace directories set name = replace(name, '},"preserve",[', '},"skip",[')`,
];

const OF_SCOPE = `directory in (select id from directories where name >= @scope and name < @scope || char(0x100))
  and substr(signature, 1, 1) != '${PASSED_OVER}'`;

export function removeCatalogue(path: string): void {
  for (const suffix of ['-wal', '-shm', '']) rmSync(path + suffix, { force: true });
}

/** Only a file that has a copy has a place. */
type Row = { directory: number; name: string; signature: string; place: number | null };

/**
 * What an incremental job has copied, by name. It is only an index of what the ledger holds, so one that is
 * lost or damaged is made again.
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
       where directory = @directory and name = @name and substr(signature, 1, 1) != '${PASSED_OVER}'`,
    );
    this.#differing = database
      .prepare<[string, number], [string, string | null]>(
        `select key, signature from json_each(?) left join entries on directory = ? and name = key
         where signature is not value`,
      )
      .raw();
  }

  static isDamage(error: unknown): boolean {
    return /^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error) ?? '');
  }

  /** Of the last event that it has taken in. */
  get sequence(): number {
    return this.#database.prepare<[], number>('select sequence from cursor').pluck().get() ?? 0;
  }

  feed(events: readonly CatalogueEvent[]): void {
    const database = this.#database;
    database.transaction(() => {
      const replayUntil = database.prepare<[], number>('select replay_until from cursor').pluck().get() ?? 0;
      for (const event of events) {
        if ('note' in event) this.#takeNote(event.scope, event.note);
        else this.#takeOutcomes(event, event.sequence <= replayUntil ? this.#refresh : this.#put);
        database.prepare('insert or replace into cursor values (1, ?, ?)').run(event.sequence, replayUntil);
      }
    })();
  }

  /** The destination's folders that it has entries for. */
  placesIn(scope: string): number[] {
    return this.#database.prepare<[string], number>('select place from places where scope = ?').pluck().all(scope);
  }

  /** Looks up each directory's entries in a single query, since a call for each would take longer than the scan. */
  standingsOf(scope: string, entries: readonly Entry[]): (entry: Entry) => Standing {
    const groups = new Map<RelativePath, Entry[]>();
    for (const entry of entries) {
      const directory = parentOf(entry.path);
      if (!groups.get(directory)?.push(entry)) groups.set(directory, [entry]);
    }
    const differing = new Map<RelativePath, string | null>();
    for (const [directory, group] of groups) {
      const id = this.#findDirectory.get(scope + directory) ?? 0;
      const pairs = group.map((entry) => `${JSON.stringify(keyOf(entry))}:"${signatureOf(entry)}"`);
      for (const [name, known] of this.#differing.all(`{${pairs.join()}}`, id))
        differing.set(childOf(directory, name as RelativePath), known);
    }
    return (entry) => {
      const known = differing.size === 0 ? undefined : differing.get(childOf(parentOf(entry.path), keyOf(entry)));
      return known === undefined ? 'unchanged' : standingOf(entry, known);
    };
  }

  close(): void {
    this.#database.close();
  }

  #takeOutcomes(event: Exclude<CatalogueEvent, { note: unknown }>, statement: Sqlite.Statement<[Row]>): void {
    const { scope, kind } = event;
    const [entries, put] = [decodeEntries(event.entries), this.#writer(scope, statement)];
    const isLocal = scope !== '' && (JSON.parse(scope) as [unknown, { type: string }])[1].type === 'local';
    const places = new Set<number>();
    for (const outcome of decodeOutcomes(event.outcomes)) {
      const entry = entryAt(entries, outcome.index);
      // A `copy` task passes every directory, and leaves the verdict to the `stamp` task.
      if (entry.path === '' || (entry.kind === 'directory' && kind === 'copy')) continue;
      const [signature, place] = [signatureAfter(entry, outcome, isLocal), outcome.details?.destinationIndex ?? 0];
      put(entry, signature, entry.kind === 'directory' || signature === IN_DOUBT ? null : place);
      if (signature !== IN_DOUBT) places.add(place);
    }
    for (const place of places) this.#database.prepare('insert or ignore into places values (?, ?)').run(scope, place);
  }

  /** A directory may lie in any of the destination's folders, and so is made again whichever of them has changed. */
  #takeNote(scope: string, note: CatalogueUpdate): void {
    if (note.kind === 'excluded') {
      const put = this.#writer(scope, this.#put);
      for (const entry of decodeEntries(note.entries)) put(entry, PASSED_OVER + signatureOf(entry), null);
      return;
    }
    const run = (sql: string): unknown =>
      this.#database.prepare(sql).run({ scope, place: note.destinationIndex ?? null });
    const inPlace = `${OF_SCOPE} and (@place is null or place = @place or name like '%//')`;
    if (note.kind === 'replaced') {
      run(`update entries set signature = '${UNVERIFIED}' where ${inPlace} and signature != '${SPOILT}'`);
    } else {
      run(`delete from entries where ${inPlace}`);
      run('delete from places where scope = @scope and place = @place');
    }
  }

  #writer(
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

/** In a bucket, a file and a directory may have one name. */
function keyOf({ path, kind }: Entry): RelativePath {
  return (kind === 'directory' ? `${nameOf(path)}//` : nameOf(path)) as RelativePath;
}

function migrate(database: Sqlite.Database): void {
  const done = (): number => database.pragma('user_version', { simple: true }) as number;
  if (done() >= MIGRATIONS.length) return;
  const migrateAll = database.transaction(() => {
    for (const migration of MIGRATIONS.slice(done())) database.exec(migration);
    database.pragma(`user_version = ${MIGRATIONS.length}`);
  });
  migrateAll.immediate();
}
