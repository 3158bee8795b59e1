// The lines of a source's manifests by path, in an SQLite file that the threads of a scan share. It is only a cache.

import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import Sqlite from 'better-sqlite3';
import { DIRECTORY_SUFFIX, fromPathKey, pathKeyOf, type PathAndKind } from '../../model/entry.ts';
import {
  parseLine,
  sourceAddressOf,
  type ManifestLine,
  type ManifestReference,
  type RemovalLine,
} from '../../model/manifest.ts';
import { childOf, nameOf, parentOf, ROOT, withAncestors, type RelativePath } from '../../model/relative-path.ts';

const NAMES_PER_FETCH = 2000;
/** Another thread may be deleting the lines of a large manifest. */
const BUSY_TIMEOUT_MS = 600_000;

/**
 * `implied` stands for a directory that has no line of its own, but holds entries that have. `top` is a manifest's line for
 * its own root.
 */
type Role = 'entry' | 'removal' | 'implied' | 'top';
type LineRow = [index: number, role: Role, line: string, recordedMs: number, root: RelativePath, source: string];

/** What the manifests say about one path. */
export interface IndexedLine {
  readonly line: ManifestLine;
  readonly reference: ManifestReference;
  /** The address of the source of the job that wrote the line. */
  readonly source: string;
}

export class LineIndex {
  readonly #database: Sqlite.Database;
  readonly #put: Sqlite.Statement<[string, string, number, Role, string, number]>;
  readonly #imply: Sqlite.Statement<[string, string, number]>;
  readonly #lines: Sqlite.Statement<[string, string], LineRow>;
  readonly #names: Sqlite.Statement<[string, string], string>;
  readonly #roots: Sqlite.Statement<[string], RelativePath>;

  /** With an empty path, the index is a temporary file. */
  constructor(path: string) {
    if (path !== '') {
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      writeFileSync(path, '', { flag: 'a', mode: 0o600 });
    }
    const database = new Sqlite(path, { timeout: BUSY_TIMEOUT_MS });
    database.exec(`pragma journal_mode = wal; pragma synchronous = normal; pragma cache_size = -8192;
      create table if not exists manifests (id integer primary key, root text, name text, source text, digest text, unique (root, name));
      create table if not exists lines (directory text, name text, manifest integer, role text, line text, recorded_ms integer,
        primary key (directory, name, manifest)) without rowid;
      create table if not exists packs (path text, manifest integer, primary key (path, manifest)) without rowid`);
    this.#database = database;
    this.#put = database.prepare('insert or replace into lines values (?, ?, ?, ?, ?, ?)');
    this.#imply = database.prepare(
      `insert into lines values (?, ?, ?, 'implied', '', 0) on conflict do update set role = 'implied' where role = 'removal'`,
    );
    this.#lines = database
      .prepare<[string, string], LineRow>(
        `select key, role, line, recorded_ms, manifests.root, source from json_each(?)
         cross join lines on directory = ? and lines.name = value cross join manifests on manifests.id = manifest`,
      )
      .raw();
    this.#names = database
      .prepare<[string, string], string>(
        `select distinct name from lines where directory = ? and name > ? and (role in ('entry', 'implied') or (role = 'removal' and name like '%${DIRECTORY_SUFFIX}')) order by name limit ${NAMES_PER_FETCH}`,
      )
      .pluck();
    this.#roots = database
      .prepare<[string], RelativePath>(
        'select distinct root from manifests where root in (select value from json_each(?))',
      )
      .pluck();
  }

  /** The directories at or above this one that hold a manifest. */
  rootsAbove(directory: RelativePath): RelativePath[] {
    return this.#roots.all(JSON.stringify(withAncestors([directory])));
  }

  /** Removes the manifests of a root, except those whose digest is the given one. Returns the names of those that stay. */
  keepOnly(root: RelativePath, digestsByName: ReadonlyMap<string, string>): string[] {
    const database = this.#database;
    const rows = database
      .prepare<[string], { id: number; name: string; digest: string }>('select * from manifests where root = ?')
      .all(root);
    const outdated = rows.filter(({ name, digest }) => digestsByName.get(name) !== digest);
    for (const { id } of outdated)
      database
        .transaction(() =>
          database.exec(
            `delete from lines where manifest = ${id}; delete from packs where manifest = ${id}; delete from manifests where id = ${id}`,
          ),
        )
        .immediate();
    return rows.filter((row) => !outdated.includes(row)).map(({ name }) => name);
  }

  /** Returns the id of the new manifest. Until `setDigest`, `keepOnly` takes it for outdated. */
  addManifest(root: RelativePath, name: string, source: string): number {
    return Number(
      this.#database.prepare("insert into manifests values (null, ?, ?, ?, '')").run(root, name, source)
        .lastInsertRowid,
    );
  }

  setDigest(id: number, digest: string): void {
    this.#database.prepare('update manifests set digest = ? where id = ?').run(digest, id);
  }

  /** Notes a pack that the manifest's lines stand for, or its whole folder of packs. */
  addPack(id: number, path: RelativePath): void {
    this.#database.prepare('insert or ignore into packs values (?, ?)').run(path, id);
  }

  hasPack(path: RelativePath): boolean {
    return this.#database.prepare('select 1 from packs where path = ?').get(path) !== undefined;
  }

  /** A later line for a path takes the place of an earlier one. */
  addLines(id: number, root: RelativePath, lines: Iterable<[text: string, line: ManifestLine | RemovalLine]>): void {
    const addAll = this.#database.transaction(() => {
      let lastDirectory = root;
      let lastPack: RelativePath | undefined;
      for (const [text, line] of lines) {
        const path = line.path === ROOT ? root : childOf(root, line.path);
        const role = 'removed' in line ? 'removal' : line.path === ROOT ? 'top' : 'entry';
        const directory = parentOf(path);
        this.#put.run(
          directory,
          nameKeyOf({ path, kind: 'removed' in line ? line.removed : line.type }),
          id,
          role,
          text,
          line.recordedMs,
        );
        const pack = 'member' in line ? line.member?.[0] : undefined;
        if (pack !== undefined && pack !== lastPack) this.addPack(id, childOf(root, pack));
        lastPack = pack;
        if (role !== 'entry' || directory === lastDirectory) continue;
        lastDirectory = directory;
        for (let above = directory; above.length > root.length; above = parentOf(above))
          this.#imply.run(parentOf(above), nameKeyOf({ path: above, kind: 'directory' }), id);
      }
    });
    addAll.immediate();
  }

  /** Returns the line for each of these entries of one directory. An implied directory has `null`. */
  linesOf(directory: RelativePath, entries: readonly PathAndKind[]): (IndexedLine | null | undefined)[] {
    const rowsByEntry = entries.map((): LineRow[] => []);
    for (const row of this.#lines.all(JSON.stringify(entries.map(nameKeyOf)), directory))
      rowsByEntry[row[0]]?.push(row);
    return rowsByEntry.map((rows, at) => {
      const line = chooseLine(rows);
      const { path, kind } = entries[at] as PathAndKind;
      // A job removes a directory that looks empty, although packs may still hold files below it.
      const isRemoved = line === undefined && rows.length > 0 && kind === 'directory';
      return isRemoved && this.#hasMembersBelow(path) ? null : line;
    });
  }

  /** Yields the entries that any manifest has listed in a directory. */
  *entriesIn(directory: RelativePath): Generator<PathAndKind[]> {
    let names = this.#names.all(directory, '');
    while (names.length > 0) {
      yield names.map((name) => fromPathKey(childOf(directory, name as RelativePath)));
      names = names.length < NAMES_PER_FETCH ? [] : this.#names.all(directory, names.at(-1) as string);
    }
  }

  close(): void {
    this.#database.close();
  }

  #hasMembersBelow(top: RelativePath): boolean {
    const query = `select 1 from lines where (directory = @top or (directory >= @top || '/' and directory < @top || '0'))
      and role = 'entry' and line ->> 'pack' is not null limit 1`;
    return this.#database.prepare(query).get({ top }) !== undefined;
  }
}

