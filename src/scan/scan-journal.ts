import type { RelativePath } from '../model/relative-path.ts';
import type { PendingDirectory, ScanStep, TaskRange } from '../model/scan.ts';

/** Where a scan gets its directories from, and where it puts what it finds. A run uses the ledger, and `check` uses memory. */
export interface ScanJournal {
  /**
   * Returns some pending directories. If the caller has committed all that it found, the call waits for other threads
   * to find more, and an empty list then means that there are none left.
   */
  takeDirectories(hasCommitted: boolean): Promise<PendingDirectory[]>;
  commit(step: ScanStep): Promise<void>;
  /** The next few subdirectories that have been committed for a directory. */
  subdirectories(parentId: number, afterId: number): Promise<{ id: number; path: RelativePath }[]>;
  /** The entries of the first few tasks in a range. */
  entryBatches(range: TaskRange): Promise<{ id: number; batch: Buffer }[]>;
}
