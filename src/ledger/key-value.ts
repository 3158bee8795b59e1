import { fromJson, toJson } from './codecs/codec.ts';
import { codecOfKey, type NoteValues } from './codecs/key-values.ts';
import type { Database } from './schema.ts';

/** Single values that a daemon keeps across restarts, or shows to the console. */
export class Notes {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async get<Name extends keyof NoteValues>(name: Name): Promise<NoteValues[Name] | undefined> {
    const row = await this.#database.selectFrom('notes').select('value').where('name', '=', name).executeTakeFirst();
    return row && fromJson(codecOfKey(name), row.value);
  }

  /** Its value, which the first process to ask makes. */
  async settle<Name extends keyof NoteValues>(name: Name, make: () => NoteValues[Name]): Promise<NoteValues[Name]> {
    const note = await this.get(name);
    if (note !== undefined) return note;
    await this.#database
      .insertInto('notes')
      .values({ name, value: toJson(codecOfKey(name), make()) })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return this.settle(name, make);
  }

  async set<Name extends keyof NoteValues>(name: Name, note: NoteValues[Name]): Promise<void> {
    const value = toJson(codecOfKey(name), note);
    await this.#database
      .insertInto('notes')
      .values({ name, value })
      .onConflict((conflict) => conflict.column('name').doUpdateSet({ value }))
      .execute();
  }
}
