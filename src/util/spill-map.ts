import Sqlite from 'better-sqlite3';

/** All maps of one thread together keep this many values in memory. Any further ones go to a file. */
const MAX_VALUES_IN_MEMORY = 100_000;
const ROWS_PER_FETCH = 1000;

let valuesInMemory = 0;

/** A map that may be too large for memory. Its values must survive JSON. The file is unlinked, so a crash leaves nothing. */
export class SpillMap<Value> {
  readonly #memory = new Map<string, Value>();
  #file: SpillFile<Value> | undefined;

  get(key: string): Value | undefined {
    const value = this.#memory.get(key);
    return value === undefined ? this.#file?.get(key) : value;
  }

  has(key: string): boolean {
    return this.#memory.has(key) || this.#file?.has(key) === true;
  }

  set(key: string, value: Value): void {
    if (this.#memory.has(key)) {
      this.#memory.set(key, value);
    } else if (this.#file === undefined && valuesInMemory < MAX_VALUES_IN_MEMORY) {
      this.#memory.set(key, value);
      valuesInMemory += 1;
    } else {
      this.#file ??= new SpillFile();
      this.#file.set(key, value);
    }
  }

  *keys(): Generator<string> {
    yield* this.#memory.keys();
    if (this.#file !== undefined) yield* this.#file.keys();
  }

  close(): void {
    valuesInMemory -= this.#memory.size;
    this.#memory.clear();
    this.#file?.close();
  }
}

class SpillFile<Value> {
  readonly #database = new Sqlite('');
  readonly #put: Sqlite.Statement<[string, string]>;
  readonly #get: Sqlite.Statement<[string], string>;
  readonly #has: Sqlite.Statement<[string]>;
  readonly #keysAfter: Sqlite.Statement<[number], [rowId: number, key: string]>;

  constructor() {
    const database = this.#database;
    database.exec(`pragma journal_mode = off; pragma cache_size = -2048;
      create table items (key text primary key, json text); begin`);
    this.#put = database.prepare('insert or replace into items values (?, ?)');
    this.#get = database.prepare<[string], string>('select json from items where key = ?').pluck();
    this.#has = database.prepare('select 1 from items where key = ?').pluck();
    this.#keysAfter = database
      .prepare<[number], [number, string]>(
        `select rowid, key from items where rowid > ? order by rowid limit ${ROWS_PER_FETCH}`,
      )
      .raw();
  }

  get(key: string): Value | undefined {
    const json = this.#get.get(key);
    return json === undefined ? undefined : (JSON.parse(json) as Value);
  }

  has(key: string): boolean {
    return this.#has.get(key) !== undefined;
  }

  set(key: string, value: Value): void {
    this.#put.run(key, JSON.stringify(value));
  }

  *keys(): Generator<string> {
    let rows = this.#keysAfter.all(0);
    while (rows.length > 0) {
      for (const [, key] of rows) yield key;
      rows = this.#keysAfter.all(rows.at(-1)?.[0] ?? 0);
    }
  }

  close(): void {
    this.#database.close();
  }
}
