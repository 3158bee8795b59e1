import type { FleetPart } from '../config/system-file.ts';
import type { Pools } from '../model/pools.ts';
import type { Limits } from '../throttle/windows.ts';
import type { Database } from './schema.ts';

/** The file log holds every batch up to `sequence` in its first `offsetBytes`, synced. */
export interface LogCursor {
  readonly sequence: number;
  readonly offsetBytes: number;
  /** With the host, since a tracker elsewhere may have a file of the same number. */
  readonly inode: string;
}

interface NoteValues {
  'file-log': LogCursor;
  'success-log': LogCursor;
  'fail-log': LogCursor;
  /** The last batch that the Simple Log Service has taken. */
  'sls-sequence': number;
  /** What the worker obeys, which after a bad edit is not what the file says. */
  limits: Limits;
  /** What holds on every machine. */
  fleet: { settings: FleetPart; timeZone: string };
  /** Goes into the key with `ledgerSecret`. */
  salt: string;
  /** For one host: the volume that each of its pools was last found on. */
  [name: `pools of ${string}`]: Pools['volumes'];
}

/** Single values that a daemon keeps across restarts, or shows to the console. */
export class Notes {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async get<Name extends keyof NoteValues>(name: Name): Promise<NoteValues[Name] | undefined> {
    const row = await this.#database.selectFrom('notes').select('value').where('name', '=', name).executeTakeFirst();
    return row && (JSON.parse(row.value) as NoteValues[Name]);
  }

  /** Its value, which the first process to ask makes. */
  async settle<Name extends keyof NoteValues>(name: Name, make: () => NoteValues[Name]): Promise<NoteValues[Name]> {
    const note = await this.get(name);
    if (note !== undefined) return note;
    await this.#database
      .insertInto('notes')
      .values({ name, value: JSON.stringify(make()) })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return this.settle(name, make);
  }

  async set<Name extends keyof NoteValues>(name: Name, note: NoteValues[Name]): Promise<void> {
    const value = JSON.stringify(note);
    await this.#database
      .insertInto('notes')
      .values({ name, value })
      .onConflict((conflict) => conflict.column('name').doUpdateSet({ value }))
      .execute();
  }
}