function nameKeyOf({ path, kind }: PathAndKind): string {
  return pathKeyOf({ path: nameOf(path), kind });
}

/**
 * Several jobs may have written to one path, and the latest counts. A job that only skipped the file has no checksum for
 * it, so an earlier job's is taken if that copied the same version.
 */
function chooseLine(rows: readonly LineRow[]): IndexedLine | null | undefined {
  // A file that moves to another pool is removed from one manifest in the moment in which it is added to the other.
  const newestFirst = rows.toSorted((a, b) => b[3] - a[3] || Number(a[1] === 'removal') - Number(b[1] === 'removal'));
  const role = newestFirst[0]?.[1];
  if (role === undefined || role === 'removal') return undefined;
  if (role === 'implied') return null;
  const [newest, ...older] = newestFirst.filter((row) => row[1] === 'entry' || row[1] === 'top').map(toIndexedLine) as [
    IndexedLine,
  ];
  const { checksum, sizeBytes, mtimeUs } = newest.line;
  const isSameVersion = ({ line }: IndexedLine): boolean =>
    line.checksum !== '' && line.sizeBytes === sizeBytes && line.mtimeUs === mtimeUs;
  const inherited = checksum === '' ? (older as IndexedLine[]).find(isSameVersion)?.line.checksum : undefined;
  if (inherited === undefined) return newest;
  const text = JSON.stringify({ ...(JSON.parse(newest.reference.line) as object), checksum: inherited });
  return { ...newest, line: { ...newest.line, checksum: inherited }, reference: { ...newest.reference, line: text } };
}

function toIndexedLine([, , text, , root, source]: LineRow): IndexedLine {
  const line = parseLine(text) as ManifestLine;
  return {
    line,
    source,
    reference: { line: text, firstSource: line.source ?? sourceAddressOf(source, line.path), root },
  };
}
