// The tables of a catalogue, and their migrations.

import type Sqlite from 'better-sqlite3';
import { DIRECTORY_SUFFIX, type PathAndKind } from '../model/entry.ts';
import { nameOf } from '../model/relative-path.ts';

/** What the latest outcome for a path has left at the destination. The catalogue stores these spellings. */
export type RecordState =
  /** A copy that the job has made, or has found equal. */
  | 'copied'
  /** A file of the same size, which the overwrite policy has kept without comparing it. */
  | 'kept'
  /** A file that differs, and that the overwrite policy has kept. */
  | 'different'
  | 'failed'
  /** The outcome has left nothing, such as for a file that vanished. */
  | 'none';

/** A catalogue's `user_version` is the number of these migrations that have been applied to it. */
const MIGRATIONS: readonly ((database: Sqlite.Database) => void)[] = [
  (database) =>
    database.exec(`create table if not exists directories (id integer primary key, name text not null unique);
      create table if not exists entries (directory integer, name text, signature text, primary key (directory, name)) without rowid;
      create table if not exists cursor (id integer primary key, sequence integer not null)`),
  (database) => {
    // `place` is the destination index. `run`, `task` and `entry` name the latest outcome, and `added_run` the first.
    // The `copy_` columns describe the job's copy, and are null if it has none.
    const integers = 'place run task entry added_run copy_size copy_mtime copy_committed copy_lacks_owner'.split(' ');
    for (const column of integers) database.exec(`alter table entries add column ${column} integer`);
    for (const column of ['state', 'file_id', 'checksum', 'copy_id'])
      database.exec(`alter table entries add column ${column} text`);
    // To fill the new columns, the events up to `replay_until` are applied again.
    database.exec(`create table places (scope text, place integer, primary key (scope, place)) without rowid;
      alter table cursor add column replay_until integer not null default 0;
      update cursor set replay_until = sequence, sequence = 0`);
    // A scope used to end with the values of `symlinks` and `preserve`, which are now part of each signature.
    database.function('without_variant', (name) =>
      String(name).replace(/\},"(skip|follow|preserve)",\[[^\]]*\]\]/, '}]'),
    );
    database.exec('update or replace directories set name = without_variant(name)');
  },
  // The latest compaction of the ledger that the catalogue knows of.
  (database) => database.exec('create table compaction (sequence integer not null); insert into compaction values (0)'),
  (database) => {
    // `is_unlinked` says that the copy is known not to be a hard link. The columns from `description` on are for the
    // manifest, and `sequence` is that of the event which last changed the entry, or any entry of the directory.
    for (const column of ['source_metadata', 'copy_metadata', 'link_key', 'description'])
      database.exec(`alter table entries add column ${column} text`);
    for (const column of ['is_unlinked', 'mtime', 'recorded', 'sequence'])
      database.exec(`alter table entries add column ${column} integer`);
    database.exec(`alter table directories add column sequence integer;
      create table link_targets (key text primary key, target_id text, target_committed integer) without rowid;
      create table first_names (pass text, key text, path text, primary key (pass, key)) without rowid;
      create table manifests (scope text, place integer, state text, primary key (scope, place)) without rowid;
      create table removals (directory text, name text, place integer, recorded integer, sequence integer);
      create trigger copy_moves_to_another_folder after update of place on entries
        when old.place != new.place and new.sequence is not null
        begin insert into removals select name, old.name, old.place, new.recorded, new.sequence from directories where id = old.directory; end`);
  },
  (database) => database.exec('alter table entries add column is_only_copy integer'),
  // `member` is the JSON of a `PackMember`. `packs` has each pack that an outcome or an update has ever named. Its
  // `has_dead_members` is 2 if the job has forgotten a member without moving it to the trash. A pack whose id has
  // changed is marked too, since it may be damaged outside its members.
  (database) => {
    const markPack = (level: number): string =>
      `update packs set has_dead_members = max(has_dead_members, ${level}) where path = old.member ->> 0`;
    database.exec(`alter table entries add column member text;
      create table packs (path text primary key, has_dead_members integer) without rowid;
      create trigger member_is_replaced after update of member on entries
        when old.member is not null and (old.member is not new.member or old.copy_id != new.copy_id)
        begin ${markPack(1)}; end;
      create trigger member_is_removed after delete on entries when old.member is not null begin ${markPack(2)}; end`);
  },
  // When the copy was made or first found equal, in which run, and how it was verified.
  (database) => {
    for (const column of ['copied_ms integer', 'copied_run integer', 'verification text'])
      database.exec(`alter table entries add column ${column}`);
  },
];

export const CATALOGUE_VERSION = MIGRATIONS.length;

/** The tables that are built from the ledger's events. */
export const BUILT_TABLES = [
  'entries',
  'directories',
  'places',
  'cursor',
  'link_targets',
  'manifests',
  'removals',
  'packs',
];

export function migrateCatalogue(database: Sqlite.Database): void {
  const appliedCount = (): number => database.pragma('user_version', { simple: true }) as number;
  if (appliedCount() >= MIGRATIONS.length) return;
  const migrateAll = database.transaction(() => {
    for (const migration of MIGRATIONS.slice(appliedCount())) migration(database);
    database.pragma(`user_version = ${MIGRATIONS.length}`);
  });
  migrateAll.immediate();
}

/** An SQL condition for the entries of `@scope`. The name of a directory starts with its scope. */
export const IN_SCOPE =
  'directory in (select id from directories where name >= @scope and name < @scope || char(0x100))';
export const IS_DIRECTORY = `entries.name like '%${DIRECTORY_SUFFIX}'`;

/** The entry's value in the column `name`. */
export function storedNameOf({ path, kind }: PathAndKind): string {
  return kind === 'directory' ? nameOf(path) + DIRECTORY_SUFFIX : nameOf(path);
}
