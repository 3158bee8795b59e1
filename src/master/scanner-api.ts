// The calls between the master and the thread that scans for it.

import type { JobSettings } from '../model/job.ts';
import type { Pools } from '../model/pools.ts';
import type { RelativePath } from '../model/relative-path.ts';
import type { Anchors } from '../model/run.ts';
import type { PendingDirectory, ScanStep, TaskRange } from '../model/scan.ts';
import type { TaskKind } from '../model/task.ts';
import type { Ends, ReachedStores } from '../stores/stores.ts';

export interface ScannerApi {
  reach(jobId: string, settings: JobSettings, known: Anchors | undefined, pools: Pools): Promise<ReachedStores>;
  /** Returns once no directory is pending. Throws only for trouble with a whole store, or with the ledger. */
  scan(ends: Ends, cataloguePath: string | undefined): Promise<void>;
  /** Brings the job's catalogue up to date with its outcomes. */
  feed(cataloguePath: string): Promise<void>;
}

export interface ScopedBatch {
  readonly sequence: number;
  readonly scope: string;
  readonly kind: TaskKind;
  readonly entries: Buffer;
  readonly outcomes: Buffer;
}

export interface MasterApi {
  pendingDirectories(afterId: number): Promise<PendingDirectory[]>;
  subdirectories(parentId: number, afterId: number): Promise<{ id: number; path: RelativePath }[]>;
  entryBatches(range: TaskRange): Promise<{ id: number; batch: Buffer }[]>;
  /** The job's next few, of any run. */
  outcomesAfter(sequence: number): Promise<ScopedBatch[]>;
  commit(step: ScanStep): Promise<void>;
}
