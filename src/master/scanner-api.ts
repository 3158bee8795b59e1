// The calls between the master and the threads that scan for it.

import type { JobSettings } from '../model/job.ts';
import type { Pools } from '../model/pools.ts';
import type { RelativePath } from '../model/relative-path.ts';
import type { Anchors } from '../model/run.ts';
import type { PendingDirectory, ScanStep, TaskRange } from '../model/scan.ts';
import type { TaskKind } from '../model/task.ts';
import type { Ends, ReachedStores } from '../stores/stores.ts';

/** By id, of directories that are to be tried again. */
export type FailedAttempts = ReadonlyMap<number, number>;

export interface ScannerApi {
  reach(jobId: string, settings: JobSettings, known: Anchors | undefined, pools: Pools): Promise<ReachedStores>;
  /** Feeds the catalogue, and has it forget the files of a destination that was emptied. */
  prepare(ends: Ends, cataloguePath: string): Promise<void>;
  /** One round over the pending directories. Throws only for trouble with a whole store, or with the ledger. */
  scan(ends: Ends, cataloguePath: string | undefined, earlier: FailedAttempts): Promise<FailedAttempts>;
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
  takeDirectories(hasCommitted: boolean): Promise<PendingDirectory[]>;
  subdirectories(parentId: number, afterId: number): Promise<{ id: number; path: RelativePath }[]>;
  entryBatches(range: TaskRange): Promise<{ id: number; batch: Buffer }[]>;
  /** The job's next few, of any run. */
  outcomesAfter(sequence: number): Promise<ScopedBatch[]>;
  commit(step: ScanStep): Promise<void>;
}
