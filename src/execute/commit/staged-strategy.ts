// The commit strategy for file systems. A copy is written to a temporary. A group of them is then committed in five
// steps: sync the temporaries, store the intents, rename, sync the directories, and record the outcomes. A crash between
// the intents and the record leaves enough in the ledger for the next attempt to recognise each renamed file.

import { encodeOutcomes } from '../../ledger/codecs/batches.ts';
import { isWriting } from '../../model/action.ts';
import type { Entry } from '../../model/entry.ts';
import { FerryError } from '../../model/ferry-error.ts';
import type { Metadata, TargetMetadata } from '../../model/metadata.ts';
import { failedOutcome, type Outcome } from '../../model/outcome.ts';
import { parentOf, type RelativePath } from '../../model/relative-path.ts';
import { savedBytesOf, type Checkpoint } from '../../model/task.ts';
import type { FileWriter, StagedDestination, SymbolicLink, WriteResult } from '../../stores/contract/destination.ts';
import type { SourceFile } from '../../stores/contract/source.ts';
import { NO_LINKS, temporaryFileName } from '../../stores/temporary-name.ts';
import { forEachConcurrently, NEVER_ABORTED } from '../../util/concurrency.ts';
import type { CopyResult, ShardContext, WorkItem } from '../context.ts';
import { LostOnDownloadError } from '../lost-on-download.ts';
import { mustBeNew } from '../overwrite-policy.ts';
import { copyFile, dropCheckpoint } from '../stream/file-copy.ts';
import { copyLink } from '../stream/link-copy.ts';
import { stagedLayout, type PartLayout } from '../stream/part-layout.ts';
import type { WholeFileTarget, WriteTarget } from '../stream/write-target.ts';
import { makeWay, needsGuard, withTrashed } from './replacement-guard.ts';
import { recoverTemporaries } from './staged-recovery.ts';
import { StagingDirectories } from './staging-directories.ts';
import type { CommitRemedies, CommitStrategy, PendingOutcome, Recovered, RecoveryRequest } from './strategy.ts';
import { discardTemporary, traitsOf } from './temporaries.ts';
import { WholeTemporaries } from './whole-temporaries.ts';
import { requireWritable } from './write-probe.ts';

export class StagedStrategy implements CommitStrategy, WriteTarget {
  readonly #context: ShardContext;
  readonly #destination: StagedDestination;
  readonly #staging: StagingDirectories | undefined;
  readonly #whole: WholeTemporaries | undefined;

  constructor(context: ShardContext, destination: StagedDestination) {
    this.#context = context;
    this.#destination = destination;
    if (destination.createWhole === undefined) return;
    this.#staging = new StagingDirectories(context, destination);
    this.#whole = new WholeTemporaries(context, destination, this.#staging);
  }

