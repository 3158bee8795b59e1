// A commit strategy holds everything that the engine does differently for the two kinds of destination. Both strategies
// keep the same promises: a real name never stands for a partial file, the ledger never records more than is durable,
// and the next attempt can tell what a crash has left.

import type { Entry } from '../../model/entry.ts';
import type { Loss, Metadata, TargetMetadata } from '../../model/metadata.ts';
import type { Outcome } from '../../model/outcome.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { Checkpoint, RecoveryState } from '../../model/task.ts';
import type { CopyResult, ShardContext, WorkItem } from '../context.ts';
import type { WholeFileTarget } from '../stream/write-target.ts';

/** For how many milliseconds a group waits for more files. `limited` applies while a rate limit sets the pace. */
export interface GroupWaits {
  readonly unlimited: number;
  readonly limited: number;
}

export interface CommitStrategy {
  /** It is absent if the usual times apply. */
  readonly groupWaitMs?: GroupWaits;
  /** Takes over or removes what earlier attempts at the task have left at the destination. */
  recover(request: RecoveryRequest): Promise<Recovered>;
  /**
   * Makes one try at writing and verifying a copy. Returns undefined if the destination has every version already.
   * With `wholeTarget`, a small file goes there instead.
   */
  write(item: WorkItem, wholeTarget?: WholeFileTarget): Promise<CopyResult | undefined>;
  /** The memory that the item's copy takes until its group is committed. */
  bytesHeldFor?(item: WorkItem): number;
  /** Removes what has been written for an entry, and its checkpoint. */
  abandon(item: WorkItem): Promise<void>;
  /** Whether a file that has taken the entry's name may be ferry's own copy, from a try that seemed to fail. */
  mayHavePublished(item: WorkItem): boolean;
  /** Gives such a copy the tags, which are set after its content. Returns what it still lacks. */
  completeAdopted?(item: WorkItem): Promise<Loss[]>;
  /**
   * Makes a group's copies durable under their real names, after which their outcomes may be recorded. If the outcomes
   * have been encoded as intents and none has changed, it returns that batch, which saves encoding them again.
   */
  commit(group: readonly PendingOutcome[], remedies: CommitRemedies): Promise<Buffer | undefined>;
  /** Removes the unpublished copies of a group whose commit failed. It throws nothing. */
  rollBack(group: readonly PendingOutcome[]): Promise<void>;
  /** Cleans up after the shard's last group. It throws nothing. */
  finish?(): Promise<void>;
  makeDirectory(path: RelativePath): Promise<void>;
  /** Says that `setDirectoryMetadata` is about to be called for these directories. */
  prepareDirectories?(paths: readonly RelativePath[]): Promise<void>;
  /** Returns the metadata that the directory then has in each destination folder that keeps it. */
  setDirectoryMetadata(path: RelativePath, mtimeUs: number, target: TargetMetadata | undefined): Promise<Metadata[]>;
  /** For an entry that is about to fail with `error`. Throws a store-wide error if no other file could be written either. */
  requireWritable(entry: Entry, error: unknown, signal: AbortSignal): Promise<void>;
}

/** The context of an action's handler. */
export interface ActionContext extends ShardContext {
  readonly strategy: CommitStrategy;
}

/** An outcome that waits for its group to be committed. */
export interface PendingOutcome {
  readonly item: WorkItem;
  /** It becomes undefined if the copy is lost before it is published. The task then stays unfinished, and is taken again. */
  outcome: Outcome | undefined;
}

/** What a strategy can do about one file of a group, without failing the others. */
export interface CommitRemedies {
  /** Returns the outcome of a copy that could not be published, or undefined if it is to be copied again. */
  afterPublishError(item: WorkItem, error: unknown): Promise<Outcome | undefined>;
  /** Carries out the entry's action once more, and returns its outcome. */
  repeat(item: WorkItem): Promise<Outcome>;
}

export interface RecoveryRequest {
  readonly recovery: RecoveryState;
  /** The entries that this shard works on. */
  readonly indices: readonly number[];
}

/** Both maps are by the entry's index. */
export interface Recovered {
  /** Files that an earlier attempt finished, and that are proven to have their real names. */
  readonly adopted: ReadonlyMap<number, Outcome>;
  /** Large files that this attempt has taken over, and will continue. */
  readonly checkpoints: ReadonlyMap<number, Checkpoint>;
}

export const NOTHING_RECOVERED: Recovered = { adopted: new Map(), checkpoints: new Map() };
