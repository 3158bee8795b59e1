// The calls between the worker and the threads that copy for it.

import type { JobSettings } from '../model/job.ts';
import type { Anchors } from '../model/run.ts';
import type { Attempt, Checkpoint, Lease, PackedOutcomes, Tidiness } from '../model/task.ts';

/** One thread's share of an attempt: the `part`th of `parts` runs of its entries. */
export interface SliceOrder {
  readonly jobId: string;
  readonly settings: JobSettings;
  readonly anchors: Anchors;
  readonly attempt: Attempt;
  readonly part: number;
  readonly parts: number;
  readonly maxLanes: number;
  readonly recordsMd5: boolean;
}

export interface SliceResult extends Tidiness {
  /** What stopped it, if that was neither an order to yield nor a lost lease. */
  readonly trouble: string | undefined;
}

export interface CopierApi {
  copy(order: SliceOrder): Promise<SliceResult>;
  /** Stops every slice at its next chunk, keeping what it has done. */
  yieldAll(): void;
  setRate(bytesPerSecond: number): void;
}

export interface WorkerApi {
  grant(): Promise<number>;
  intend(lease: Lease, batch: Buffer): Promise<void>;
  record(lease: Lease, outcomes: PackedOutcomes): Promise<void>;
  checkpoint(lease: Lease, index: number, checkpoint: Checkpoint | undefined): Promise<void>;
}
