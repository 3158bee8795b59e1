// The commit strategy for buckets. An object is durable and has its name as soon as its upload finishes, so a group
// needs no further step. In return, the intent must be stored before the upload, and an upload that seemed to fail may
// have replaced the object all the same.

import { decodeEntries } from '../../ledger/codecs/batches.ts';
import { FerryError, hasKind, isStoreWide } from '../../model/ferry-error.ts';
import type { ObjectHeaders, Tags } from '../../model/headers.ts';
import { copiesOnServer } from '../../model/job-policy.ts';
import { mayKeepCopy } from '../../model/job.ts';
import { isBucket } from '../../model/location.ts';
import type { Loss, Metadata, TargetMetadata } from '../../model/metadata.ts';
import { basicOutcome, entryAt } from '../../model/outcome.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import { savedBytesOf, type Checkpoint, type UncleanTask } from '../../model/task.ts';
import type {
  FileWriter,
  ObjectDestination,
  SymbolicLink,
  UploadOptions,
  WriteResult,
} from '../../stores/contract/destination.ts';
import type { SourceFile } from '../../stores/contract/source.ts';
import { forEachConcurrently, NEVER_ABORTED } from '../../util/concurrency.ts';
import { CHUNK_BYTES, type CopyResult, type ShardContext, type WorkItem } from '../context.ts';
import { mustBeNew } from '../overwrite-policy.ts';
import { formatReported } from '../stream/digest.ts';
import { copyFile, dropCheckpoint } from '../stream/file-copy.ts';
import { copyLink } from '../stream/link-copy.ts';
import { isReadInOrder, uploadLayout, type PartLayout } from '../stream/part-layout.ts';
import { copyTags } from '../stream/tags.ts';
import { copyVersions } from '../stream/versions.ts';
import type { WholeFileTarget, WriteTarget } from '../stream/write-target.ts';
import { IntentBatcher } from './intent-batcher.ts';
import { makeWay, needsGuard } from './replacement-guard.ts';
import type { CommitStrategy, Recovered, RecoveryRequest } from './strategy.ts';

export class ObjectStrategy implements CommitStrategy, WriteTarget {
  readonly #context: ShardContext;
  readonly #destination: ObjectDestination;
  readonly #intents: IntentBatcher;
  readonly #copiesOnServer: boolean;

  constructor(context: ShardContext, destination: ObjectDestination) {
    this.#context = context;
    this.#destination = destination;
    this.#copiesOnServer = copiesOnServer(context.settings, context.profiles);
    this.#intents = new IntentBatcher((batch) => context.storeIntents(batch));
  }

  /** A bucket cannot prove which upload made an object, so no finished file is adopted. Unfinished uploads continue. */
  async recover({ recovery, indices }: RecoveryRequest): Promise<Recovered> {
    const checkpoints = new Map<number, Checkpoint>();
    for (const { index, checkpoint } of recovery.checkpoints) {
      if (!indices.includes(index)) continue;
      const resumable = checkpoint.upload === undefined ? undefined : checkpoint;
      await this.#context.saveCheckpoint(index, resumable);
      if (resumable !== undefined) checkpoints.set(index, resumable);
    }
    return { adopted: new Map(), checkpoints };
  }

  async write(item: WorkItem, wholeTarget?: WholeFileTarget): Promise<CopyResult | undefined> {
    const { settings, hasRivals, source, signal } = this.#context;
    // Without an intent, the attempt after a crash would take ferry's own copy for a file that someone else put there.
    const mayBeMistaken =
      mayKeepCopy(settings) || settings.migrateVersions || item.entry.details?.recordedCopy !== undefined;
    if (hasRivals || (mayBeMistaken && !item.isInDoubt)) {
      // An entry with an intent escapes the overwrite policy, so it gets none while it waits for a restore.
      if (settings.restoreArchived && !settings.migrateVersions && item.entry.kind === 'file')
        await (await source.open(item.entry, signal)).close();
      await this.#storeIntent(item);
    }
    if (item.entry.kind === 'symlink') return copyLink(this.#context, item, this);
    if (!settings.migrateVersions) return this.#upload(item, wholeTarget);
    return copyVersions(this.#context, this.#destination, item, {
      upload: (version) => this.#upload(version),
      abandon: (version) => this.abandon(version),
      completeAdopted: (version) => this.completeAdopted(version),
    });
  }

