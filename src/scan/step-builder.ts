import { encodeEntries } from '../ledger/codecs/batches.ts';
import { encodeTask, encodeWithCounts } from '../ledger/codecs/task-records.ts';
import type { Entry } from '../model/entry.ts';
import type { JobSettings } from '../model/job.ts';
import type { Outcome } from '../model/outcome.ts';
import type { RelativePath } from '../model/relative-path.ts';
import type { FoundDirectory, ScanCounts, PendingDirectory, ScanStep } from '../model/scan.ts';
import { DEFAULT_TASK_ENTRIES, type EncodedTask } from '../model/task.ts';
import { MIB } from '../model/units.ts';
import type { PlannedPage } from './planner.ts';

/** A task is held in memory whole, in several places at once. */
const MAX_TASK_ENTRIES = 10_000;
const DEFAULT_TASK_BYTES = 128 * MIB;

/** Gathers what the scan learns between two commits, and cuts it into tasks. */
export class StepBuilder {
  readonly #maxEntries: number;
  readonly #maxBytes: number;
  readonly #entries: Entry[] = [];
  readonly #found: FoundDirectory[] = [];
  readonly #passedOver: Entry[] = [];
  readonly #modifiedIds = new Set<number>();
  readonly #passed: ScanCounts = { filtered: 0, unchanged: 0 };
  readonly #cursors = new Map<number, string | undefined>();
  readonly #listedIds: number[] = [];
  readonly #unlisted: ScanStep['unlisted'][number][] = [];
  #takenCount = 0;

  constructor({ taskObjectCountLimit, taskObjectSizeLimit }: JobSettings) {
    this.#maxEntries = Math.min(taskObjectCountLimit ?? DEFAULT_TASK_ENTRIES, MAX_TASK_ENTRIES);
    this.#maxBytes = taskObjectSizeLimit ?? DEFAULT_TASK_BYTES;
  }

  get isEmpty(): boolean {
    return (
      this.#entries.length +
        this.#found.length +
        this.#passedOver.length +
        this.#cursors.size +
        this.#listedIds.length +
        this.#unlisted.length ===
      0
    );
  }

  /** A step holds whole pages. Ending it before one that would overflow its task leaves no tiny tasks over. */
  hasRoomFor({ entries, found, passedOver }: PlannedPage): boolean {
    const count = Math.max(
      this.#entries.length + entries.length,
      this.#found.length + found.length,
      this.#passedOver.length + passedOver.length,
    );
    return count <= Math.max(this.#maxEntries, DEFAULT_TASK_ENTRIES / 2);
  }

  addPage({ id }: PendingDirectory, page: PlannedPage, cursor: string | undefined): void {
    if (this.#add(page)) this.#modifiedIds.add(id);
    if (page.entries.length + page.found.length > 0 || cursor !== undefined) this.#cursors.set(id, cursor);
  }

  /** The directories that the step has found since the last call, each with the id that stands for it within the step. */
  takeFound(): { id: number; path: RelativePath }[] {
    const first = this.#takenCount;
    this.#takenCount = this.#found.length;
    return this.#found.slice(first).map(({ entry }, at) => ({ id: -1 - (first + at), path: entry.path }));
  }

  /** The whole listing of a directory that `takeFound` gave. */
  addWhole(id: number, listing: PlannedPage): void {
    const directory = this.#found[-1 - id] as FoundDirectory;
    this.#found[-1 - id] = {
      ...directory,
      isListed: true,
      needsMetadata: this.#add(listing) || directory.needsMetadata,
    };
    this.addPassed(listing.passed);
  }

  /** Only for entries that no later listing of their directory will meet again. */
  addPassed({ filtered, unchanged }: ScanCounts): void {
    this.#passed.filtered += filtered;
    this.#passed.unchanged += unchanged;
  }

  addListed({ id }: PendingDirectory): void {
    this.#cursors.delete(id);
    this.#listedIds.push(id);
  }

  addUnlisted({ id, path, mtimeUs }: PendingDirectory, outcomeOf: (entry: Entry) => Outcome): void {
    const entry: Entry = { path, kind: 'directory', sizeBytes: 0, mtimeUs };
    this.#unlisted.push({ id, task: encodeTask([entry]), outcome: encodeWithCounts([entry], [outcomeOf(entry)]) });
  }

  build(): ScanStep {
    return {
      tasks: this.#cutTasks(),
      found: this.#found,
      modifiedIds: [...this.#modifiedIds],
      counts: this.#passed,
      catalogueUpdates:
        this.#passedOver.length === 0 ? [] : [{ kind: 'excluded', entries: encodeEntries(this.#passedOver) }],
      advanced: Array.from(this.#cursors, ([id, cursor]) => ({ id, cursor })),
      listedIds: this.#listedIds,
      unlisted: this.#unlisted,
    };
  }

  /** True if the run will write in the page's directory. */
  #add({ entries, found, passedOver }: PlannedPage): boolean {
    for (const entry of entries) this.#entries.push(entry);
    for (const directory of found) this.#found.push(directory);
    for (const entry of passedOver) this.#passedOver.push(entry);
    return entries.some((entry) => entry.mark !== 'extra');
  }

  /** A file that fills a task by itself gets its own, so that large files spread over threads and small ones stay together. */
  #cutTasks(): EncodedTask[] {
    const tasks: Entry[][] = [];
    let open: Entry[] | undefined;
    let openBytes = 0;
    for (const entry of this.#entries) {
      if (entry.sizeBytes >= this.#maxBytes) {
        tasks.push([entry]);
        continue;
      }
      if (open === undefined || open.length === this.#maxEntries || openBytes + entry.sizeBytes > this.#maxBytes) {
        open = [];
        openBytes = 0;
        tasks.push(open);
      }
      open.push(entry);
      openBytes += entry.sizeBytes;
    }
    return tasks.map(encodeTask);
  }
}
