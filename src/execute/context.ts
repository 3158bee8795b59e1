// What the handlers of actions work with.

import type { ThreadRateLimiter } from '../limits/thread-rate-limiter.ts';
import type { Action } from '../model/action.ts';
import type { Entry } from '../model/entry.ts';
import type { LinkTarget } from '../model/hard-links.ts';
import type { JobSettings } from '../model/job.ts';
import type { Outcome, TrashedFile } from '../model/outcome.ts';
import type { RelativePath } from '../model/relative-path.ts';
import type { StoreProfiles } from '../model/store-profile.ts';
import type { Checkpoint, Lease, NameClaim } from '../model/task.ts';
import { KIB } from '../model/units.ts';
import type { AbsenceProver } from '../stores/absence.ts';
import type { Destination, ExpectedTemporary, TemporaryName } from '../stores/contract/destination.ts';
import type { Source } from '../stores/contract/source.ts';
import type { VersionSpan } from '../stores/contract/store.ts';
import type { MetadataComparison } from '../stores/metadata-comparison.ts';
import type { MetadataTargets } from '../stores/metadata-targets.ts';
import type { BufferPool } from '../util/buffer-pool.ts';
import type { EventLoopYielder } from '../util/event-loop-yielder.ts';
import type { Semaphore } from '../util/semaphore.ts';
import type { LeaseGuard } from './lease-guard.ts';
import type { MetadataGuard } from './metadata-guard.ts';
import type { MetadataRecorder } from './metadata-recorder.ts';
import type { WaitTimes } from './wait-times.ts';

/** A chunk of this size is read, hashed and written while it is still in the processor's cache. */
export const CHUNK_BYTES = 512 * KIB;

/** How one thread is held to the worker's limits and leases, and how it reports what it waits for. */
export interface ThreadControls {
  readonly byteLimiter: ThreadRateLimiter;
  readonly fileLimiter: ThreadRateLimiter;
  /** Must be checked before each write to the destination. */
  readonly leaseGuard: LeaseGuard;
  readonly waits: WaitTimes;
}

/** What all the shards on one thread share. */
export interface ThreadResources extends ThreadControls {
  readonly source: Source;
  readonly destination: Destination;
  /** Each destination folder, opened as a source so that copies can be read. They are opened at the first call. */
  destinationReaders(): Promise<readonly Source[]>;
  readonly profiles: StoreProfiles;
  readonly targets: MetadataTargets;
  readonly comparison: MetadataComparison;
  /** Buffers of `CHUNK_BYTES`. */
  readonly buffers: BufferPool;
  /** Page-aligned buffers of `BLOCK_BYTES`, for large files. */
  readonly blocks: BufferPool;
  /** Limits the bytes of uploads that wait in memory. */
  readonly uploadMemory: Semaphore;
  readonly yielder: EventLoopYielder;
  /** When the thread finished opening its stores, by `performance.now()`. */
  readonly openedMs: number;
}

/** What all the entries of one shard share. */
export interface ShardContext extends ThreadResources {
  readonly settings: JobSettings;
  readonly jobId: string;
  readonly lease: Lease;
  /** All the entries of the task. */
  readonly entries: readonly Entry[];
  /** No other shard works on the task. */
  readonly isOnlyShard: boolean;
  readonly absence: AbsenceProver;
  /** Proves that the source lacks what is to go to the trash, or what a move starts from. */
  readonly deletions: AbsenceProver;
  readonly guard: MetadataGuard;
  readonly recorder: MetadataRecorder;
  readonly runNumber: number;
  /** The run's folder in the trash, as `JOBID/RUN`. */
  readonly trashFolder: string;
  /** Another job copies from another source into the same folder, and this job must not replace its files. */
  readonly hasRivals: boolean;
  /** The temporary that tests whether the destination takes any write at all. */
  readonly probeName: TemporaryName;
  readonly recordsMd5: boolean;
  /** For each directory of a server from which a small file has been read, whether the server has removed any such file. */
  readonly mailboxes: Map<RelativePath, boolean>;
  /** With a shared ledger, another worker may take the task over while this one is frozen or cut off. */
  readonly isLedgerShared: boolean;
  /** Fires when the shard must stop. */
  readonly signal: AbortSignal;
  /** Stores a large file's progress in the ledger, or with undefined removes it. */
  saveCheckpoint(index: number, checkpoint: Checkpoint | undefined): Promise<void>;
  /** Stores a batch of intents in the ledger. With `hasRivals`, it returns their claims on these names. */
  storeIntents(batch: Buffer): Promise<readonly NameClaim[]>;
  /** Returns the copy that the job has made under another name of the file with this key. */
  findLinkTarget(linkKey: string): Promise<LinkTarget | undefined>;
  /** Notes that a temporary could not be removed, so that a later attempt or `clean` tries again. */
  noteOrphanedTemporary(): void;
}

/** One entry of a shard, with its action and the state of its copy. */
export interface WorkItem {
  /** The entry's index in its task. */
  readonly index: number;
  readonly entry: Entry;
  readonly action: Action;
  temporary: TemporaryName;
  /** `retry` has reopened the task. */
  readonly isRetry: boolean;
  /** How often earlier attempts at the task have stored an intent for this entry. */
  readonly intentCount: number;
  /** A crash or a lost reply may have left an unrecorded copy, which must not be taken for a file that was there before. */
  isInDoubt: boolean;
  /** The destination holds a bad copy under the entry's name. The outcome records this for later runs. */
  hasBadCopy: boolean;
  /** This attempt has written and verified the copy. It is still to be committed. */
  isWritten: boolean;
  /** The copy was written in one step, and is still to be read back with its group. */
  awaitedReadBack?: ExpectedTemporary;
  /** That has failed, so the next try streams the file, and reads it back by itself. */
  mustStream?: boolean;
  /** The checkpoint as the ledger has it. While there is one, the temporary or the upload is kept. */
  checkpoint: Checkpoint | undefined;
  claim?: NameClaim;
  /** A copy by the server has failed, so the next try reads and uploads the file. */
  avoidsServerCopy?: boolean;
  /** As in `UploadOptions`. */
  readonly leftOutVersions?: VersionSpan;
  /** The entry is a symbolic link, and a local destination has a file of its name. Another link may lead to that file. */
  isLinkOverFile?: boolean;
  /** A changed copy has gone to the trash, to make way for the new one. */
  trashed?: TrashedFile;
  /** The entry has other names, and its copy cannot be a hard link to theirs. */
  isUnlinked?: boolean;
  /** The action has changed the metadata of an existing copy, which is still to be synced. */
  hasNewMetadata?: boolean;
  /** The paths that the action has renamed a file from and to. Their directories are still to be synced. */
  renamed?: readonly RelativePath[];
}

/** The fields of an outcome that describe a copy which has been written. */
export type CopyResult = Pick<
  Outcome,
  'sizeBytes' | 'mtimeUs' | 'verification' | 'checksum' | 'identity' | 'details' | 'metadata'
> &
  Partial<Pick<Outcome, 'reason'>>;