  recover(request: RecoveryRequest): Promise<Recovered> {
    return recoverTemporaries(this.#context, this.#destination, request);
  }

  write(item: WorkItem, wholeTarget: WholeFileTarget | undefined = this.#whole): Promise<CopyResult> {
    if (item.entry.kind === 'symlink') return copyLink(this.#context, item, this);
    return copyFile(this.#context, item, this, item.mustStream ? undefined : wholeTarget);
  }

  layoutOf(file: SourceFile): PartLayout {
    return stagedLayout(this.#context, file);
  }

  create(item: WorkItem, file: SourceFile, target: TargetMetadata | undefined): Promise<FileWriter> {
    return this.#destination.create(
      item.temporary,
      file.sizeBytes,
      file.isRemoved ? NEVER_ABORTED : this.#context.signal,
      traitsOf(this.#context.settings, item.entry, file, target),
    );
  }

  resume(
    item: WorkItem,
    file: SourceFile,
    target: TargetMetadata | undefined,
    checkpoint: Checkpoint,
  ): Promise<FileWriter> {
    const writtenBytes = savedBytesOf(checkpoint);
    const traits = traitsOf(this.#context.settings, item.entry, file, target);
    return this.#destination.resume(
      item.temporary,
      writtenBytes,
      file.sizeBytes - writtenBytes,
      this.#context.signal,
      traits,
    );
  }

  async createLink(item: WorkItem, link: SymbolicLink): Promise<WriteResult> {
    if (this.#destination.createLink === undefined) throw new FerryError('unsupported', NO_LINKS);
    // A bucket lists a link as a file.
    item.temporary = { ...item.temporary, isLink: true };
    return this.#destination.createLink(item.temporary, link, this.#context.signal);
  }

  async abandon(item: WorkItem): Promise<void> {
    await discardTemporary(this.#context, this.#destination, item);
    await dropCheckpoint(this.#context, item);
  }

  mayHavePublished(item: WorkItem): boolean {
    return item.isInDoubt;
  }

  async commit(group: readonly PendingOutcome[], remedies: CommitRemedies): Promise<Buffer | undefined> {
    const destination = this.#destination;
    // If the mount has gone, these files were written to the disk beneath it.
    await destination.check(NEVER_ABORTED);
    await this.#sync(group);
    const damaged = (await this.#whole?.findDamaged(group)) ?? [];
    for (const pending of damaged) await this.#writeAgain(pending, remedies);
    await this.#sync(damaged);
    const written = group.filter(({ item }) => item.isWritten);
    let unchangedIntents: Buffer | undefined;
    if (written.length > 0) {
      const intents = written.map(({ outcome }) => outcome as Outcome);
      const batch = encodeOutcomes(intents);
      const claims = new Map((await this.#context.storeIntents(batch)).map((claim) => [claim.index, claim]));
      for (const { item } of claims.size > 0 ? written : []) item.claim = claims.get(item.index);
      await this.#staging?.publishComplete(written);
      await forEachConcurrently(
        written.filter(({ item }) => item.isWritten),
        destination.capabilities.concurrency,
        (pending) => this.#publish(pending, remedies),
      );
      if (group.every(({ outcome }, index) => outcome === intents[index])) unchangedIntents = batch;
    }
    const writes = group.filter(({ item }) => isWriting(item.action));
    if (writes.length > 0) await destination.syncDirectories(await this.#changedDirectories(writes), NEVER_ABORTED);
    return unchangedIntents;
  }

  /**
   * After a failed sync the kernel may have dropped the data, so no temporary of the group can be trusted. One whose source
   * is gone is kept all the same, since it is better than nothing.
   */
  async rollBack(group: readonly PendingOutcome[]): Promise<void> {
    this.#context.noteOrphanedTemporary();
    for (const { item, outcome } of group) {
      if (!item.isWritten) continue;
      if (!outcome?.details?.isOnlyCopy) await this.abandon(item).catch(() => {});
      else
        await this.#destination
          .publish(item.temporary, NEVER_ABORTED, true)
          .catch(() => this.#rescue(item))
          .catch(() => {});
    }
  }

  async finish(): Promise<void> {
    await this.#staging?.removeUnpublished();
  }

  makeDirectory(path: RelativePath): Promise<void> {
    return this.#destination.makeDirectory(path, this.#context.signal);
  }

  setDirectoryMetadata(path: RelativePath, mtimeUs: number, target: TargetMetadata | undefined): Promise<Metadata[]> {
    return this.#destination.setDirectoryMetadata(path, mtimeUs, this.#context.signal, target);
  }

  requireWritable(entry: Entry, error: unknown, signal: AbortSignal): Promise<void> {
    return requireWritable({ ...this.#context, signal }, this.#destination, entry, error);
  }

  async #sync(group: readonly PendingOutcome[]): Promise<void> {
    const temporaries = group.filter(({ item }) => item.isWritten).map(({ item }) => item.temporary);
    const changed = group.filter(({ item }) => item.hasNewMetadata).map(({ item }) => item.entry.path);
    if (temporaries.length + changed.length > 0) await this.#destination.syncFiles(temporaries, NEVER_ABORTED, changed);
  }

  async #writeAgain(pending: PendingOutcome, remedies: CommitRemedies): Promise<void> {
    const { item } = pending;
    await this.abandon(item);
    item.isWritten = false;
    item.mustStream = true;
    const outcome = await remedies.repeat(item);
    pending.outcome = { ...outcome, tries: outcome.tries + 1 };
  }

  async #publish(pending: PendingOutcome, remedies: CommitRemedies): Promise<void> {
    const { item } = pending;
    try {
      if (needsGuard(this.#context, item)) await this.#makeWay(pending);
      await this.#destination.publish(
        item.temporary,
        NEVER_ABORTED,
        mustBeNew(this.#context.settings, item.hasBadCopy),
      );
    } catch (error) {
      pending.outcome = pending.outcome?.details?.isOnlyCopy
        ? failedOutcome(item.index, item.entry, new LostOnDownloadError(error, await this.#rescue(item)), Date.now())
        : await remedies.afterPublishError(item, error);
    }
    item.isWritten = false;
  }

  /** Gives the temporary a name that no clean-up removes, and returns that name. */
  async #rescue(item: WorkItem): Promise<string | undefined> {
    const tag = `rescued-${item.temporary.tag}`;
    const isRescued = await this.#destination.takeOver(item.temporary, tag, NEVER_ABORTED);
    return isRescued ? temporaryFileName(tag) : undefined;
  }

  /** A changed copy must be safe in the trash before its name is given away. */
  async #makeWay(pending: PendingOutcome): Promise<void> {
    const { item } = pending;
    await makeWay(this.#context, item, pending.outcome as Outcome, NEVER_ABORTED);
    if (item.trashed?.path !== undefined)
      await this.#destination.syncDirectories([parentOf(item.trashed.path)], NEVER_ABORTED);
    pending.outcome = withTrashed(pending.outcome as Outcome, item);
  }

  async #changedDirectories(writes: readonly PendingOutcome[]): Promise<Set<RelativePath>> {
    const directories = new Set<RelativePath>();
    for (const { item, outcome } of writes) {
      const { path, kind } = item.entry;
      for (const renamed of item.renamed ?? []) directories.add(parentOf(renamed));
      // A directory that has lost a subdirectory is synced when it gets its metadata.
      if (outcome?.status !== 'done' || item.entry.mark === 'trash') continue;
      if (kind !== 'directory') directories.add(parentOf(path));
      else if (await this.#isDirectory(path)) directories.add(path);
    }
    return directories;
  }

  /** `make-directory` is done even if it could not make the directory, because `set-metadata` reports that failure. */
  async #isDirectory(path: RelativePath): Promise<boolean> {
    const found = await this.#destination.stat(path, NEVER_ABORTED).catch(() => undefined);
    return found?.kind === 'directory';
  }
}
