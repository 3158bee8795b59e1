// The calls between the worker and the threads that copy for it.

import type { WaitedMs } from '../../execute/wait-times.ts';
import type { Attempt, Checkpoint, Lease, PackedOutcomes, Tidiness } from '../../model/task.ts';
import type { Ends } from '../../stores/open.ts';

/** One thread's share of an attempt: the `part`th of `parts` runs of its entries. */
export interface SliceOrder extends Ends {
  readonly jobId: string;
  readonly attempt: Attempt;
  readonly part: number;
  readonly parts: number;
  readonly maxLanes: number;
  readonly recordsMd5: boolean;
  /** Other workers may take the task over. */
  readonly hasRivals: boolean;
}

export interface SliceResult extends Tidiness {
  /** What stopped it, if that was neither an order to yield nor a lost lease. */
  readonly trouble: string | undefined;
  /** Why it left a file for later, which fitted nowhere. */
  readonly shortage?: string;
}

/** What is limited, each by the second. */
export type Ration = 'bytes' | 'files';

export interface CopierApi {
  /** Throws unless both stores can be reached from here. */
  look(ends: Ends): Promise<void>;
  copy(order: SliceOrder): Promise<SliceResult>;
  /** Stops every slice at its next chunk, keeping what it has done. */
  yieldAll(): void;
  setRates(perSecond: Record<Ration, number>): void;
}

export interface WorkerApi {
  grant(ration: Ration): Promise<number>;
  /** For how many milliseconds the worker is sure to keep its leases. */
  permit(): Promise<number>;
  intend(lease: Lease, batch: Buffer): Promise<void>;
  record(lease: Lease, outcomes: PackedOutcomes, waited: WaitedMs): Promise<void>;
  checkpoint(lease: Lease, index: number, checkpoint: Checkpoint | undefined, waited: WaitedMs): Promise<void>;
}
