// What other jobs of this ledger have copied into the folders that a run writes to.

import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { DIRECTORY_SUFFIX, pathKeyOf, type Entry } from '../model/entry.ts';
import { destinationPrefixesOf, fullPrefixOf } from '../model/full-prefix.ts';
import { writesPacks } from '../model/job-policy.ts';
import { isAudit } from '../model/job.ts';
import { fileServerUserOf } from '../model/location.ts';
import { entryAt, SILENT_SKIPS, type Outcome } from '../model/outcome.ts';
import { memberInIdentity } from '../model/pack.ts';
import { parentOf, withAncestors, type RelativePath } from '../model/relative-path.ts';
import type { Run } from '../model/run.ts';
import { WRITE_PHASES, type NameClaim } from '../model/task.ts';
import { decodeEntries, decodeOutcomes } from './codecs/batches.ts';
import { TASK_KIND_CODEC } from './codecs/enums.ts';
import { Outcomes, type OutcomeBatch } from './outcomes.ts';
import type { Database } from './schema.ts';

/** After a skip for one of these reasons, the file at the destination is the job's copy. */
const HOLDING_SKIPS: readonly string[] = ['unchanged', 'moved', SILENT_SKIPS.confirmed];

/** One destination folder of another job's run, which is one of this run's folders, or lies inside or around one. */
interface Overlap {
  readonly jobId: string;
  readonly jobName: string;
  /** Both folders, each as its store and its prefix. */
  readonly folder: string;
  readonly ownFolder: string;
  /** Both runs would copy the same file of the same source to any name that they share. */
  readonly hasSameSource: boolean;
  /** The other run writes packs. For a file that it has recorded, this says whether that lies in one. */
  readonly isPacked: boolean;
}

type Holder = Pick<Overlap, 'jobName' | 'hasSameSource' | 'isPacked'>;

/** It keeps an index of the other jobs' paths in an unlinked temporary file, and builds that only when it is asked. */
export class Neighbours {
  readonly #database: Database;
  readonly #overlapsByRun = new Map<number, Overlap[]>();
  #index: HolderIndex | undefined;
  #sequence = 0;

  constructor(database: Database, run: Run, otherRuns: readonly Run[]) {
    this.#database = database;
    for (const other of otherRuns) {
      const overlaps = isAudit(other.settings) || other.state === undefined ? [] : overlapsOf(run, other);
      if (overlaps.length > 0) this.#overlapsByRun.set(other.id, overlaps);
    }
  }

  /** Whether another job may write another source's file to a name that this run writes to. */
  get hasRivals(): boolean {
    return this.#overlaps.some(({ hasSameSource }) => !hasSameSource);
  }

  get hasPackingRivals(): boolean {
    return this.#overlaps.some(({ hasSameSource, isPacked }) => isPacked && !hasSameSource);
  }

