import type { OutcomeCounts } from './outcome.ts';

/**
 * `pending`, `dispatched`, then a result. `retry` takes a task back to `pending` and begins its next round; an
 * `unlisted` task becomes `replaced` instead, since its directory goes back to the scan.
 */
export type TaskState = 'pending' | 'dispatched' | 'succeed' | 'failed' | 'replaced';

export const DEFAULT_TASK_ENTRIES = 2000;

/**
 * `copy` tasks copy files and make directories. `stamp` tasks give directories their times, and wait until every
 * `copy` task has ended, since each new file changes its directory's time. An `unlisted` task stands for a directory
 * that the scan could not read; it is born with its outcome.
 */
export type TaskKind = 'copy' | 'directory-metadata' | 'unlisted';

export interface EncodedTask {
  readonly batch: Buffer;
  readonly entryCount: number;
  readonly fileCount: number;
  readonly sizeBytes: number;
}

export interface EncodedOutcomes {
  readonly batch: Buffer;
  readonly counts: OutcomeCounts;
}

/** The right to work on a task. The ledger refuses whatever comes with an older epoch. */
export interface Lease {
  readonly taskId: number;
  readonly epoch: number;
}

/** How much of a large file is durable in its temporary, and what it takes to go on from there. */
export interface Checkpoint {
  readonly offsetBytes: number;
  readonly sourceVersion: string;
  readonly crc32c: number;
  readonly crc64?: string;
  /** What a bucket needs in order to find its unfinished upload. */
  readonly upload?: string;
  /** The saved state of the MD5, in base64, where one is being computed. */
  readonly md5State?: string;
  /** Parts after `offsetBytes` that have begun, in order and with no gap between them. */
  readonly parts?: readonly Part[];
}

/** A range of a large file, and how much of it has been written. */
export interface Part {
  readonly offsetBytes: number;
  readonly lengthBytes: number;
  doneBytes: number;
  crc32c: number;
  crc64?: string;
}

export function savedBytesOf(checkpoint: Checkpoint | undefined): number {
  return (checkpoint?.parts ?? []).reduce((sum, part) => sum + part.doneBytes, checkpoint?.offsetBytes ?? 0);
}

/** What earlier attempts at a task may have left at the destination. */
export interface RecoveryState {
  /** Epochs that ended without tidying up, and may have a temporary for any entry. */
  readonly uncleanEpochs: readonly number[];
  /** Outcomes of groups that were synced, and perhaps renamed, but not recorded; oldest first. */
  readonly intents: readonly { readonly epoch: number; readonly batch: Buffer }[];
  readonly checkpoints: readonly { readonly epoch: number; readonly index: number; readonly checkpoint: Checkpoint }[];
}

export interface UncleanTask {
  readonly id: number;
  readonly entries: Buffer;
  readonly recovery: RecoveryState;
}

export interface RecordedBatch {
  readonly round: number;
  readonly batch: Buffer;
}

/** A task as the ledger holds it. */
export interface TaskRecord {
  readonly kind: TaskKind;
  readonly round: number;
  readonly entries: Buffer;
  /** Oldest first. */
  readonly recorded: readonly RecordedBatch[];
  /** The failed entries that a later run has dealt with. */
  readonly superseded: readonly number[];
}

/** All that a worker needs for one attempt at a task. */
export interface Attempt extends TaskRecord {
  readonly lease: Lease;
  /** An earlier attempt left one of its files for lack of room. */
  readonly isDeferred: boolean;
  readonly entryCount: number;
  readonly sizeBytes: number;
  readonly recovery: RecoveryState;
}

/** How an attempt that ends before its task does leaves the destination. Checkpointed files do not count. */
export interface CleanupResult {
  readonly cleanedEarlierEpochs: boolean;
  readonly mayHaveLeftTemporaries: boolean;
}

/** Names the file with which a run first tries its destination. */
export function probeTag(jobId: string): string {
  return `${jobId}-probe`;
}

/** Names an entry's temporary. No two attempts share one, in this home or any other. */
export function temporaryTag(jobId: string, { taskId, epoch }: Lease, index: number): string {
  return `${jobId}-${taskId}-${epoch}-${index}`;
}
