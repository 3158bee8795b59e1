// Applies the events of a job's history to its catalogue.

import type Sqlite from 'better-sqlite3';
import { decodeEntries, decodeOutcomes } from '../ledger/codecs/batches.ts';
import type { CatalogueEvent, CatalogueUpdate, RecordedOutcomes } from '../model/catalogue-update.ts';
import type { Entry } from '../model/entry.ts';
import { linkTargetOf } from '../model/hard-links.ts';
import { entryAsRead, entryAt, SILENT_SKIPS, type Outcome } from '../model/outcome.ts';
import { memberInIdentity, parseMember } from '../model/pack.ts';
import { idInIdentity } from '../model/recorded-copy.ts';
import { nameOf, parentOf, ROOT, type RelativePath } from '../model/relative-path.ts';
import { compareTimes, precisionShownBy } from '../model/time.ts';
import { IN_SCOPE, IS_DIRECTORY, storedNameOf, type RecordState } from './catalogue-schema.ts';
import { BAD_COPY, EXCLUDED, IN_DOUBT, signatureAfter, signatureOf, UNVERIFIED } from './signatures.ts';

const OUTCOME_COLUMNS = ['signature', 'state', 'run', 'task', 'entry'];
const COPY_COLUMNS = [
  'place',
  'file_id',
  'checksum',
  'copy_size',
  'copy_mtime',
  'copy_id',
  'copy_committed',
  'mtime',
  'is_only_copy',
  'member',
  'copied_ms',
  'copied_run',
  'verification',
];
const METADATA_COLUMNS = [
  'source_metadata',
  'copy_metadata',
  'link_key',
  'is_unlinked',
  'description',
  'recorded',
  'sequence',
];

type Value = string | number | null | undefined;
/** What a moved copy takes along to its new name. */
type Proof = [copiedMs: Value, copiedRun: Value, verification: Value];
type Put = Sqlite.Statement<Value[]>;
type OutcomeEvent = RecordedOutcomes & Pick<CatalogueEvent, 'scope' | 'sequence'>;

export class CatalogueWriter {
  readonly #database: Sqlite.Database;
  readonly #findDirectory: Sqlite.Statement<[string], number>;
  readonly #addDirectory: Sqlite.Statement<[string]>;
  readonly #putWithCopy: Put;
  /** It leaves the columns of an earlier copy as they are. That copy is still the job's. */
  readonly #putWithoutCopy: Put;
  readonly #putWithMetadataOnly: Put;
  readonly #putLinkTarget: Put;
  readonly #addRemoval: Sqlite.Statement<[Record<string, Value>]>;
  readonly #delete: Sqlite.Statement<[number, string]>;
  readonly #deleteWithoutCopy: Sqlite.Statement<[number, string]>;
  /** Notes that a member is in the trash, so that its pack need not go there. */
  readonly #releaseMember: Sqlite.Statement<[number, string]>;
  readonly #deleteEmptyDirectory: Sqlite.Statement<[string]>;
  readonly #findSignature: Sqlite.Statement<[number, string], string>;
  readonly #findProof: Sqlite.Statement<[number, string], Proof>;
  #lastPack = '';
  #lastDirectory: { name: string; id: number } | undefined;