  /** Two objects with the same key give the same answers. */
  get key(): string {
    return JSON.stringify([...this.#overlapsByRun]);
  }

  /** Reads the outcomes that the other jobs have recorded since the last call. */
  async catchUp(database = this.#database): Promise<void> {
    const jobIds = [...new Set(this.#overlaps.map(({ jobId }) => jobId))];
    while (jobIds.length > 0) {
      const batches = await new Outcomes(database).after(this.#sequence, { jobIds });
      if (batches.length === 0) return;
      for (const batch of batches) this.#apply(batch);
      await yieldToEventLoop();
    }
  }

  /** Returns the claims of other jobs on the names of a batch of intents. Call `catchUp` before the transaction. */
  async claimsOn(transaction: Database, taskId: number, intents: Buffer): Promise<NameClaim[]> {
    await this.catchUp(transaction);
    const inFlight = await this.#inFlight(transaction, 'intents');
    const task = await transaction
      .selectFrom('task_entries')
      .select('batch')
      .where('task_id', '=', taskId)
      .executeTakeFirstOrThrow();
    const entries = decodeEntries(task.batch);
    return decodeOutcomes(intents).flatMap(({ index }) => {
      const key = pathKeyOf(entryAt(entries, index));
      const recorded = this.#index?.holdersOf(key).find(({ hasSameSource }) => !hasSameSource);
      const writer = inFlight.get(key)?.find(({ hasSameSource }) => !hasSameSource);
      const { jobName, isPacked = false } = recorded ?? writer ?? {};
      return jobName === undefined ? [] : { index, jobName, isInFlight: recorded === undefined, isPacked };
    });
  }

  /**
   * Returns the findings that may go to the trash. An extra entry stays if any other job has copied it or is about to. A
   * stale file stays only if that job has another source, since the copy may then have been replaced.
   */
  async withoutTheirs(findings: readonly Entry[]): Promise<readonly Entry[]> {
    if (this.#overlapsByRun.size === 0) return findings;
    // A task that ends between these two reads is seen by the second.
    const inFlight = await this.#inFlight(this.#database, 'entries');
    await this.catchUp();
    const theirFolders = new Set(this.#overlaps.flatMap(foldersBelowOwn));
    return findings.filter((entry) => {
      const key = pathKeyOf(entry);
      const holders = [...(this.#index?.holdersOf(key) ?? []), ...(inFlight.get(key) ?? [])];
      const isExtra = entry.details?.finding === 'extra';
      return !theirFolders.has(key) && !holders.some(({ hasSameSource }) => isExtra || !hasSameSource);
    });
  }

  close(): void {
    this.#index?.close();
  }

  get #overlaps(): Overlap[] {
    return [...this.#overlapsByRun.values()].flat();
  }

  #apply(batch: OutcomeBatch): void {
    this.#sequence = batch.sequence;
    const overlaps = this.#overlapsByRun.get(batch.runId);
    if (overlaps === undefined) return;
    this.#index ??= new HolderIndex();
    const entries = decodeEntries(batch.entries);
    for (const outcome of decodeOutcomes(batch.outcomes)) {
      const entry = entryAt(entries, outcome.index);
      const removedKey = removedKeyOf(entry, outcome);
      const isHeld = entry.mark !== 'trash' && (outcome.status === 'done' || HOLDING_SKIPS.includes(outcome.reason));
      const isPacked = memberInIdentity(outcome.identity) !== undefined;
      for (const overlap of overlaps) {
        if (removedKey !== undefined) this.#index.remove(ownKeyOf(overlap, removedKey), overlap);
        if (isHeld) this.#index.add(ownKeyOf(overlap, pathKeyOf(entry)), { ...overlap, isPacked });
      }
    }
  }

  /** The names that the other jobs' unfinished tasks have stored `intents` for, or that are among their `entries`. */
  async #inFlight(database: Database, scope: 'intents' | 'entries'): Promise<Map<string | undefined, Holder[]>> {
    const tasks = await database
      .selectFrom('tasks')
      .innerJoin('runs', 'runs.id', 'run_id')
      .innerJoin('task_entries', 'task_id', 'tasks.id')
      .select(['tasks.id', 'run_id', 'batch'])
      .where('runs.state', '=', 'running')
      .where('tasks.state', '=', 'dispatched')
      .where('kind', 'in', WRITE_PHASES.map(TASK_KIND_CODEC.encode))
      .where('epoch', '>', 0)
      .execute();
    const holders = new Map<string | undefined, Holder[]>();
    for (const { id, run_id: runId, batch } of tasks) {
      const overlaps = this.#overlapsByRun.get(runId);
      if (overlaps === undefined) continue;
      const entries = decodeEntries(batch);
      for (const entry of scope === 'entries' ? entries : await entriesWithIntents(database, id, entries)) {
        for (const overlap of overlaps) {
          const key = ownKeyOf(overlap, pathKeyOf(entry));
          holders.set(key, [...(holders.get(key) ?? []), overlap]);
        }
      }
    }
    return holders;
  }
}

/** Which jobs hold each path. An undefined path lies outside the run's folder, and is ignored. */
class HolderIndex {
  readonly #database = new Sqlite('');
  readonly #add: Sqlite.Statement<[string, string, number, number]>;
  readonly #remove: Sqlite.Statement<[string, string]>;
  readonly #select: Sqlite.Statement<[string], [string, number, number]>;

  constructor() {
    const database = this.#database;
    database.exec(`pragma journal_mode = off; pragma cache_size = -4096;
      create table holders (path text, job text, has_same_source integer, is_packed integer, primary key (path, job)) without rowid; begin`);
    this.#add = database.prepare('insert or replace into holders values (?, ?, ?, ?)');
    this.#remove = database.prepare('delete from holders where path = ? and job = ?');
    this.#select = database
      .prepare<[string], [string, number, number]>('select job, has_same_source, is_packed from holders where path = ?')
      .raw();
  }

  add(path: string | undefined, { jobName, hasSameSource, isPacked }: Holder): void {
    if (path !== undefined) this.#add.run(path, jobName, Number(hasSameSource), Number(isPacked));
  }

  remove(path: string | undefined, { jobName }: Holder): void {
    if (path !== undefined) this.#remove.run(path, jobName);
  }

  holdersOf(path: string): Holder[] {
    return this.#select.all(path).map(([jobName, hasSameSource, isPacked]) => ({
      jobName,
      hasSameSource: hasSameSource === 1,
      isPacked: isPacked === 1,
    }));
  }

  close(): void {
    this.#database.close();
  }
}

async function entriesWithIntents(database: Database, taskId: number, entries: readonly Entry[]): Promise<Entry[]> {
  const intents = await database.selectFrom('intents').select('batch').where('task_id', '=', taskId).execute();
  return intents.flatMap(({ batch }) => decodeOutcomes(batch)).map(({ index }) => entryAt(entries, index));
}

function removedKeyOf(entry: Entry, { status, reason }: Outcome): string | undefined {
  // The job may have a copy in one destination folder, and an extra file of the same name in another.
  if (entry.details?.finding === 'extra') return undefined;
  if (entry.mark === 'trash' && (status === 'done' || reason === SILENT_SKIPS.absent)) return pathKeyOf(entry);
  return reason === 'moved' ? entry.details?.origin?.path : undefined;
}

/** Turns a path of the other job into one below the run's own folder. */
function ownKeyOf({ folder, ownFolder }: Overlap, key: string): string | undefined {
  const fullPath = folder + key;
  return fullPath.startsWith(ownFolder) ? fullPath.slice(ownFolder.length) : undefined;
}

/** The other job's folder and the directories above it, if they lie in the run's own folder. */
function foldersBelowOwn(overlap: Overlap): string[] {
  const inside = ownKeyOf(overlap, '') as RelativePath | undefined;
  return inside === undefined ? [] : withAncestors([parentOf(inside)]).map((path) => path + DIRECTORY_SUFFIX);
}

function overlapsOf(run: Run, other: Run): Overlap[] {
  const source = fullPrefixOf(other.settings.source, other.profiles?.source);
  const ownSource = fullPrefixOf(run.settings.source, run.profiles?.source);
  const hasSameUser = fileServerUserOf(other.settings.source) === fileServerUserOf(run.settings.source);
  // A child job may reach its parent's source by another address, such as that of WebHDFS.
  const isSameFamily = familyOf(other) === familyOf(run);
  return destinationPrefixesOf(other).flatMap((folder) =>
    destinationPrefixesOf(run)
      .filter((ownFolder) => folder.startsWith(ownFolder) || ownFolder.startsWith(folder))
      .map((ownFolder) => ({
        jobId: other.job.id,
        jobName: other.settings.name,
        folder,
        ownFolder,
        isPacked: writesPacks(other.settings),
        hasSameSource:
          (isSameFamily && folder === ownFolder) ||
          (hasSameUser && source + ownFolder.slice(folder.length) === ownSource + folder.slice(ownFolder.length)),
      })),
  );
}

/** A job and its child jobs read the same folder, unless `retry --set` has named another one. */
function familyOf({ settings: { name, parentName, source } }: Run): string {
  return `${parentName ?? name} ${source.type} ${source.prefix}`;
}
