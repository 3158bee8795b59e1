import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import Sqlite from 'better-sqlite3';
import { type CatalogueEvent, type CatalogueEventPage } from '../model/catalogue-update.ts';
import type { Change } from '../model/change-feed.ts';
import type { Entry, MoveOrigin, OutcomeReference, PathAndKind } from '../model/entry.ts';
import { codeOf } from '../model/ferry-error.ts';
import { parseMember } from '../model/pack.ts';
import type { RecordedCopy } from '../model/recorded-copy.ts';
import { childOf, parentOf, type RelativePath } from '../model/relative-path.ts';
import {
  BUILT_TABLES,
  IN_SCOPE,
  IS_DIRECTORY,
  migrateCatalogue,
  storedNameOf,
  type RecordState,
} from './catalogue-schema.ts';
import { CatalogueWriter } from './catalogue-writer.ts';
import type { FirstNames } from './link-order.ts';
import { ManifestRows } from './manifest-rows.ts';
import { PackRows } from './pack-rows.ts';
import { EXCLUDED, IN_DOUBT, signatureOf } from './signatures.ts';

const NAMES_PER_FETCH = 2000;
/** A file with many hard links has as many records. A few are enough to find one whose name has gone. */
const MAX_RECORDS_PER_FILE_ID = 8;
const RECORD_COLUMNS =
  'signature, state, run, task, entry, place, copy_size, copy_mtime, copy_id, copy_committed, ' +
  'file_id, source_metadata, copy_metadata, description is not null, link_key, is_unlinked, target_id, target_committed, ' +
  'is_only_copy, member';
const WITH_LINK_TARGET = 'left join link_targets on link_targets.key = link_key';

export function removeCatalogue(path: string): void {
  for (const file of [path, manifestIndexBeside(path), pathIndexBeside(path)])
    for (const suffix of ['-wal', '-shm', '.new', '']) rmSync(file + suffix, { force: true });
}

/** The file in which a job's scans keep the lines of its source's manifests. */
export function manifestIndexBeside(cataloguePath: string): string {
  return `${cataloguePath}.manifests`;
}

/** The file in which a job's scans keep the paths that the job names. */
export function pathIndexBeside(cataloguePath: string): string {
  return `${cataloguePath}.paths`;
}

/** What the catalogue knows about one path. */
export interface CatalogueRecord {
  readonly signature: string;
  readonly state: RecordState;
  /** The latest outcome for the path, and its run. */
  readonly runId: number;
  readonly outcome: OutcomeReference;
  readonly destinationIndex: number;
  /** The copy that the job has made or found equal. It may be older than the latest outcome. */
  readonly copy: RecordedCopy | undefined;
  /** The remaining fields belong to that copy, and to its source as it was then. */
  readonly fileId: string | undefined;
  /** The next three are from `RecordedMetadata`. */
  readonly sourceMetadata: string | undefined;
  readonly copyMetadata: string | undefined;
  readonly isDescribed: boolean;
  readonly linkKey: string | undefined;
  /** The copy could be a hard link to the latest copy of the file's other names, and is none. */
  readonly isApartFromOtherNames: boolean;
}

/** What a copy's record must have for its entry to need no task. */
export type RequiredColumns = Readonly<Record<'copyMetadata' | 'description', boolean>>;

/** The first item says which of the entries asked for the row belongs to. */
type RecordRow<Key> = [
  key: Key,
  signature: string,
  state: RecordState | null,
  run: number | null,
  task: number,
  entry: number,
  place: number | null,
  copySize: number | null,
  copyMtime: number,
  copyId: string | null,
  copyCommitted: number | null,
  fileId: string | null,
  sourceMetadata: string | null,
  copyMetadata: string | null,
  isDescribed: number,
  linkKey: string | null,
  isUnlinked: number | null,
  targetId: string | null,
  targetCommitted: number | null,
  isOnlyCopy: number | null,
  member: string | null,
];

type FileIdRow = [...RecordRow<string>, checksum: string | null, directory: string];

/** A record with what a rename needs besides. */
export interface RenameCandidate extends Pick<MoveOrigin, 'path' | 'checksum'> {
  readonly record: CatalogueRecord;
}

