import type { ThreadRateLimiter } from '../limits/thread-rate-limiter.ts';
import type { Entry } from '../model/entry.ts';
import type { JobSettings } from '../model/job.ts';
import type { Outcome } from '../model/outcome.ts';
import type { Checkpoint } from '../model/task.ts';
import { KIB } from '../model/units.ts';
import type { AbsenceProver } from '../stores/absence.ts';
import type { Source, TemporaryName } from '../stores/contract.ts';
import type { Stores } from '../stores/open.ts';
import type { BufferPool } from '../util/buffer-pool.ts';
import type { EventLoopYielder } from '../util/event-loop-yielder.ts';
import type { Semaphore } from '../util/semaphore.ts';
import type { AccessGuard } from './access-guard.ts';
import type { LeaseGuard } from './lease-guard.ts';
import type { WaitTimes } from './wait-times.ts';

/** Read, hashed and written while it is still in the processor's cache. */
export const CHUNK_BYTES = 512 * KIB;

/** What all the copies of one slice of a task share. */
export interface TransferContext extends Stores {
  readonly settings: JobSettings;
  /** The destination's folders, for reading. They are opened when they are first needed. */
  copies(): Promise<readonly Source[]>;
  readonly absence: AbsenceProver;
  readonly access: AccessGuard;
  readonly probeName: TemporaryName;
  readonly recordsMd5: boolean;
  readonly hasRivals: boolean;
  /** Checked before each write to the destination. */
  readonly leaseGuard: LeaseGuard;
  readonly byteLimiter: ThreadRateLimiter;
  readonly fileLimiter: ThreadRateLimiter;
  /** Of `CHUNK_BYTES` each. */
  readonly buffers: BufferPool;
  /** Of `BLOCK_BYTES` each. */
  readonly blocks: BufferPool;
  /** For the bytes of uploads that wait in memory. */
  readonly memory: Semaphore;
  readonly yielder: EventLoopYielder;
  readonly waits: WaitTimes;
  /** When the thread had opened its stores, by `performance.now()`. */
  readonly openedMs: number;
  /** Fires when the task must yield. */
  readonly signal: AbortSignal;
  saveCheckpoint(index: number, checkpoint: Checkpoint | undefined): Promise<void>;
  /** Stores that a file is about to get its name. */
  forewarn(outcome: Outcome): Promise<void>;
  /** Hears of a temporary that could not be removed. */
  noteOrphanedTemporary(): void;
}

/** One file on its way. */
export interface FileItem {
  readonly index: number;
  readonly entry: Entry;
  readonly temporary: TemporaryName;
  /** A crash or a lost reply may have left an unrecorded copy, which must not pass for a file that was there. */
  mustCopy: boolean;
  /** What the destination holds under its name is a copy that did not pass its audit. This outlasts the run. */
  hasBadCopy: boolean;
  /** How often earlier attempts at its task have finished a temporary for it. */
  readonly timesStaged: number;
  /** Its temporary is finished, and waits to be published. */
  isStaged?: boolean;
  /** As the ledger has it. While there is one, the temporary is kept. */
  checkpoint: Checkpoint | undefined;
}
