// The calls between the master and the thread that scans for it.

import type { JobSettings } from '../model/job.ts';
import type { Anchors } from '../model/run.ts';
import type { PendingDirectory, ScanStep, TaskRange } from '../model/scan.ts';
import type { ReachedStores } from '../stores/stores.ts';

export interface ScannerApi {
  reach(jobId: string, settings: JobSettings): Promise<ReachedStores>;
  /** Returns once no directory is pending. Throws only for trouble with the whole source, or with the ledger. */
  scan(settings: JobSettings, anchors: Anchors): Promise<void>;
}

export interface MasterApi {
  pendingDirectories(afterId: number): Promise<PendingDirectory[]>;
  entryBatches(range: TaskRange): Promise<{ id: number; batch: Buffer }[]>;
  commit(step: ScanStep): Promise<void>;
}
