import type { Entry } from '../model/entry.ts';
import type { JobSettings } from '../model/job.ts';
import { plainOutcome, type OutcomeStatus } from '../model/outcome.ts';
import type { PendingDirectory, ScanStep } from '../model/scan.ts';
import { DEFAULT_TASK_ENTRIES, packTask, packWithTally, type PackedTask } from '../model/task.ts';
import { MIB } from '../model/units.ts';
import type { Page } from '../stores/store.ts';

/** A task is held in memory whole, in several places at once. */
const MAX_TASK_ENTRIES = 10_000;
const DEFAULT_TASK_BYTES = 128 * MIB;

/** Gathers what the scan learns between two commits, and cuts it into tasks. */
export class StepBuilder {
  readonly #maxEntries: number;
  readonly #maxBytes: number;
  readonly #entries: Entry[] = [];
  readonly #cursors = new Map<number, string | undefined>();
  readonly #listedIds: number[] = [];
  readonly #unlisted: ScanStep['unlisted'][number][] = [];

  constructor({ taskObjectCountLimit, taskObjectSizeLimit }: JobSettings) {
    this.#maxEntries = Math.min(taskObjectCountLimit ?? DEFAULT_TASK_ENTRIES, MAX_TASK_ENTRIES);
    this.#maxBytes = taskObjectSizeLimit ?? DEFAULT_TASK_BYTES;
  }

  get isEmpty(): boolean {
    return this.#entries.length + this.#listedIds.length + this.#unlisted.length === 0;
  }

  /** A step holds whole pages. Ending it before one that would overflow its task leaves no tiny tasks over. */
  hasRoomFor(page: Page): boolean {
    return this.#entries.length + page.entries.length <= Math.max(this.#maxEntries, DEFAULT_TASK_ENTRIES / 2);
  }

  addPage(directory: PendingDirectory, { entries, cursor }: Page): void {
    for (const entry of entries) this.#entries.push(entry);
    if (entries.length > 0) this.#cursors.set(directory.id, cursor);
  }

  addListed({ id }: PendingDirectory): void {
    this.#cursors.delete(id);
    this.#listedIds.push(id);
  }

  addUnlisted({ id, path, mtimeUs }: PendingDirectory, status: OutcomeStatus, reason: string, attempts: number): void {
    const entry: Entry = { path, kind: 'directory', sizeBytes: 0, mtimeUs };
    const outcome = { ...plainOutcome(0, entry, status, reason, Date.now()), attempts };
    this.#unlisted.push({ id, task: packTask([entry]), outcome: packWithTally([entry], [outcome]) });
  }

  build(): ScanStep {
    return {
      tasks: this.#cutTasks(),
      found: this.#entries.filter((entry) => entry.kind === 'directory'),
      advanced: Array.from(this.#cursors, ([id, cursor]) => ({ id, cursor })),
      listedIds: this.#listedIds,
      unlisted: this.#unlisted,
    };
  }

  /** A file that fills a task by itself gets its own, so that large files spread over threads and small ones stay together. */
  #cutTasks(): PackedTask[] {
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
    return tasks.map(packTask);
  }
}
