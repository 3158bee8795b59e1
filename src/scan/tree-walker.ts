import type { FailedAttempts, MasterApi } from '../daemons/master/scanner-api.ts';
import { decodeEntries } from '../ledger/codecs/batches.ts';
import type { Entry } from '../model/entry.ts';
import { FerryError, hasKind, isStoreWide } from '../model/ferry-error.ts';
import type { JobSettings } from '../model/job.ts';
import { failedOutcome, basicOutcome } from '../model/outcome.ts';
import { nameOf, parentOf, type RelativePath } from '../model/relative-path.ts';
import type { PendingDirectory, TaskRange } from '../model/scan.ts';
import type { RpcChannel } from '../process/rpc-channel.ts';
import { AbsenceProver, absenceNotProvenError } from '../stores/absence.ts';
import type { ListingPage } from '../stores/contract.ts';
import { forEachConcurrently } from '../util/concurrency.ts';
import type { NameSet } from '../util/name-set.ts';
import type { Listing } from './audit-listing.ts';
import type { Planner } from './planner.ts';
import { StepBuilder } from './step-builder.ts';

const MAX_CONCURRENCY = 64;
const MAX_ATTEMPTS = 3;
/** HDFS's own limit. It ends the walk of a server that shows a link to a parent as a directory. */
const MAX_DEPTH = 1000;
/** On a slow source, copying starts on what has been found so far. */
const STEP_MS = 500;
/** From this depth on, a level with so few directories, each with so few entries, is listed without a commit. */
const NARROW = { depth: 8, directories: 32, entries: 200 };

/** Lists a run's pending directories. The ledger is its queue, so its memory is flat. */
export class TreeWalker {
  readonly #settings: JobSettings;
  readonly #source: Listing;
  readonly #sieve: Planner;
  readonly #master: RpcChannel<MasterApi>;
  readonly #signal: AbortSignal;
  readonly #concurrency: number;
  readonly #failedAttempts = new Map<number, number>();
  #step: StepBuilder;
  #stepStartMs = performance.now();
  #commits: Promise<void> = Promise.resolve();
  #hasSeenFile = false;

  constructor(
    settings: JobSettings,
    source: Listing,
    sieve: Planner,
    master: RpcChannel<MasterApi>,
    signal: AbortSignal,
  ) {
    this.#settings = settings;
    this.#source = source;
    this.#sieve = sieve;
    this.#master = master;
    this.#signal = signal;
    this.#concurrency = Math.min(MAX_CONCURRENCY, settings.scanThreadCount ?? source.capabilities.concurrency);
    this.#step = new StepBuilder(settings);
  }

