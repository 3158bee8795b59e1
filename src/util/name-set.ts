import Sqlite from 'better-sqlite3';
import { bytesOf, type RelativePath } from '../model/relative-path.ts';

/** A set of names that may be too large for memory. It is in an unlinked temporary file, so a crash leaves nothing. */
export class NameSet {
  readonly #database = new Sqlite('');
  readonly #insert: Sqlite.Statement<[Buffer]>;
  readonly #select: Sqlite.Statement<[Buffer]>;

  constructor() {
    this.#database.pragma('journal_mode = OFF');
    this.#database.pragma('cache_size = -4096');
    this.#database.exec('create table names (name blob primary key) without rowid; begin');
    this.#insert = this.#database.prepare('insert or ignore into names values (?)');
    this.#select = this.#database.prepare('select 1 from names where name = ?').pluck();
  }

  /** Returns false if the set already has the name. */
  add(name: RelativePath): boolean {
    return this.#insert.run(bytesOf(name)).changes > 0;
  }

  has(name: RelativePath): boolean {
    return this.#select.get(bytesOf(name)) !== undefined;
  }

  close(): void {
    this.#database.close();
  }
}