  constructor(database: Sqlite.Database) {
    this.#database = database;
    this.#findDirectory = database.prepare<[string], number>('select id from directories where name = ?').pluck();
    this.#addDirectory = database.prepare('insert into directories (name) values (?)');
    this.#putWithCopy = prepareUpsert(database, [...OUTCOME_COLUMNS, ...METADATA_COLUMNS, ...COPY_COLUMNS]);
    this.#putWithMetadataOnly = prepareUpsert(database, [...OUTCOME_COLUMNS, ...METADATA_COLUMNS]);
    this.#putLinkTarget = database.prepare<Value[]>('insert or replace into link_targets values (?, ?, ?)');
    this.#addRemoval = database.prepare(
      `insert into removals select @directory, @name, null, @recordedMs, @sequence
       where not exists (select 1 from entries where directory = @id and name = @name and copy_size is not null)`,
    );
    this.#putWithoutCopy = prepareUpsert(database, OUTCOME_COLUMNS);
    this.#delete = database.prepare('delete from entries where directory = ? and name = ?');
    this.#deleteWithoutCopy = database.prepare(`${this.#delete.source} and copy_size is null`);
    this.#releaseMember = database.prepare('update entries set member = null where directory = ? and name = ?');
    this.#deleteEmptyDirectory = database.prepare(
      'delete from directories where name = ? and not exists (select 1 from entries where directory = id)',
    );
    this.#findSignature = database
      .prepare<[number, string], string>('select signature from entries where directory = ? and name = ?')
      .pluck();
    this.#findProof = database
      .prepare<[number, string], Proof>(
        'select copied_ms, copied_run, verification from entries where directory = ? and name = ?',
      )
      .raw();
  }

  apply(events: readonly CatalogueEvent[]): void {
    const database = this.#database;
    this.#lastDirectory = undefined;
    database.transaction(() => {
      const replayUntil = database.prepare<[], number>('select replay_until from cursor').pluck().get() ?? 0;
      for (const event of events) {
        if ('update' in event) this.#applyUpdate(event.scope, event.update, event.sequence);
        else this.#applyOutcomes(event, event.sequence <= replayUntil);
        database.prepare('insert or replace into cursor values (1, ?, ?)').run(event.sequence, replayUntil);
      }
    })();
  }

  /** With `isReplay`, only entries that the catalogue has are changed: it knows of removals that the ledger does not. */
  #applyOutcomes(event: OutcomeEvent, isReplay: boolean): void {
    const { scope, sequence, writesManifest } = event;
    const entries = decodeEntries(event.entries);
    const isLocalSource = scope !== '' && (JSON.parse(scope) as [unknown, { type: string }])[1].type === 'local';
    const destinations = new Set<number>();
    const directories = new Set<number>();
    for (const outcome of decodeOutcomes(event.outcomes)) {
      const entry = entryAt(entries, outcome.index);
      // No directory fails in the copy phase. Only its outcome in the last phase says whether it is there.
      if (entry.kind === 'directory' && (entry.path === ROOT || event.kind === 'copy')) continue;
      if (isReplay && !this.#isCatalogued(scope, entry)) continue;
      const removal = writesManifest ? { sequence, recordedMs: outcome.endMs } : undefined;
      if (entry.mark === 'trash' && outcome.status !== 'failed') {
        if (outcome.status === 'done' && entry.details?.recordedCopy?.member !== undefined)
          this.#releaseMember.run(this.#directoryId(scope, entry.path), storedNameOf(entry));
        if (outcome.reason !== SILENT_SKIPS.spared) this.#remove(scope, entry, removal);
        continue;
      }
      const origin = outcome.reason === 'moved' ? entry.details?.origin : undefined;
      const moved = origin && this.#findProof.get(this.#directoryId(scope, origin.path), nameOf(origin.path));
      if (origin !== undefined) this.#remove(scope, { ...entry, path: origin.path }, removal);
      const signature = signatureAfter(entry, outcome, event.variant, isLocalSource);
      this.#put(event, entry, outcome, signature, moved);
      if (writesManifest) directories.add(this.#directoryId(scope, entry.path));
      if (signature !== IN_DOUBT) destinations.add(outcome.details?.destinationIndex ?? 0);
    }
    const addDestination = this.#database.prepare('insert or ignore into places values (?, ?)');
    for (const destinationIndex of destinations) addDestination.run(scope, destinationIndex);
    const noteChange = this.#database.prepare('update directories set sequence = ? where id = ?');
    for (const id of directories) noteChange.run(sequence, id);
    // A manifest that has missed these outcomes must be written afresh.
    if (!writesManifest) this.#database.prepare('delete from manifests where scope = ?').run(scope);
  }

  /** With `removal`, the manifest is told. */
  #remove(scope: string, entry: Entry, removal: { sequence: number; recordedMs: number } | undefined): void {
    // The job may have a copy in one destination folder, and an extra file of the same name in another.
    const statement = entry.details?.finding === 'extra' ? this.#deleteWithoutCopy : this.#delete;
    const [id, name] = [this.#directoryId(scope, entry.path), storedNameOf(entry)];
    statement.run(id, name);
    if (removal !== undefined) this.#addRemoval.run({ ...removal, id, name, directory: scope + parentOf(entry.path) });
    if (entry.kind === 'directory') this.#deleteEmptyDirectory.run(scope + entry.path);
  }

  #put(event: OutcomeEvent, entry: Entry, outcome: Outcome, signature: string, moved: Proof | undefined): void {
    const { reason, details, metadata } = outcome;
    const state = stateAfter(outcome, signature);
    const directory = this.#directoryId(event.scope, entry.path);
    const name = storedNameOf(entry);
    // A file that was moved is no new file of the job.
    const addedRun = reason === 'moved' ? 0 : event.runId;
    const replaces = reason === SILENT_SKIPS.confirmed ? entry.details?.replaces : undefined;
    const task = replaces?.[0] ?? event.taskId;
    const index = replaces?.[1] ?? outcome.index;
    const values: Value[] = [directory, name, addedRun, signature, state, event.runId, task, index];
    if (state !== 'copied') {
      this.#putWithoutCopy.run(...values);
      return;
    }
    const { linkKey } = entryAsRead(entry, outcome);
    const isDescribed = event.writesManifest && metadata?.description !== undefined;
    values.push(
      metadata?.source,
      metadata?.copy,
      linkKey,
      details?.notKept?.includes('hardlinks') ? 1 : null,
      isDescribed ? metadata.description : null,
      isDescribed ? outcome.endMs : null,
      isDescribed ? event.sequence : null,
    );
    if (details?.isCopyLeftAlone) {
      this.#putWithMetadataOnly.run(...values);
      return;
    }
    const linkTarget = linkKey === undefined ? undefined : linkTargetOf(entry, outcome, event.committedMs);
    if (linkTarget !== undefined) this.#putLinkTarget.run(linkKey, linkTarget.copy.id, event.committedMs);
    const member = memberInIdentity(outcome.identity);
    // A store may show a file differently in a listing than by itself. The next check compares with a listing again.
    const listed = outcome.status === 'skipped' ? entry.details?.listedCopy : undefined;
    values.push(
      entry.kind === 'directory' ? null : (details?.destinationIndex ?? 0),
      // The file that was read may be another than the one that was listed.
      details?.signature === undefined ? entry.fileId : null,
      outcome.status === 'skipped' && outcome.checksum === '' ? null : outcome.checksum,
      details?.copyAttributes?.[0] ?? outcome.sizeBytes,
      listed?.mtimeUs ?? details?.copyAttributes?.[1] ?? outcome.mtimeUs,
      listed?.id ?? idInIdentity(outcome.identity),
      event.committedMs,
      isDescribed ? outcome.mtimeUs : null,
      details?.isOnlyCopy ? 1 : null,
      member,
      ...(moved ?? [outcome.endMs, event.runId, outcome.status === 'done' ? outcome.verification : null]),
    );
    // If the outcome that wrote the pack has been compacted away, nothing says what else the pack holds.
    if (member !== undefined) this.#notePack(member, outcome.status === 'skipped');
    this.#putWithCopy.run(...values);
  }

  #applyUpdate(scope: string, update: CatalogueUpdate, sequence: number): void {
    if (update.kind === 'gone') {
      for (const entry of decodeEntries(update.entries)) this.#removeGone(scope, entry, sequence);
      return;
    }
    if (update.kind === 'repacked') return this.#repack(scope, decodeEntries(update.entries), sequence);
    if (update.kind === 'excluded') {
      for (const entry of decodeEntries(update.entries)) {
        const signature = EXCLUDED + signatureOf(entry, '');
        this.#putWithoutCopy.run(
          this.#directoryId(scope, entry.path),
          storedNameOf(entry),
          0,
          signature,
          'none',
          0,
          0,
          0,
        );
      }
      return;
    }
    const place = update.destinationIndex ?? null;
    const run = (sql: string): unknown => this.#database.prepare(sql).run({ scope, place });
    // A directory may exist in any destination folder, and so may a file that the job has not written.
    const affected = `${IN_SCOPE} and substr(signature, 1, 1) != '${EXCLUDED}'
      and (@place is null or place = @place or state = 'kept' or ${IS_DIRECTORY})`;
    // The copies stay the job's. A folder that only seemed empty may show them again, and some may be stale by then.
    run(`update entries set signature = '${UNVERIFIED}' where ${affected} and signature != '${BAD_COPY}'`);
    if (update.kind === 'emptied') {
      run('delete from places where scope = @scope and place = @place');
    } else {
      // Ids and change times mean nothing on another volume.
      run(
        `update entries set ${place === null ? 'file_id = null' : 'copy_id = null, copy_committed = null'} where ${affected}`,
      );
    }
  }

  /** `member` is as the column holds it. */
  #notePack(member: string, mayHaveDeadMembers: boolean): void {
    const pack = member.slice(0, member.indexOf(','));
    if (pack === this.#lastPack) return;
    this.#lastPack = pack;
    this.#database
      .prepare('insert or ignore into packs values (?, ?)')
      .run(parseMember(member)[0], Number(mayHaveDeadMembers));
  }

  #repack(scope: string, entries: readonly Entry[], sequence: number): void {
    const move = this.#database.prepare(
      `update entries set member = ?, copy_id = ?, copy_committed = ?, sequence = ? where directory = ? and name = ? and member = ?`,
    );
    const noteChange = this.#database.prepare('update directories set sequence = ? where id = ?');
    for (const entry of entries) {
      const { recordedCopy, listedCopy } = entry.details ?? {};
      const [member, oldMember] = [recordedCopy, listedCopy].map((copy) => JSON.stringify(copy?.member)) as [
        string,
        string,
      ];
      const directory = this.#directoryId(scope, entry.path);
      const { changes } = move.run(
        member,
        recordedCopy?.id,
        recordedCopy?.committedMs,
        sequence,
        directory,
        storedNameOf(entry),
        oldMember,
      );
      noteChange.run(sequence, directory);
      this.#notePack(member, false);
      if (changes === 0)
        this.#database.prepare('update packs set has_dead_members = 1 where path = ? ->> 0').run(member);
    }
  }

  /** The entry's time says when it was found to be gone. A directory takes all that was below it along. */
  #removeGone(scope: string, entry: Entry, sequence: number): void {
    const removal = { sequence, recordedMs: Math.floor(entry.mtimeUs / 1000) };
    if (entry.kind === 'directory') {
      const below = `(directories.name = @top or (directories.name >= @top || '/' and directories.name < @top || '0'))`;
      const run = (sql: string, parameters = {}): unknown =>
        this.#database.prepare(sql).run({ top: scope + entry.path, ...parameters });
      run(
        `insert into removals select directories.name, entries.name, null, @recordedMs, @sequence
         from directories cross join entries on directory = id where ${below}`,
        removal,
      );
      run(`delete from entries where directory in (select id from directories where ${below})`);
      run(`delete from directories where ${below}`);
      this.#lastDirectory = undefined;
    }
    this.#remove(scope, entry, removal);
  }

  #isCatalogued(scope: string, entry: Entry): boolean {
    const signature = this.#findSignature.get(this.#directoryId(scope, entry.path), storedNameOf(entry));
    return signature !== undefined && !signature.startsWith(EXCLUDED);
  }

  /** The id of the directory above `path`. It is added if it is new. */
  #directoryId(scope: string, path: RelativePath): number {
    const name = scope + parentOf(path);
    if (this.#lastDirectory?.name !== name) {
      const id = this.#findDirectory.get(name) ?? Number(this.#addDirectory.run(name).lastInsertRowid);
      this.#lastDirectory = { name, id };
    }
    return this.#lastDirectory.id;
  }
}