/**
 * What a job has copied, by path, in an SQLite file of its own. It is only an index of what the ledger holds, so a
 * catalogue that is lost or damaged is built again.
 */
export class Catalogue {
  readonly #database: Sqlite.Database;
  readonly #findDirectory: Sqlite.Statement<[string], number>;
  readonly #records: Sqlite.Statement<[string, number], RecordRow<number>>;
  readonly #differing: Sqlite.Statement<[string, number, number, number, number], string>;
  readonly #copiedNames: Sqlite.Statement<[number, string], string>;
  #checksum: Sqlite.Statement<[number, string], string | null> | undefined;
  #byFileId: Sqlite.Statement<[{ scope: string; fileId: string }], FileIdRow> | undefined;

  /** It takes the path of the catalogue's file, or a database that has been opened and migrated. */
  constructor(source: string | Sqlite.Database) {
    const database = typeof source === 'string' ? openDatabase(source) : source;
    this.#database = database;
    this.#findDirectory = database.prepare<[string], number>('select id from directories where name = ?').pluck();
    this.#records = database
      .prepare<[string, number], RecordRow<number>>(
        `select json_each.key, ${RECORD_COLUMNS} from json_each(?) cross join entries on directory = ? and name = value ${WITH_LINK_TARGET}`,
      )
      .raw();
    this.#differing = database
      .prepare<[string, number, number, number, number], string>(
        `select key from json_each(?) left join entries on directory = ? and name = key
         where signature is not value or run = ? or (? and copy_metadata is null) or (? and description is null)`,
      )
      .pluck();
    this.#copiedNames = database
      .prepare<[number, string], string>(
        `select name from entries where directory = ? and name > ? and copy_size is not null
         order by name limit ${NAMES_PER_FETCH}`,
      )
      .pluck();
  }

