import type { CatalogueUpdate } from './catalogue-update.ts';
import type { Entry } from './entry.ts';
import type { RelativePath } from './relative-path.ts';
import type { EncodedOutcomes, EncodedTask } from './task.ts';

/** A directory that the scan has found and not finished. */
export interface PendingDirectory {
  readonly id: number;
  readonly path: RelativePath;
  readonly mtimeUs: number;
  /** Where its listing goes on, in a store that has cursors. */
  readonly cursor: string | undefined;
  /** Tasks that already hold some of its entries lie in this range of ids. */
  readonly recordedIn: TaskRange | undefined;
}

export interface TaskRange {
  readonly firstTaskId: number;
  readonly lastTaskId: number;
}

export interface FoundDirectory {
  /** For a parent that was found in the same step, and has no id yet, it is -1 less that one's place in `found`. */
  readonly parentId: number;
  readonly entry: Entry;
  /** A task holds it or something in it, so it needs its time afterwards. */
  readonly needsMetadata: boolean;
  /** The step holds all that is in it. */
  readonly isListed?: boolean;
}

/** Files that the scan counts, and gives no task. */
export interface ScanCounts {
  filtered: number;
  unchanged: number;
}

/** What the scan has learned since its last step. The ledger takes all of it or none. */
export interface ScanStep {
  readonly tasks: readonly EncodedTask[];
  readonly found: readonly FoundDirectory[];
  /** Directories that have entries in `tasks`. */
  readonly modifiedIds: readonly number[];
  readonly counts: ScanCounts;
  readonly catalogueUpdates: readonly CatalogueUpdate[];
  /** Directories of which this step holds a part, and that have more to list. */
  readonly advanced: readonly { readonly id: number; readonly cursor: string | undefined }[];
  readonly listedIds: readonly number[];
  readonly unlisted: readonly { readonly id: number; readonly task: EncodedTask; readonly outcome: EncodedOutcomes }[];
}

export interface IdRange {
  readonly afterId: number;
  readonly lastId: number;
}
