// The paths that a job names, by directory. They are kept in SQLite, since a list may have 100 million lines.

import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import Sqlite from 'better-sqlite3';
import type { Entry } from '../../model/entry.ts';
import type { JobSettings } from '../../model/job.ts';
import { childOf, nameOf, parentOf, ROOT, type RelativePath } from '../../model/relative-path.ts';
import { inChunks } from '../../util/chunks.ts';
import { EventLoopYielder } from '../../util/event-loop-yielder.ts';
import { ExternalSorter } from '../../util/external-sorter.ts';
import { NAMED_AS, readNamedPaths, type NamedPath } from './path-list.ts';

/** With the sorter's usual runs, the merge of a very long list would have thousands to look at in each step. */
const SORTED_RUN_LENGTH = 250_000;
const NAMES_PER_INSERT = 5000;
const NAMES_PER_FETCH = 500;
const MAX_REMEMBERED_DIRECTORIES = 10_000;
const IS_NAMED = NAMED_AS.required | NAMED_AS.optional | NAMED_AS.padded;

export class PathIndex {
  readonly #database: Sqlite.Database;
  readonly #findDirectory: Sqlite.Statement<[string], number>;
  readonly #findName: Sqlite.Statement<[number, string], number>;
  readonly #namesAfter: Sqlite.Statement<[number, string], [name: RelativePath, namedAs: number]>;
  readonly #directories = new Map<RelativePath, { id: number; isCovered: boolean }>();

  private constructor(database: Sqlite.Database) {
    this.#database = database;
    this.#findDirectory = database.prepare<[string], number>('select id from directories where path = ?').pluck();
    this.#findName = database
      .prepare<[number, string], number>('select named_as from names where directory = ? and name = ?')
      .pluck();
    this.#namesAfter = database
      .prepare<[number, string], [RelativePath, number]>(
        `select name, named_as from names where directory = ? and name > ? order by name limit ${NAMES_PER_FETCH}`,
      )
      .raw();
  }

  /** Opens the file that `writeForRun` has made. */
  static open(path: string): PathIndex {
    return new PathIndex(new Sqlite(path, { readonly: true }));
  }

  /** Builds an index in an unlinked file. `onProgress` is called often. */
  static async temporary(settings: JobSettings, onProgress: () => void): Promise<PathIndex> {
    const database = new Sqlite('');
    await fill(database, settings, onProgress);
    return new PathIndex(database);
  }

  /** Does nothing if the file was made for the same run, so that all passes of a run see one version of the list. */
  static async writeForRun(path: string, settings: JobSettings, runId: number): Promise<void> {
    if (existsSync(path) && runIdIn(path) === runId) return;
    const temporary = `${path}.new`;
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    rmSync(path, { force: true });
    writeFileSync(temporary, '', { mode: 0o600 });
    const database = new Sqlite(temporary);
    try {
      await fill(database, settings, () => {});
      database.pragma(`user_version = ${runId}`);
    } finally {
      database.close();
    }
    renameSync(temporary, path);
  }

  /** Whether the list names the directory or one above it, and so all that is in it. */
  covers(directory: RelativePath): boolean {
    return this.#directory(directory).isCovered;
  }