  static isCorruption(error: unknown): boolean {
    return /^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error) ?? '');
  }

  /** The sequence number of the last event that has been applied. */
  get sequence(): number {
    return this.#database.prepare<[], number>('select sequence from cursor').pluck().get() ?? 0;
  }

  /** Applies all events that the catalogue lacks. `eventsAfter` returns the job's next few. */
  async catchUp(eventsAfter: (sequence: number) => Promise<CatalogueEventPage>): Promise<void> {
    for (;;) {
      const { events, compactedUntil } = await eventsAfter(this.sequence);
      if (this.noteCompaction(compactedUntil)) continue;
      if (events.length === 0) return;
      this.apply(events);
    }
  }

  apply(events: readonly CatalogueEvent[]): void {
    new CatalogueWriter(this.#database).apply(events);
  }

  /**
   * Returns true if the compaction is a new one. A catalogue that had not reached its end is emptied, because it may hold a
   * copy whose removal the ledger no longer has.
   */
  noteCompaction(compactedUntil: number): boolean {
    const database = this.#database;
    if (compactedUntil <= (database.prepare<[], number>('select sequence from compaction').pluck().get() ?? 0))
      return false;
    database.transaction(() => {
      if (this.sequence < compactedUntil) for (const table of BUILT_TABLES) database.exec(`delete from ${table}`);
      database.prepare('update compaction set sequence = ?').run(compactedUntil);
    })();
    return true;
  }

  /** Deletes the records that say nothing, which each short-lived file would otherwise leave. Only `follow` pays for the index. */
  forgetVanishedBefore(runId: number): void {
    const saysNothing = `state = 'none' and signature = '${IN_DOUBT}' and copy_size is null`;
    this.#database.exec(`create index if not exists empty_entries on entries (run) where ${saysNothing}`);
    this.#database.prepare(`delete from entries where ${saysNothing} and run < ?`).run(runId);
  }

  /** Makes `recordsWithFileId` fast. Only a job that follows renames pays for this index. */
  indexFileIds(): void {
    this.#database.exec('create index if not exists entries_by_file_id on entries (file_id) where file_id is not null');
  }

  /** Returns the `FirstNames` of a pass, which all threads of its scan share, also after a crash. */
  firstNamesOf(passKey: string): FirstNames {
    const database = this.#database;
    const claim = database
      .prepare<[string, string, string], RelativePath>(
        'insert into first_names values (?, ?, ?) on conflict do update set path = path returning path',
      )
      .pluck();
    const claimAll = database.transaction<FirstNames>((claims) =>
      claims.map(({ key, path }) => claim.get(passKey, key, path) as RelativePath),
    );
    return claimAll.immediate;
  }

  forgetFirstNamesExcept(passKey: string): void {
    this.#database.prepare('delete from first_names where pass != ?').run(passKey);
  }

  manifestRowsOf(scope: string): ManifestRows {
    return new ManifestRows(this.#database, scope);
  }

  packRowsOf(scope: string): PackRows {
    return new PackRows(this.#database, scope);
  }

  /** The indices of the destination folders that have taken a copy since they were last found empty. */
  destinationsIn(scope: string): number[] {
    return this.#database.prepare<[string], number>('select place from places where scope = ?').pluck().all(scope);
  }

  hasEntries(scope: string): boolean {
    return this.#database.prepare(`select 1 from entries where ${IN_SCOPE} limit 1`).get({ scope }) !== undefined;
  }

  /**
   * Returns each entry's record, in their order. It makes a single query for each directory, since a query for each
   * entry would take longer than the scan.
   */
  recordsOf(scope: string, entries: readonly PathAndKind[]): (CatalogueRecord | undefined)[] {
    const records = Array.from<CatalogueRecord | undefined>({ length: entries.length });
    for (const [directory, indices] of groupByDirectory(entries)) {
      const id = this.#findDirectory.get(scope + directory);
      if (id === undefined) continue;
      const names = indices.map((index) => storedNameOf(entries[index] as PathAndKind));
      for (const row of this.#records.all(JSON.stringify(names), id))
        records[indices[row[0]] as number] = toRecord(row);
    }
    return records;
  }

  /**
   * Returns the entries that no run before `runId` has recorded just as they are now. In a catch-up run those are few, and
   * this is much quicker than reading all records.
   */
  unsettledAmong(
    scope: string,
    variant: string,
    runId: number,
    required: RequiredColumns,
    entries: readonly Entry[],
  ): Entry[] {
    return [...groupByDirectory(entries)].flatMap(([directory, indices]) => {
      const group = indices.map((index) => entries[index] as Entry);
      const id = this.#findDirectory.get(scope + directory);
      if (id === undefined) return group;
      const pairs = group.map((entry) => `${JSON.stringify(storedNameOf(entry))}:"${signatureOf(entry, variant)}"`);
      const names = new Set(
        this.#differing.all(
          `{${pairs.join()}}`,
          id,
          runId,
          Number(required.copyMetadata),
          Number(required.description),
        ),
      );
      return names.size === 0 ? [] : group.filter((entry) => names.has(storedNameOf(entry)));
    });
  }

  /** Yields the `pathKeyOf` each entry in a directory of which the job has a copy. */
  *copiesIn(scope: string, directory: RelativePath): Generator<string> {
    const id = this.#findDirectory.get(scope + directory);
    let names = id === undefined ? [] : this.#copiedNames.all(id, '');
    while (names.length > 0) {
      for (const name of names) yield childOf(directory, name as RelativePath);
      names = names.length < NAMES_PER_FETCH ? [] : this.#copiedNames.all(id as number, names.at(-1) as string);
    }
  }

  /** The records of the files whose source had this id. */
  recordsWithFileId(scope: string, fileId: string): RenameCandidate[] {
    this.#byFileId ??= this.#database
      .prepare<[{ scope: string; fileId: string }], FileIdRow>(
        `select entries.name, ${RECORD_COLUMNS}, checksum, substr(directories.name, length(@scope) + 1)
         from entries cross join directories on directories.id = directory ${WITH_LINK_TARGET}
         where file_id = @fileId and substr(directories.name, 1, length(@scope)) = @scope
         limit ${MAX_RECORDS_PER_FILE_ID}`,
      )
      .raw();
    return this.#byFileId.all({ scope, fileId }).map((row) => ({
      path: childOf(row[22] as RelativePath, row[0] as RelativePath),
      checksum: row[21] ?? '',
      record: toRecord(row),
    }));
  }

  /** The destination folder that holds a file of this directory, if any does. */
  folderOfFilesIn(scope: string, directory: RelativePath): number | undefined {
    return this.#database
      .prepare<[number], number>(
        'select place from entries where directory = ? and place is not null order by run desc limit 1',
      )
      .pluck()
      .get(this.#findDirectory.get(scope + directory) ?? 0);
  }

  /**
   * Counts the copies of files that the job had before a run. If it had none, it counts those that the run has made. It
   * stops counting at `limit`.
   */
  countCopiesBefore(scope: string, runId: number, limit: number): number {
    const count = this.#database
      .prepare<[{ scope: string; runId: number; limit: number }], number>(
        `select count(*) from (select 1 from entries
         where ${IN_SCOPE} and copy_size is not null and not ${IS_DIRECTORY} and added_run is not @runId limit @limit)`,
      )
      .pluck();
    return count.get({ scope, runId, limit }) || (count.get({ scope, runId: -1, limit }) ?? 0);
  }

  /** Counts the files that runs have dealt with at the paths of these changes, of which none may lie below another. */
  countFilesAt(scope: string, changes: readonly Change[]): number {
    const countBelow = this.#database
      .prepare<[{ directory: string }], number>(
        `select count(*) from entries where not ${IS_DIRECTORY} and substr(signature, 1, 1) != '${EXCLUDED}' and directory in
         (select id from directories where name = @directory or (name >= @directory || '/' and name < @directory || '0'))`,
      )
      .pluck();
    const records = this.recordsOf(
      scope,
      changes.map(({ path }) => ({ path, kind: 'file' })),
    );
    return changes.reduce(
      (sum, { path, coversSubtree }) => sum + (coversSubtree ? (countBelow.get({ directory: scope + path }) ?? 0) : 0),
      records.filter((record) => record !== undefined && !record.signature.startsWith(EXCLUDED)).length,
    );
  }

  /** The checksum that was recorded with a file's copy. */
  checksumOf(scope: string, entry: PathAndKind): string | undefined {
    this.#checksum ??= this.#database
      .prepare<[number, string], string | null>('select checksum from entries where directory = ? and name = ?')
      .pluck();
    return (
      this.#checksum.get(this.#findDirectory.get(scope + parentOf(entry.path)) ?? 0, storedNameOf(entry)) ?? undefined
    );
  }

  close(): void {
    this.#database.close();
  }
}

