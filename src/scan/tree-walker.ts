// Lists pending directories, has the planner decide on each page, and commits the result in steps. The journal is its
// only queue, so its memory stays flat however large the tree is.

import pLimit, { type LimitFunction } from 'p-limit';
import type { Entry } from '../model/entry.ts';
import { FerryError, hasKind, isStoreWide } from '../model/ferry-error.ts';
import type { JobSettings } from '../model/job.ts';
import type { ManifestReference } from '../model/manifest.ts';
import { basicOutcome, failedOutcome } from '../model/outcome.ts';
import type { RelativePath } from '../model/relative-path.ts';
import { addToScanCounts, emptyScanCounts, type PendingDirectory } from '../model/scan.ts';
import { absenceNotProvenError, AbsenceProver } from '../stores/absence.ts';
import { forEachConcurrently } from '../util/concurrency.ts';
import type { ListedDirectory, ScanPage, TreeLister } from './listing.ts';
import { OverlappingBatches } from './overlapping-batches.ts';
import { emptyPlan, joinPlans, type PlannedPage } from './planned-page.ts';
import type { Planner } from './planner.ts';
import { remainingPages } from './remaining-pages.ts';
import type { ScanJournal } from './scan-journal.ts';
import { StepBuilder } from './step-builder.ts';

const MAX_CONCURRENCY = 64;
const MAX_TRIES = 3;
/** HDFS has the same limit. It ends the walk of a server that shows a link to a parent as if it were a directory. */
const MAX_DEPTH = 1000;
/** A step is committed after this long even if it is small, so that copying starts early on a slow source. */
const STEP_MS = 500;
/** A level of the tree is narrow if it is at least this deep, and has at most so many directories of so many entries. */
const NARROW_LEVEL = { minDepth: 8, maxDirectories: 32, maxEntries: 200 };

/** How often each directory has failed to be listed, by its id. It has only those that are to be tried again. */
export type FailedListings = ReadonlyMap<number, number>;

export interface WalkOptions {
  readonly settings: JobSettings;
  readonly source: TreeLister;
  readonly planner: Planner;
  readonly journal: ScanJournal;
  readonly signal: AbortSignal;
  /** In a job that keeps hard links, this orders the names of each file that has several. */
  readonly orderLinks?: (page: PlannedPage) => void;
  /** Returns what a manifest in the source says about a directory that has been listed. */
  readonly describe?: (directory: RelativePath) => ManifestReference | undefined;
  /** In a job with several destination folders, this chooses the folder for the new files of a page. */
  readonly place?: (directory: RelativePath, page: PlannedPage) => Promise<void>;
  /** How often a directory is tried before it fails. */
  readonly maxTries?: number;
}

export class TreeWalker {
  readonly #options: WalkOptions;
  readonly #concurrency: number;
  /** Limits the directories that are listed at once, over all the batches that overlap. */
  readonly #listingSlots: LimitFunction;
  readonly #overlap: OverlappingBatches | undefined;
  readonly #failedListings = new Map<number, number>();
  #step: StepBuilder;
  #stepStartMs = performance.now();
  #commits: Promise<void> = Promise.resolve();
  #hasSeenFile = false;

  constructor(options: WalkOptions) {
    const { settings, source } = options;
    this.#options = options;
    this.#concurrency = Math.min(MAX_CONCURRENCY, settings.scanThreadCount ?? source.capabilities.concurrency);
    this.#listingSlots = pLimit(this.#concurrency);
    const sparesSource =
      this.#concurrency < source.capabilities.concurrency || settings.maxMultiThreadScanDepth !== undefined;
    if (source.prefetch !== undefined && !sparesSource) this.#overlap = new OverlappingBatches();
    this.#step = new StepBuilder(settings);
  }