  /** Whether the list names the entry or something above it. A directory also counts if it leads to a named path. */
  admits({ path, kind }: Pick<Entry, 'path' | 'kind'>): boolean {
    if (this.covers(parentOf(path))) return true;
    return (this.#namedAs(path) & (kind === 'directory' ? IS_NAMED | NAMED_AS.ancestor : IS_NAMED)) !== 0;
  }

  /** Whether the list names the path or something below it, whatever lies there now. */
  mentions(path: RelativePath): boolean {
    return this.#namedAs(path) !== 0;
  }

  *pathsIn(directory: RelativePath): Generator<NamedPath> {
    const { id } = this.#directory(directory);
    let rows = this.#namesAfter.all(id, '');
    while (rows.length > 0) {
      for (const [name, namedAs] of rows) yield { path: childOf(directory, name), namedAs };
      rows = rows.length < NAMES_PER_FETCH ? [] : this.#namesAfter.all(id, rows.at(-1)![0]);
    }
  }

  countIn(directory: RelativePath): number {
    const count = this.#database.prepare<[number], number>('select count(*) from names where directory = ?').pluck();
    return count.get(this.#directory(directory).id) ?? 0;
  }

  close(): void {
    this.#database.close();
  }

  /** A line that names the top folder is stored as the empty name in it. */
  #namedAs(path: RelativePath): number {
    const id = path === ROOT ? this.#findDirectory.get(ROOT) : this.#directory(parentOf(path)).id;
    return this.#findName.get(id ?? 0, nameOf(path)) ?? 0;
  }

  /** The id is 0 if the list names nothing in the directory. */
  #directory(path: RelativePath): { id: number; isCovered: boolean } {
    let directory = this.#directories.get(path);
    if (directory === undefined) {
      const isCovered = (path !== ROOT && this.covers(parentOf(path))) || (this.#namedAs(path) & IS_NAMED) !== 0;
      directory = { id: this.#findDirectory.get(path) ?? 0, isCovered };
      if (this.#directories.size >= MAX_REMEMBERED_DIRECTORIES) this.#directories.clear();
      this.#directories.set(path, directory);
    }
    return directory;
  }
}

function runIdIn(path: string): number {
  const database = new Sqlite(path, { readonly: true });
  try {
    return database.pragma('user_version', { simple: true }) as number;
  } finally {
    database.close();
  }
}

/** The paths are sorted first, because rows in a random order would each cost a write to the disk. */
async function fill(database: Sqlite.Database, settings: JobSettings, onProgress: () => void): Promise<void> {
  const sorter = new ExternalSorter(SORTED_RUN_LENGTH);
  try {
    await addToSorter(sorter, settings, onProgress);
    database.exec(`pragma journal_mode = off; pragma cache_size = -8192; begin;
      create table directories (id integer primary key, path text not null unique);
      create table names (directory integer, name text, named_as integer, primary key (directory, name)) without rowid`);
    const addDirectory = database.prepare<[string]>('insert into directories (path) values (?)');
    const addNames = database.prepare<[string]>(
      `insert into names select value ->> 0, value ->> 1, value ->> 2 from json_each(?) where true
       on conflict do update set named_as = named_as | excluded.named_as`,
    );
    const yielder = new EventLoopYielder();
    let last: { path: string; id: number } | undefined;
    for (const keys of inChunks(sorter.sorted(), NAMES_PER_INSERT)) {
      const rows = keys.map((key) => {
        const [path, name, namedAs] = key.split('\0') as [string, string, string];
        if (last?.path !== path) last = { path, id: Number(addDirectory.run(path).lastInsertRowid) };
        return [last.id, name, Number(namedAs)];
      });
      addNames.run(JSON.stringify(rows));
      onProgress();
      if (yielder.isDue) await yielder.yieldNow();
    }
    database.exec('commit');
  } finally {
    sorter.close();
  }
}

/** The keys of one directory sort next to each other, since no name has a NUL. */
async function addToSorter(sorter: ExternalSorter, settings: JobSettings, onProgress: () => void): Promise<void> {
  const add = (path: RelativePath, namedAs: number): void =>
    sorter.add(`${parentOf(path)}\0${nameOf(path)}\0${namedAs}`);
  const knownAncestors = new Set<RelativePath>();
  for await (const paths of readNamedPaths(settings)) {
    if (knownAncestors.size >= MAX_REMEMBERED_DIRECTORIES) knownAncestors.clear();
    for (const { path, namedAs } of paths) {
      add(path, namedAs);
      for (let above = parentOf(path); above !== ROOT && !knownAncestors.has(above); above = parentOf(above)) {
        knownAncestors.add(above);
        add(above, NAMED_AS.ancestor);
      }
    }
    onProgress();
  }
}