function openDatabase(path: string): Sqlite.Database {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(path, '', { flag: 'a', mode: 0o600 });
  const database = new Sqlite(path);
  database.exec('pragma journal_mode = wal; pragma synchronous = normal; pragma cache_size = -8192');
  migrateCatalogue(database);
  return database;
}

function toRecord(row: readonly [...RecordRow<unknown>, ...unknown[]]): CatalogueRecord {
  const sizeBytes = row[7];
  const isLinkTarget = row[17] !== null && row[17] === row[9];
  // Each name that the job links to a copy changes the change time of all.
  const committedMs = isLinkTarget && row[10] !== null ? Math.max(row[10], row[18] ?? 0) : (row[10] ?? undefined);
  return {
    signature: row[1],
    state: row[2] ?? 'none',
    runId: row[3] ?? 0,
    outcome: [row[4], row[5]],
    destinationIndex: row[6] ?? 0,
    copy:
      sizeBytes === null
        ? undefined
        : {
            sizeBytes,
            mtimeUs: row[8],
            id: row[9] ?? undefined,
            committedMs,
            isOnlyCopy: row[19] ? true : undefined,
            member: row[20] === null ? undefined : parseMember(row[20]),
          },
    fileId: row[11] ?? undefined,
    sourceMetadata: row[12] ?? undefined,
    copyMetadata: row[13] ?? undefined,
    isDescribed: row[14] === 1,
    linkKey: row[15] ?? undefined,
    isApartFromOtherNames: row[15] !== null && row[16] === null && !isLinkTarget,
  };
}

/** Returns the indices of the entries, by the directory that holds them. */
function groupByDirectory(entries: readonly PathAndKind[]): Map<RelativePath, number[]> {
  const groups = new Map<RelativePath, number[]>();
  for (const [index, { path }] of entries.entries()) {
    const directory = parentOf(path);
    const group = groups.get(directory);
    if (group === undefined) groups.set(directory, [index]);
    else group.push(index);
  }
  return groups;
}
