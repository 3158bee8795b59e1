// The calls between the worker and the threads that copy for it.

import type { Attempt, Checkpoint, Lease, PackedOutcomes, Tidiness } from '../model/task.ts';
import type { Ends } from '../stores/stores.ts';

/** One thread's share of an attempt: the `part`th of `parts` runs of its entries. */
export interface SliceOrder extends Ends {
  readonly jobId: string;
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

/** What is limited, each by the second. */
export type Ration = 'bytes' | 'files';

export interface CopierApi {
  copy(order: SliceOrder): Promise<SliceResult>;
  /** Stops every slice at its next chunk, keeping what it has done. */
  yieldAll(): void;
  setRates(perSecond: Record<Ration, number>): void;
}

export interface WorkerApi {
  grant(ration: Ration): Promise<number>;
  intend(lease: Lease, batch: Buffer): Promise<void>;
  record(lease: Lease, outcomes: PackedOutcomes): Promise<void>;
  checkpoint(lease: Lease, index: number, checkpoint: Checkpoint | undefined): Promise<void>;
}