const IS_SAME_COPY = '(copy_size, copy_mtime, copy_id) is (excluded.copy_size, excluded.copy_mtime, excluded.copy_id)';
/** An outcome without a verification has sent no bytes. It has only confirmed the copy, or set its metadata. */
const keptUnlessCopied = (column: string): string =>
  `iif(excluded.verification is null and copy_size is excluded.copy_size and copied_ms is not null, ${column}, excluded.${column})`;

/** A null checksum stands for the earlier one, as long as the copy is the same. */
const UPDATES: Readonly<Record<string, string>> = {
  checksum: `coalesce(excluded.checksum, iif(${IS_SAME_COPY}, checksum, null))`,
  copied_ms: keptUnlessCopied('copied_ms'),
  copied_run: keptUnlessCopied('copied_run'),
  verification: keptUnlessCopied('verification'),
};

/** The statement takes `directory`, `name` and `added_run`, and then a value for each of `columns`. */
function prepareUpsert(database: Sqlite.Database, columns: readonly string[]): Put {
  return database.prepare<Value[]>(
    `insert into entries (directory, name, added_run, ${columns.join()}) values (?, ?, ?, ${columns.map(() => '?').join()})
     on conflict do update set ${columns.map((column) => `${column} = ${UPDATES[column] ?? `excluded.${column}`}`).join()}`,
  );
}

function stateAfter({ status, reason, verification, mtimeUs, details }: Outcome, signature: string): RecordState {
  if (status === 'failed') return 'failed';
  if (signature === IN_DOUBT) return 'none';
  if (reason === 'exists-different') return 'different';
  if (status === 'done' || reason === 'moved' || verification !== '' || details?.isCopyLeftAlone) return 'copied';
  // A file that was there already counts as equal if it has the size and the time of its source.
  const copyMtimeUs = details?.copyAttributes?.[1] ?? mtimeUs;
  const precisionUs = Math.max(precisionShownBy(mtimeUs), precisionShownBy(copyMtimeUs));
  return compareTimes(mtimeUs, copyMtimeUs, precisionUs) === 0 ? 'copied' : 'kept';
}
