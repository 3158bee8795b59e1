// What the catalogue knows about a job's packs and their members.

import type Sqlite from 'better-sqlite3';
import { parseMember } from '../model/pack.ts';
import type { PackMember } from '../model/recorded-copy.ts';
import { childOf, ROOT, type RelativePath } from '../model/relative-path.ts';

const MEMBERS_PER_FETCH = 2000;
const BELOW = `(directories.name = @top or (directories.name >= @top || '/' and directories.name < @top || '0'))`;

export interface MemberRow {
  readonly path: RelativePath;
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  readonly pack: RelativePath;
}

export interface LiveMember {
  readonly path: RelativePath;
  readonly member: PackMember;
  /** It is empty if none was recorded. */
  readonly checksum: string;
}

/** The states of a known pack, by the column `has_dead_members`. */
const STATES = ['current', 'has-dead-members', 'has-forgotten-members'] as const;

/**
 * A pack is `unknown` if a crash has kept its outcomes from being recorded. A forgotten member is a dead one that was neither
 * replaced nor moved to the trash, as when its pack was out of sight under a lost mount.
 */
export type PackState = (typeof STATES)[number] | 'unknown';

export class PackRows {
  readonly #database: Sqlite.Database;
  readonly #scope: string;
  readonly #members: Sqlite.Statement<[string, string], [RelativePath, number, number, RelativePath]>;
  readonly #nextDirectory: Sqlite.Statement<[string, string], string>;
  readonly #anyBelow: Sqlite.Statement<[{ top: string }]>;
  readonly #hasDeadMembers: Sqlite.Statement<[string], number>;

  constructor(database: Sqlite.Database, scope: string) {
    this.#database = database;
    this.#scope = scope;
    this.#members = database
      .prepare<[string, string], [RelativePath, number, number, RelativePath]>(
        `select entries.name, copy_size, copy_mtime, member ->> 0 from directories cross join entries on directory = id
         where directories.name = ? and entries.name > ? and member is not null order by entries.name limit ${MEMBERS_PER_FETCH}`,
      )
      .raw();
    this.#nextDirectory = database
      .prepare<[string, string], string>(
        'select name from directories where name >= ? and name < ? order by name limit 1',
      )
      .pluck();
    this.#anyBelow = database.prepare(
      `select 1 from directories cross join entries on directory = id where ${BELOW} and member is not null limit 1`,
    );
    this.#hasDeadMembers = database
      .prepare<[string], number>('select has_dead_members from packs where path = ?')
      .pluck();
  }

  *membersIn(directory: RelativePath): Generator<MemberRow> {
    let rows = this.#members.all(this.#scope + directory, '');
    while (rows.length > 0) {
      for (const [name, sizeBytes, mtimeUs, pack] of rows)
        yield { path: childOf(directory, name), sizeBytes, mtimeUs, pack };
      rows =
        rows.length < MEMBERS_PER_FETCH ? [] : this.#members.all(this.#scope + directory, rows.at(-1)?.[0] as string);
    }
  }

  /** Yields each subdirectory in or below which the catalogue has entries. It may yield one twice. */
  *subdirectoriesOf(directory: RelativePath): Generator<RelativePath> {
    const prefix = this.#scope + (directory === ROOT ? '' : `${directory}/`);
    const end = `${prefix}\u0100`;
    let name = this.#nextDirectory.get(`${prefix}\u0001`, end);
    while (name !== undefined) {
      const slash = name.indexOf('/', prefix.length + 1);
      const child = slash < 0 ? name : name.slice(0, slash);
      yield child.slice(this.#scope.length) as RelativePath;
      // `0` is the character after `/`, so the next query leaves out the rest of the child's subtree.
      name = this.#nextDirectory.get(slash < 0 ? `${child}\u0001` : `${child}0`, end);
    }
  }

  hasMembersBelow(directory: RelativePath): boolean {
    return this.#anyBelow.get({ top: this.#scope + directory }) !== undefined;
  }

  hasForgottenMembers(): boolean {
    const level = STATES.indexOf('has-forgotten-members');
    return this.#database.prepare('select 1 from packs where has_dead_members = ?').get(level) !== undefined;
  }

  stateOf(pack: RelativePath): PackState {
    return STATES[this.#hasDeadMembers.get(pack) ?? -1] ?? 'unknown';
  }

  /** Reads the whole catalogue once. Returns a function that says whether a member of a pack was recorded with another id. */
  collectPackIds(): (pack: RelativePath, id: string) => boolean {
    const database = this.#database;
    database.exec(`drop table if exists temp.pack_ids;
      create temp table pack_ids (pack text, id text, primary key (pack, id)) without rowid;
      insert or ignore into pack_ids select member ->> 0, copy_id from entries where member is not null and copy_id is not null`);
    const select = database.prepare<[string, string]>('select 1 from pack_ids where pack = ? and id != ?');
    return (pack, id) => select.get(pack, id) !== undefined;
  }

  /** Finds the live members of these packs in one pass over the catalogue. Returns a function that gives those of one pack. */
  collectLiveMembers(packs: readonly RelativePath[]): (pack: RelativePath) => LiveMember[] {
    const database = this.#database;
    database.exec('drop table if exists temp.live_members');
    database
      .prepare(
        `create temp table live_members as
         select member ->> 0 as pack, substr(directories.name, length(@scope) + 1) as directory, entries.name, member, checksum
         from directories cross join entries on directory = id
         where member ->> 0 in (select value from json_each(@packs))`,
      )
      .run({ scope: this.#scope, packs: JSON.stringify(packs) });
    database.exec('create index temp.live_members_by_pack on live_members (pack)');
    const select = database
      .prepare<[string], [RelativePath, RelativePath, string, string | null]>(
        'select directory, name, member, checksum from live_members where pack = ?',
      )
      .raw();
    return (pack) =>
      select.all(pack).map(([directory, name, member, checksum]) => ({
        path: childOf(directory, name),
        member: parseMember(member),
        checksum: checksum ?? '',
      }));
  }
}
