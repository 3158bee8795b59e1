import Sqlite from 'better-sqlite3';
import { bytesOf, type RelativePath } from '../model/relative-path.ts';

/** A set of names that may be too large for memory. It lives in a nameless file, which no crash can leave behind. */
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

  /** False if it was there already. */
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