  async run(earlier: FailedAttempts): Promise<FailedAttempts> {
    await this.#source.check(this.#signal);
    for (;;) {
      const directories = await this.#master.call('takeDirectories', this.#step.isEmpty);
      if (directories.length === 0 && this.#step.isEmpty) return this.#failedAttempts;
      if (directories.length === 0) await this.#descendAndCommit();
      const absence = new AbsenceProver(this.#source, directories);
      await forEachConcurrently(this.#bySubtree(directories), this.#concurrency, async (subtree) => {
        for (const directory of subtree) await this.#visit(directory, (earlier.get(directory.id) ?? 0) + 1, absence);
      });
      // What is committed is dealt next, so this heads down to the first files.
      await (this.#hasSeenFile ? this.#commits : this.#descendAndCommit());
    }
  }

  /** A commit and a task for each level would make a deep, narrow tree take minutes. */
  async #descendAndCommit(): Promise<void> {
    while (performance.now() - this.#stepStartMs < STEP_MS) {
      const level = this.#step.takeFound();
      const isDeep = level.every(({ path }) => depthOf(path) >= NARROW.depth && depthOf(path) <= MAX_DEPTH);
      if (level.length === 0 || level.length > NARROW.directories || !isDeep) break;
      await forEachConcurrently(level, this.#concurrency, async ({ id, path }) => {
        const entries = await this.#listIfSmall(path);
        const listing = entries && this.#sieve.sift(id, entries);
        if (listing !== undefined && this.#step.hasRoomFor(listing)) this.#step.addWhole(id, listing);
      });
    }
    await this.#commit();
  }

  /** Undefined if it is large or cannot be listed. It then stays pending, and is listed in the usual way. */
  async #listIfSmall(path: RelativePath): Promise<Entry[] | undefined> {
    const entries: Entry[] = [];
    try {
      for await (const page of this.#source.list(path, undefined, this.#signal))
        if (entries.push(...page.entries) > NARROW.entries) return undefined;
      return entries;
    } catch (error) {
      if (!(error instanceof FerryError) || isStoreWide(error)) throw error;
      return undefined;
    }
  }

  /** Directories below `maxMultiThreadScanDepth` share a lane with the rest of their subtree. */
  #bySubtree(directories: readonly PendingDirectory[]): Iterable<PendingDirectory[]> {
    const subtrees = new Map<string, PendingDirectory[]>();
    for (const directory of directories) {
      const top = directory.path.split('/', this.#settings.maxMultiThreadScanDepth).join('/');
      const subtree = subtrees.get(top) ?? [];
      subtree.push(directory);
      subtrees.set(top, subtree);
    }
    return subtrees.values();
  }

  async #visit(directory: PendingDirectory, attempts: number, absence: AbsenceProver): Promise<void> {
    try {
      if (depthOf(directory.path) > MAX_DEPTH)
        throw new FerryError('invalid-name', `it lies more than ${MAX_DEPTH} directories deep, the limit`);
      // Without a cursor, a listing that is cut short starts again, and would count these twice.
      const uncommitted = { filtered: 0, unchanged: 0 };
      for await (const { entries, cursor } of this.#newPages(directory)) {
        this.#hasSeenFile ||= entries.some(({ kind }) => kind === 'file');
        const page = this.#sieve.sift(directory.id, entries);
        while (!this.#step.isEmpty && !this.#step.hasRoomFor(page)) await this.#commit();
        this.#step.addPage(directory, page, cursor);
        if (cursor !== undefined) this.#step.addPassed(page.passed);
        else for (const count of ['filtered', 'unchanged'] as const) uncommitted[count] += page.passed[count];
        if (performance.now() - this.#stepStartMs > STEP_MS) await this.#commit();
      }
      this.#step.addPassed(uncommitted);
      this.#step.addListed(directory);
    } catch (error) {
      if (!(error instanceof FerryError) || isStoreWide(error)) throw error;
      await this.#giveUp(directory, attempts, error, absence);
    }
  }

  /** Leaves a directory that could not be listed to the next round, or gives it its outcome. */
  async #giveUp(
    directory: PendingDirectory,
    attempts: number,
    thrown: FerryError,
    absence: AbsenceProver,
  ): Promise<void> {
    // Under a lost mount, every directory seems to have vanished.
    await this.#source.check(this.#signal);
    const isMissing = hasKind(thrown, 'not-found');
    const isGone = isMissing && (await absence.isGone({ ...directory, kind: 'directory', sizeBytes: 0 }, this.#signal));
    const error = isMissing ? absenceNotProvenError(thrown) : thrown;
    if (!isGone && error.retryable && attempts < MAX_ATTEMPTS)
      return void this.#failedAttempts.set(directory.id, attempts);
    this.#step.addUnlisted(directory, (entry) => {
      const outcome = isGone
        ? basicOutcome(0, entry, 'skipped', 'vanished', Date.now())
        : failedOutcome(0, entry, error, Date.now());
      return { ...outcome, attempts };
    });
  }

  /** A store without cursors lists a half-recorded directory from its start, in whatever order. */
  async *#newPages({ id, path, cursor, recordedIn }: PendingDirectory): AsyncGenerator<ListingPage> {
    const pages = this.#source.list(path, cursor, this.#signal);
    if (cursor !== undefined || recordedIn === undefined) return yield* pages;
    const recorded = await this.#recordedNames(id, path, recordedIn);
    try {
      for await (const page of pages) {
        yield { ...page, entries: page.entries.filter((entry) => !recorded.has(nameOf(entry.path))) };
      }
    } finally {
      recorded.close();
    }
  }

  async #recordedNames(directoryId: number, directory: RelativePath, range: TaskRange): Promise<NameSet> {
    const names = new (await import('../util/name-set.ts')).NameSet();
    for (
      let afterId = directoryId, found;
      (found = await this.#master.call('subdirectories', directoryId, afterId)).length > 0;
    ) {
      for (const { path } of found) names.add(nameOf(path));
      afterId = found.at(-1)?.id ?? afterId;
    }
    for (let { firstTaskId } = range; ;) {
      const tasks = await this.#master.call('entryBatches', { ...range, firstTaskId });
      if (tasks.length === 0) return names;
      for (const { id, batch } of tasks) {
        for (const { path } of decodeEntries(batch)) if (parentOf(path) === directory) names.add(nameOf(path));
        firstTaskId = id + 1;
      }
    }
  }

  /** Steps reach the ledger in order, and none does after one that failed. */
  async #commit(): Promise<void> {
    if (!this.#step.isEmpty) {
      const step = this.#step.build();
      this.#step = new StepBuilder(this.#settings);
      this.#commits = this.#commits.then(() => this.#master.call('commit', step));
    }
    await this.#commits;
    this.#stepStartMs = performance.now();
  }
}

function depthOf(path: RelativePath): number {
  return path.split('/').length;
}
