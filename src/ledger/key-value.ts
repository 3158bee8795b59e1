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

  /** Returns the stored value. If there is none, the first process that asks creates it. */
  async getOrCreate<Name extends keyof KeyValues>(name: Name, create: () => KeyValues[Name]): Promise<KeyValues[Name]> {
    const stored = await this.get(name);
    if (stored !== undefined) return stored;
    await this.#database
      .insertInto('notes')
      .values({ name, value: toJson(codecOfKey(name), create()) })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return this.getOrCreate(name, create);
  }

  async set<Name extends keyof KeyValues>(name: Name, newValue: KeyValues[Name]): Promise<void> {
    const value = toJson(codecOfKey(name), newValue);
    await this.#database
      .insertInto('notes')
      .values({ name, value })
      .onConflict((conflict) => conflict.column('name').doUpdateSet({ value }))
      .execute();
  }
}
