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
    return this.#memory.get(key) ?? this.#file?.get(key);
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

  *entries(): Generator<[key: string, value: Value]> {
    yield* this.#memory;
    if (this.#file !== undefined) yield* this.#file.entries();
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
  readonly #after: Sqlite.Statement<[number], [rowId: number, key: string, json: string]>;

  constructor() {
    const database = this.#database;
    database.exec(`pragma journal_mode = off; pragma cache_size = -2048;
      create table items (key text primary key, json text); begin`);
    this.#put = database.prepare('insert or replace into items values (?, ?)');
    this.#get = database.prepare<[string], string>('select json from items where key = ?').pluck();
    this.#after = database
      .prepare<[number], [number, string, string]>(
        `select rowid, key, json from items where rowid > ? order by rowid limit ${ROWS_PER_FETCH}`,
      )
      .raw();
  }

  get(key: string): Value | undefined {
    const json = this.#get.get(key);
    return json === undefined ? undefined : (JSON.parse(json) as Value);
  }

  set(key: string, value: Value): void {
    this.#put.run(key, JSON.stringify(value));
  }

  *entries(): Generator<[string, Value]> {
    let rows = this.#after.all(0);
    while (rows.length > 0) {
      for (const [, key, json] of rows) yield [key, JSON.parse(json) as Value];
      rows = this.#after.all(rows.at(-1)?.[0] ?? 0);
    }
  }

  close(): void {
    this.#database.close();
  }
}