  layoutOf(file: SourceFile): PartLayout {
    const layout = uploadLayout(this.#context.settings, this.#destination.uploadLimits, file.sizeBytes);
    const concurrency = isReadInOrder(this.#context, file) ? 1 : layout.concurrency;
    return { partBytes: layout.partBytes, concurrency, sendsWholeParts: true };
  }

  create(item: WorkItem, file: SourceFile, target: TargetMetadata | undefined): Promise<FileWriter> {
    return this.#destination.beginUpload(item.entry.path, this.#optionsFor(item, file, target), this.#context.signal);
  }

  async createLink(
    item: WorkItem,
    { target, mtimeUs, metadata }: SymbolicLink,
    headers?: ObjectHeaders,
  ): Promise<WriteResult> {
    const original = { sizeBytes: target.length, mtimeUs, headers };
    const options = {
      ...this.#commonOptions(item, metadata),
      original,
      partBytes: target.length,
      isLink: true,
      saveState: async () => {},
    };
    const writer = await this.#destination.beginUpload(item.entry.path, options, this.#context.signal);
    await writer.write(target, 0);
    await this.beforeFinish(item, original);
    try {
      return await writer.finish(mtimeUs);
    } catch (error) {
      this.onErrorAfterFinish(item, error, false);
      throw error;
    }
  }

  async resume(
    item: WorkItem,
    file: SourceFile,
    target: TargetMetadata | undefined,
    checkpoint: Checkpoint,
  ): Promise<FileWriter> {
    if (checkpoint.upload === undefined) throw new FerryError('not-found', 'the checkpoint names no upload');
    const upload = { path: item.entry.path, state: checkpoint.upload };
    return this.#destination.resumeUpload(
      upload,
      savedBytesOf(checkpoint),
      this.#optionsFor(item, file, target),
      this.#context.signal,
    );
  }

  async copyOnServer(item: WorkItem, file: SourceFile): Promise<WriteResult | undefined> {
    const { signal } = this.#context;
    const { checkpoint } = item;
    if (!this.#copiesOnServer || !mayCopyOnServer(this.#context, item, file)) return undefined;
    if (checkpoint !== undefined && checkpoint.sourceVersion !== file.version) await this.abandon(item);
    let isFinishing = false;
    const beforeFinish = async (): Promise<void> => {
      await this.beforeFinish(item, file);
      isFinishing = true;
    };
    try {
      const options = { ...this.#optionsFor(item, file, undefined), state: item.checkpoint?.upload, beforeFinish };
      return await this.#destination.copyObject(item.entry.path, file, options, signal);
    } catch (error) {
      item.avoidsServerCopy = true;
      if (isFinishing) this.onErrorAfterFinish(item, error, false);
      throw error;
    }
  }

  async completeAdopted(item: WorkItem): Promise<Loss[]> {
    const { source, signal } = this.#context;
    if (item.entry.kind !== 'file' || !isBucket(this.#context.settings.source)) return [];
    const file = await source.open(item.entry, signal);
    return copyTags(this.#context, item, { file, target: this, written: {} }).finally(() => file.close());
  }

  setTags(item: WorkItem, written: Pick<WriteResult, 'versionId'>, tags: Tags): Promise<boolean> {
    return this.#destination.setTags(item.entry.path, written.versionId, tags, this.#context.signal);
  }

  async beforeFinish(item: WorkItem, file: Pick<SourceFile, 'sizeBytes' | 'mtimeUs' | 'isRemoved'>): Promise<void> {
    const signal = file.isRemoved ? NEVER_ABORTED : this.#context.signal;
    if (needsGuard(this.#context, item)) await makeWay(this.#context, item, file, signal);
  }

  onErrorAfterFinish(item: WorkItem, error: unknown, hasFinished: boolean): void {
    item.isInDoubt ||= hasKind(error, 'io');
    // Only an object that has surely arrived is marked as bad. Otherwise, days later, the name may be someone else's file.
    item.hasBadCopy ||= hasFinished || hasKind(error, 'corrupt');
  }

  async abandon(item: WorkItem): Promise<void> {
    const state = item.checkpoint?.upload;
    try {
      if (state !== undefined) await this.#destination.abortUpload({ path: item.entry.path, state }, NEVER_ABORTED);
    } catch (error) {
      // The checkpoint is the only record of the upload, so it must stay until the bucket answers again.
      if (isStoreWide(error)) throw error;
      this.#context.noteOrphanedTemporary();
    }
    await dropCheckpoint(this.#context, item);
  }

  /** Any upload may have been carried out although its reply was lost. */
  mayHavePublished(): boolean {
    return true;
  }

  /** Each object of the group is durable already. */
  async commit(): Promise<undefined> {}

  /** The objects stay. The next attempt uploads them again, or recognises them by their intents. */
  async rollBack(): Promise<void> {}

  /** A bucket has no directories. Those that stay empty get a marker object in the last phase. */
  async makeDirectory(): Promise<void> {}

  prepareDirectories(paths: readonly RelativePath[]): Promise<void> {
    return this.#destination.prefetch(paths, this.#context.signal);
  }

  async setDirectoryMetadata(path: RelativePath, mtimeUs: number): Promise<Metadata[]> {
    await this.#destination.putDirectoryMarker(path, mtimeUs, this.#context.signal);
    return [];
  }

  /** No test file is written, because it would be a visible object. The file fails by name. */
  async requireWritable(): Promise<void> {}

  /** Parts wait in memory until they are sent, so large uploads take turns. */
  #upload(item: WorkItem, wholeTarget?: WholeFileTarget): Promise<CopyResult> {
    const { settings, uploadMemory } = this.#context;
    const { sizeBytes } = item.entry;
    const { partBytes, concurrency } = uploadLayout(settings, this.#destination.uploadLimits, sizeBytes);
    const bufferedBytes = Math.min(sizeBytes, partBytes * concurrency);
    const upload = (): Promise<CopyResult> => copyFile(this.#context, item, this, wholeTarget);
    return bufferedBytes > CHUNK_BYTES ? uploadMemory.runWith(bufferedBytes, upload) : upload();
  }

  #commonOptions(
    item: WorkItem,
    metadata: TargetMetadata | undefined,
  ): Omit<UploadOptions, 'original' | 'partBytes' | 'saveState'> {
    const context = this.#context;
    return {
      metadata,
      leftOutVersions: item.leftOutVersions,
      recordsMd5: context.recordsMd5,
      mustBeNew: mustBeNew(context.settings, item.hasBadCopy),
      rateLimiter: context.byteLimiter,
      // The ledger refuses an intent whose lease is lost, so storing one confirms the lease.
      confirmLease: context.isLedgerShared ? () => this.#storeIntent(item) : undefined,
    };
  }

  #optionsFor(item: WorkItem, file: SourceFile, metadata: TargetMetadata | undefined): UploadOptions {
    const context = this.#context;
    return {
      ...this.#commonOptions(item, metadata),
      original: file,
      partBytes: this.layoutOf(file).partBytes,
      async saveState(upload) {
        item.checkpoint = { offsetBytes: 0, crc32c: 0, sourceVersion: file.version, upload };
        await context.saveCheckpoint(item.index, item.checkpoint);
      },
    };
  }

  async #storeIntent(item: WorkItem): Promise<void> {
    item.claim = await this.#intents.add(basicOutcome(item.index, item.entry, 'done', '', Date.now()));
  }
}

/** The server's copy gives no checksum but the source's own, and cannot be sent on a condition about the destination. */
function mayCopyOnServer(context: ShardContext, item: WorkItem, { md5, crc64, firstChecksum }: SourceFile): boolean {
  const { settings, recorder, recordsMd5, isLedgerShared } = context;
  const checksum = formatReported({ md5, crc64 });
  const lacksChecksum =
    (recordsMd5 && md5 === undefined) ||
    (recorder.writesManifest && checksum === undefined) ||
    (firstChecksum ?? checksum) !== checksum;
  const needsCondition = mustBeNew(settings, item.hasBadCopy) || (isLedgerShared && settings.migrateVersions);
  const hasBegunUpload = savedBytesOf(item.checkpoint) > 0;
  const isUnfit = item.avoidsServerCopy || item.hasBadCopy || item.entry.isOpaque;
  return !lacksChecksum && !needsCondition && !hasBegunUpload && !isUnfit;
}

export async function abortUploads(
  destination: ObjectDestination,
  task: UncleanTask,
  signal: AbortSignal,
): Promise<void> {
  const entries = decodeEntries(task.entries);
  await forEachConcurrently(
    task.recovery.checkpoints,
    destination.capabilities.concurrency,
    async ({ index, checkpoint }) => {
      const { path } = entryAt(entries, index);
      if (checkpoint.upload !== undefined) await destination.abortUpload({ path, state: checkpoint.upload }, signal);
    },
  );
}
