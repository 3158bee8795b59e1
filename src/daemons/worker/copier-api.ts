// The calls between the worker and the threads that copy for it.

import type { WaitedMs } from '../../execute/wait-times.ts';
import type { Attempt, Checkpoint, Lease, EncodedOutcomes, CleanupResult } from '../../model/task.ts';
import type { StoreConfig } from '../../stores/open.ts';

/** One thread's share of an attempt: the `part`th of `parts` runs of its entries. */
export interface ShardRequest extends StoreConfig {
  readonly jobId: string;
  readonly attempt: Attempt;
  readonly part: number;
  readonly parts: number;
  readonly maxConcurrency: number;
  readonly recordsMd5: boolean;
  /** Other workers may take the task over. */
  readonly hasRivals: boolean;
}

export interface ShardResult extends CleanupResult {
  /** What stopped it, if that was neither an order to yield nor a lost lease. */
  readonly outage: string | undefined;
  /** Why it left a file for later, which fitted nowhere. */
  readonly shortage?: string;
}

/** What is limited, each by the second. */
export type LimitKind = 'bytes' | 'files';

export interface CopierApi {
  /** Throws unless both stores can be reached from here. */
  look(ends: StoreConfig): Promise<void>;
  copy(order: ShardRequest): Promise<ShardResult>;
  /** Stops every slice at its next chunk, keeping what it has done. */
  yieldAll(): void;
  setRates(perSecond: Record<LimitKind, number>): void;
}

export interface WorkerApi {
  grant(ration: LimitKind): Promise<number>;
  /** For how many milliseconds the worker is sure to keep its leases. */
  leaseGuard(): Promise<number>;
  storeIntent(lease: Lease, batch: Buffer): Promise<void>;
  record(lease: Lease, outcomes: EncodedOutcomes, waited: WaitedMs): Promise<void>;
  checkpoint(lease: Lease, index: number, checkpoint: Checkpoint | undefined, waited: WaitedMs): Promise<void>;
}
