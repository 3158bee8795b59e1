import { fromJson, toJson } from './codecs/codec.ts';
import { codecOfKey, type KeyValues } from './codecs/key-values.ts';
import type { Database } from './schema.ts';

/** Single values that a daemon keeps across restarts, or shows to the console. */
export class KeyValueStore {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async get<Name extends keyof KeyValues>(name: Name): Promise<KeyValues[Name] | undefined> {
    const row = await this.#database.selectFrom('notes').select('value').where('name', '=', name).executeTakeFirst();
    return row && fromJson(codecOfKey(name), row.value);
  }

  /** Its value, which the first process to ask makes. */
  async getOrCreate<Name extends keyof KeyValues>(name: Name, make: () => KeyValues[Name]): Promise<KeyValues[Name]> {
    const note = await this.get(name);
    if (note !== undefined) return note;
    await this.#database
      .insertInto('notes')
      .values({ name, value: toJson(codecOfKey(name), make()) })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return this.getOrCreate(name, make);
  }

  async set<Name extends keyof KeyValues>(name: Name, note: KeyValues[Name]): Promise<void> {
    const value = toJson(codecOfKey(name), note);
    await this.#database
      .insertInto('notes')
      .values({ name, value })
      .onConflict((conflict) => conflict.column('name').doUpdateSet({ value }))
      .execute();
  }
}
