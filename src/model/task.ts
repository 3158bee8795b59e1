// A run's work is divided into tasks. This file says what a task is, and what one attempt at it needs and leaves.

import type { LinkTarget } from './hard-links.ts';
import type { OutcomeCounts } from './outcome-counts.ts';

export const DEFAULT_TASK_ENTRIES = 2000;

/**
 * The phases of each pass of a run, in order. The first starts during the scan. Each later one starts only when the scan and all
 * tasks of earlier phases have ended.
 *
 * - `copy` copies files and makes directories.
 * - `move` renames the copies of files that the source has renamed. It also makes the first new name of a file with several
 *   names, since the `copy` phase may have shown by then that an older name has a copy to link to.
 * - `hard-link` makes all further names of such a file.
 * - `trash` moves to the trash what the source does not have. Its tasks are made only when the moves are done, and
 *   wait until `maxDeletePercent` or the operator has approved them.
 * - `remove-directory` removes the directories that the source does not have, now that they are empty.
 * - `directory-metadata` sets the time and metadata of directories. It must come last, because every new file changes
 *   the time of its directory, and a directory without write permission takes no files.
 */
export const RUN_PHASES = ['copy', 'move', 'hard-link', 'trash', 'remove-directory', 'directory-metadata'] as const;
export type RunPhase = (typeof RUN_PHASES)[number];

/** The phases whose tasks write the source's files to the destination. */
export const WRITE_PHASES = ['copy', 'move', 'hard-link'] as const satisfies readonly RunPhase[];
export type WritePhase = (typeof WRITE_PHASES)[number];

export const TRASH_PHASES: readonly RunPhase[] = ['trash', 'remove-directory'];

/**
 * A task belongs to one phase. The exception is an `unlisted` task, which records a directory that the scan could not
 * read. It is created with its outcome, and no worker ever sees it.
 */
export type TaskKind = RunPhase | 'unlisted';

/**
 * A task goes from `pending` through `dispatched` to its result. `retry` makes a failed task `pending` again, in a new
 * round. A failed `unlisted` task becomes `replaced` instead, since its directory goes back to the scan.
 */
export type TaskState = 'pending' | 'dispatched' | 'succeed' | 'failed' | 'replaced';

/** A task's entries as one stored batch, with their totals. */
export interface EncodedTask {
  readonly batch: Buffer;
  readonly entryCount: number;
  readonly fileCount: number;
  readonly sizeBytes: number;
}

/** Outcomes as one stored batch, with what they add to the run's counters. */
export interface EncodedOutcomes {
  readonly batch: Buffer;
  readonly counts: OutcomeCounts;
  /** Present if the destination is a local disk. A file there with a later change time has been touched since. */
  readonly committedMs?: number;
  readonly linkTargets?: readonly LinkTarget[];
}

/** Another job has copied a file from another source to the name that an entry is to get. */
export interface NameClaim {
  /** The entry's index in its task. */
  readonly index: number;
  readonly jobName: string;
  /** The other job is writing the file just now, so it may not be visible yet. */
  readonly isInFlight: boolean;
  /** The other job has put the file into a pack, or may be doing so. No lookup of the name shows it. */
  readonly isPacked: boolean;
}

/** The right to work on a task. The ledger refuses any write that comes with an older epoch. */
export interface Lease {
  readonly taskId: number;
  readonly epoch: number;
}

/** How much of a large file is durable at the destination, and what is needed to continue from there. */
export interface Checkpoint {
  /** All bytes before this offset are durable. The checksums cover those bytes. */
  readonly offsetBytes: number;
  /** The `version` of the source file that was being read. A different version starts from the beginning. */
  readonly sourceVersion: string;
  readonly crc32c: number;
  readonly crc64?: string;
  /** What an object destination needs in order to find its unfinished upload. */
  readonly upload?: string;
  /** The saved state of the MD5, in base64, if one is being computed. */
  readonly md5State?: string;
  /** The parts after `offsetBytes` that have been started, in order and with no gap between them. */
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
  /** Epochs that ended without cleaning up. Each may have left a temporary for any entry. */
  readonly uncleanEpochs: readonly number[];
  /** Outcomes of files that were synced, and perhaps published, but not recorded. The oldest come first. */
  readonly intents: readonly { readonly epoch: number; readonly batch: Buffer }[];
  readonly checkpoints: readonly { readonly epoch: number; readonly index: number; readonly checkpoint: Checkpoint }[];
}

/** A task that may have temporaries or unfinished uploads at the destination. */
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
  /** The batches of outcomes that have been recorded, oldest first. */
  readonly recorded: readonly RecordedBatch[];
  /** The indices of the failed entries that a later run has dealt with. */
  readonly superseded: readonly number[];
  /** The indices of the entries that a later pass of the same run has given a new outcome. */
  readonly replaced: readonly number[];
}

/** Everything that a worker needs for one attempt at a task. */
export interface Attempt extends TaskRecord {
  readonly lease: Lease;
  /** An earlier attempt put the task back because one of its files did not fit at the destination. */
  readonly isDeferred: boolean;
  readonly entryCount: number;
  readonly sizeBytes: number;
  readonly recovery: RecoveryState;
}

/** Whether an attempt that ended before its task did has left temporaries. Those with a checkpoint do not count. */
export interface CleanupResult {
  readonly cleanedEarlierEpochs: boolean;
  readonly mayHaveLeftTemporaries: boolean;
}

/** The tag in the name of the test file that a run writes when it probes its destination. */
export function probeTag(jobId: string): string {
  return `${jobId}-probe`;
}

/** The tag in the name of an entry's temporary. No two attempts share one, in this home or in any other. */
export function temporaryTag(jobId: string, { taskId, epoch }: Lease, index: number): string {
  return `${jobId}-${taskId}-${epoch}-${index}`;
}

/** The tag in the name of the temporary of an attempt's packs, which are written one at a time. */
export function packTag(jobId: string, { taskId, epoch }: Lease): string {
  return `${jobId}-${taskId}-${epoch}-pack`;
}
