// The catalogue as the writer of a job's manifest sees it.

import type Sqlite from 'better-sqlite3';
import { fromPathKey } from '../model/entry.ts';
import { formatDescription, formatLine, formatRemoval } from '../model/manifest.ts';
import { childOf, type RelativePath } from '../model/relative-path.ts';

/**
 * A directory has no `place`, and is listed in every folder's manifest. A file that was copied before the job had a manifest
 * has no `sequence` and no `description`. Until a run describes it, its line has what the catalogue knows of its content.
 */
const LISTED = `from directories cross join entries on directory = id
  where directories.name >= @scope and directories.name < @scope || char(0x100)
  and coalesce(directories.sequence, 1) > @after and coalesce(entries.sequence, 1) > @after
  and (description is not null or checksum != '') and copy_size is not null and coalesce(place, @place) = @place`;
const BARE_FILE = formatDescription({ type: 'file', lacks: [] });

/** The fields of a line that follow its path. SQLite formats them much faster than JavaScript. */
const FIELDS = `'"size":' || copy_size || ',"mtimeUs":' || coalesce(mtime, copy_mtime)
  || iif(mtime != copy_mtime, ',"copyMtimeUs":' || copy_mtime, '') || iif(checksum != '', ',"checksum":"' || checksum || '"', '')
  || coalesce(',"pack":' || member, '') || ',' || coalesce(description, '${BARE_FILE}') || ',"recordedMs":' || coalesce(recorded, copy_committed, 0)`;
const PATH_KEY = `iif(directories.name = @scope, '', substr(directories.name, length(@scope) + 1) || '/') || entries.name`;

type RemovalRow = [directory: string, name: RelativePath, recordedMs: number];
type Selection = { scope: string; place: number; after: number };

/** `place` is a destination index, and `after` the sequence number of an event. */
export class ManifestRows {
  readonly #database: Sqlite.Database;
  readonly #scope: string;

  constructor(database: Sqlite.Database, scope: string) {
    this.#database = database;
    this.#scope = scope;
  }

  /** The catalogue can be used for nothing else until the iteration has ended. */
  *lines(place: number, after: number): Generator<string> {
    // A row of one column is a third quicker to fetch than a row of two. The fields are JSON, and hold no line break.
    const rows = this.#database
      .prepare<[Selection], string>(`select ${FIELDS} || char(10) || ${PATH_KEY} ${LISTED}`)
      .pluck();
    for (const row of rows.iterate({ scope: this.#scope, place, after })) {
      const end = row.indexOf('\n');
      yield formatLine(fromPathKey(row.slice(end + 1)).path, row.slice(0, end));
    }
  }

  /** These go before the `lines` of the same events, since a path may have been removed and copied again. */
  *removalLines(place: number, after: number): Generator<string> {
    const rows = this.#database
      .prepare<[Selection], RemovalRow>(
        `select substr(directory, length(@scope) + 1), name, recorded from removals
         where substr(directory, 1, length(@scope)) = @scope and sequence > @after and coalesce(place, @place) = @place order by rowid`,
      )
      .raw();
    for (const [directory, name, recordedMs] of rows.iterate({ scope: this.#scope, place, after })) {
      const { path, kind } = fromPathKey(childOf(directory as RelativePath, name));
      yield formatRemoval({ path, removed: kind === 'directory' ? kind : 'file', recordedMs });
    }
  }

  /** How many lines a manifest would have that is written afresh. */
  countLines(place: number): number {
    return (
      this.#database
        .prepare<[Selection], number>(`select count(*) + (select count(*) from removals) ${LISTED}`)
        .pluck()
        .get({ scope: this.#scope, place, after: 0 }) ?? 0
    );
  }

  forgetRemovalsUpTo(sequence: number): void {
    this.#database
      .prepare('delete from removals where substr(directory, 1, length(@scope)) = @scope and sequence <= @sequence')
      .run({ scope: this.#scope, sequence });
  }

  /** What the writer has saved for each destination folder, by its index. */
  states(): Map<number, string> {
    return new Map(
      this.#database
        .prepare<[string], [number, string]>('select place, state from manifests where scope = ?')
        .raw()
        .all(this.#scope),
    );
  }

  saveState(place: number, state: string): void {
    this.#database.prepare('insert or replace into manifests values (?, ?, ?)').run(this.#scope, place, state);
  }
}
