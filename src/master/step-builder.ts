import type { Entry } from '../model/entry.ts';
import type { JobSettings } from '../model/job.ts';
import type { Outcome } from '../model/outcome.ts';
import type { FoundDirectory, Passed, PendingDirectory, ScanStep } from '../model/scan.ts';
import { DEFAULT_TASK_ENTRIES, packTask, packWithTally, type PackedTask } from '../model/task.ts';
import { MIB } from '../model/units.ts';
import type { Sifted } from './sieve.ts';

/** A task is held in memory whole, in several places at once. */
const MAX_TASK_ENTRIES = 10_000;
const DEFAULT_TASK_BYTES = 128 * MIB;

/** Gathers what the scan learns between two commits, and cuts it into tasks. */
export class StepBuilder {
  readonly #maxEntries: number;
  readonly #maxBytes: number;
  readonly #entries: Entry[] = [];
  readonly #found: FoundDirectory[] = [];
  readonly #touchedIds = new Set<number>();
  readonly #passed: Passed = { filtered: 0, unchanged: 0 };
  readonly #cursors = new Map<number, string | undefined>();
  readonly #listedIds: number[] = [];
  readonly #unlisted: ScanStep['unlisted'][number][] = [];

  constructor({ taskObjectCountLimit, taskObjectSizeLimit }: JobSettings) {
    this.#maxEntries = Math.min(taskObjectCountLimit ?? DEFAULT_TASK_ENTRIES, MAX_TASK_ENTRIES);
    this.#maxBytes = taskObjectSizeLimit ?? DEFAULT_TASK_BYTES;
  }

  get isEmpty(): boolean {
    return (
      this.#entries.length +
        this.#found.length +
        this.#cursors.size +
        this.#listedIds.length +
        this.#unlisted.length ===
      0
    );
  }

  /** A step holds whole pages. Ending it before one that would overflow its task leaves no tiny tasks over. */
  hasRoomFor({ entries, found }: Sifted): boolean {
    const count = Math.max(this.#entries.length + entries.length, this.#found.length + found.length);
    return count <= Math.max(this.#maxEntries, DEFAULT_TASK_ENTRIES / 2);
  }

  addPage({ id }: PendingDirectory, { entries, found }: Sifted, cursor: string | undefined): void {
    for (const entry of entries) this.#entries.push(entry);
    for (const directory of found) this.#found.push(directory);
    if (entries.some((entry) => entry.mark !== 'extra')) this.#touchedIds.add(id);
    if (entries.length + found.length > 0 || cursor !== undefined) this.#cursors.set(id, cursor);
  }

  /** Only for entries that no later listing of their directory will meet again. */
  addPassed({ filtered, unchanged }: Passed): void {
    this.#passed.filtered += filtered;
    this.#passed.unchanged += unchanged;
  }

  addListed({ id }: PendingDirectory): void {
    this.#cursors.delete(id);
    this.#listedIds.push(id);
  }

  addUnlisted({ id, path, mtimeUs }: PendingDirectory, outcomeOf: (entry: Entry) => Outcome): void {
    const entry: Entry = { path, kind: 'directory', sizeBytes: 0, mtimeUs };
    this.#unlisted.push({ id, task: packTask([entry]), outcome: packWithTally([entry], [outcomeOf(entry)]) });
  }

  build(): ScanStep {
    return {
      tasks: this.#cutTasks(),
      found: this.#found,
      touchedIds: [...this.#touchedIds],
      passed: this.#passed,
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