  /** Tries each pending directory once. Those that it returns stay pending, for another walk. It throws only for an outage. */
  async walk(earlierFailures: FailedListings): Promise<FailedListings> {
    const { source, journal, signal } = this.#options;
    await source.check(signal);
    for (;;) {
      const directories = await journal.takeDirectories(this.#step.isEmpty);
      if (directories.length === 0 && this.#step.isEmpty) return this.#failedListings;
      if (directories.length === 0) await this.#descendAndCommit();
      const visit = (batch: readonly PendingDirectory[]): Promise<void> => this.#visitAll(batch, earlierFailures);
      await (this.#overlap?.visit(directories, () => journal.takeDirectories(false), visit) ?? visit(directories));
      // The directories that were committed last are handed out first. So committing early leads down to the first files.
      await (this.#hasSeenFile ? this.#commits : this.#descendAndCommit());
    }
  }

  async #visitAll(directories: readonly PendingDirectory[], earlierFailures: FailedListings): Promise<void> {
    const { source, signal } = this.#options;
    const absence = new AbsenceProver(source, directories);
    await source.prefetch?.(
      directories.map(({ path }) => path),
      signal,
    );
    await forEachConcurrently(this.#groupBySubtree(directories), this.#concurrency, async (subtree) => {
      for (const directory of subtree)
        await this.#listingSlots(() => this.#visit(directory, (earlierFailures.get(directory.id) ?? 0) + 1, absence));
    });
  }

  /** Lists narrow levels within the current step. With a commit and a task for each level, a deep tree would take minutes. */
  async #descendAndCommit(): Promise<void> {
    while (performance.now() - this.#stepStartMs < STEP_MS) {
      const level = this.#step.takeFound();
      const isDeep = level.every(({ path }) => depthOf(path) >= NARROW_LEVEL.minDepth && depthOf(path) <= MAX_DEPTH);
      if (level.length === 0 || level.length > NARROW_LEVEL.maxDirectories || !isDeep) break;
      await forEachConcurrently(level, this.#concurrency, async (directory) => {
        const listing = await this.#planIfSmall(directory);
        if (listing !== undefined && this.#step.hasRoomFor(listing))
          this.#step.addWholeListing(directory.id, listing, this.#options.describe?.(directory.path));
      });
    }
    await this.#commit();
  }

  /**
   * Returns undefined if the directory is large, has findings or cannot be listed. It then stays pending, and is listed in
   * the usual way.
   */
  async #planIfSmall(directory: ListedDirectory): Promise<PlannedPage | undefined> {
    const { source, signal } = this.#options;
    let whole = emptyPlan();
    let entryCount = 0;
    try {
      for await (const page of source.listBothSides?.(directory, signal) ??
        source.list(directory.path, undefined, signal)) {
        entryCount += page.entries.length;
        whole = joinPlans(whole, await this.#plan(directory, page));
        if (entryCount > NARROW_LEVEL.maxEntries || whole.findings.length > 0) return undefined;
      }
      return whole;
    } catch (error) {
      if (!(error instanceof FerryError) || isStoreWide(error)) throw error;
      return undefined;
    }
  }

  /** Below `maxMultiThreadScanDepth`, the directories of one subtree are listed one at a time. */
  #groupBySubtree(directories: readonly PendingDirectory[]): Iterable<PendingDirectory[]> {
    const subtrees = new Map<string, PendingDirectory[]>();
    for (const directory of directories) {
      const top = directory.path.split('/', this.#options.settings.maxMultiThreadScanDepth).join('/');
      const subtree = subtrees.get(top) ?? [];
      subtree.push(directory);
      subtrees.set(top, subtree);
    }
    return subtrees.values();
  }

  async #visit(directory: PendingDirectory, tries: number, absence: AbsenceProver): Promise<void> {
    try {
      await this.#list(directory);
    } catch (error) {
      if (!(error instanceof FerryError) || isStoreWide(error)) throw error;
      await this.#onListingError(directory, tries, error, absence);
    }
  }

  async #list(directory: PendingDirectory): Promise<void> {
    const { source, journal, signal } = this.#options;
    requireWalkableDepth(directory.path);
    // A listing without a cursor starts again if it is cut short. Its counts wait for its end, or they would be added twice.
    const countsAtEnd = emptyScanCounts();
    let hasFindings = false;
    for await (const listed of remainingPages(source, directory, journal, signal)) {
      this.#overlap?.throwIfFailed();
      const { entries, cursor } = listed;
      this.#hasSeenFile ||= entries.some(({ kind }) => kind === 'file');
      const page = await this.#plan(directory, listed);
      while (!this.#step.isEmpty && !this.#step.hasRoomFor(page)) await this.#commit();
      this.#step.addPage(directory, page, cursor, hasFindings);
      hasFindings ||= page.findings.length > 0;
      if (cursor === undefined) addToScanCounts(countsAtEnd, page.counts);
      else this.#step.addCounts(page.counts);
      if (performance.now() - this.#stepStartMs > STEP_MS) await this.#commit();
    }
    this.#step.addCounts(countsAtEnd);
    this.#step.addListed(directory, this.#options.describe?.(directory.path));
  }

  async #plan(directory: ListedDirectory, listed: ScanPage): Promise<PlannedPage> {
    const page = this.#options.planner.plan(directory, listed);
    this.#options.orderLinks?.(page);
    await this.#options.place?.(directory.path, page);
    return page;
  }

  /** Leaves a directory that could not be listed for the next walk, or gives it its outcome. */
  async #onListingError(
    { id, path, mtimeUs }: PendingDirectory,
    tries: number,
    thrown: FerryError,
    absence: AbsenceProver,
  ): Promise<void> {
    const { source, signal, maxTries = MAX_TRIES } = this.#options;
    // Under a lost mount, every directory seems to have vanished.
    await source.check(signal);
    const entry: Entry = { path, kind: 'directory', sizeBytes: 0, mtimeUs };
    const isMissing = hasKind(thrown, 'not-found');
    const isGone = isMissing && (await absence.isGone(entry, signal));
    const error = isMissing ? absenceNotProvenError(thrown) : thrown;
    if (!isGone && error.retryable && tries < maxTries) {
      this.#failedListings.set(id, tries);
      return;
    }
    const outcome = isGone
      ? basicOutcome(0, entry, 'skipped', 'vanished', Date.now())
      : failedOutcome(0, entry, error, Date.now());
    this.#step.addUnlisted(id, entry, { ...outcome, tries });
  }

  /** Steps are committed in order. After one has failed, no later one is committed. */
  async #commit(): Promise<void> {
    if (!this.#step.isEmpty) {
      const step = this.#step.build();
      this.#step = new StepBuilder(this.#options.settings);
      // Otherwise each listing that ends during the commit would find the new step overdue, and make a tiny task of it.
      this.#stepStartMs = performance.now();
      this.#commits = this.#commits.then(() => this.#options.journal.commit(step));
    }
    await this.#commits;
    this.#overlap?.notify();
    this.#stepStartMs = performance.now();
  }
}

export function requireWalkableDepth(directory: RelativePath): void {
  if (depthOf(directory) > MAX_DEPTH)
    throw new FerryError('invalid-name', `it lies more than ${MAX_DEPTH} directories deep, the limit`);
}

function depthOf(path: RelativePath): number {
  return path.split('/').length;
}
