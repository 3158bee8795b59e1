// The commit strategy of a job with `pack=tar`. It keeps a group's small files in memory, and commits them as one pack, which is
// durable under its name before their outcomes are recorded. All other entries go to the destination's own strategy.
//
// A pack has a name of its own and replaces nothing, so it needs no intent. If a crash keeps its outcomes from being recorded,
// its files are copied again, and the job's last run moves it to the trash.

import { encodeOutcomes } from '../../ledger/codecs/batches.ts';
import type { Entry } from '../../model/entry.ts';
import { isBucket } from '../../model/location.ts';
import type { Loss, Metadata, TargetMetadata } from '../../model/metadata.ts';
import { failedOutcome, type Outcome } from '../../model/outcome.ts';
import { DEFAULT_PACK_BELOW_BYTES, identityOfMember } from '../../model/pack.ts';
import type { PackMember } from '../../model/recorded-copy.ts';
import { parentOf, ROOT, type RelativePath } from '../../model/relative-path.ts';
import { packTag } from '../../model/task.ts';
import type { WholeFile } from '../../stores/contract/source.ts';
import { lockName } from '../../stores/net/connection-slots.ts';
import { discardPack, writePack } from '../../stores/packs/pack-writer.ts';
import { NewTarEntry } from '../../stores/packs/tar.ts';
import { BufferArena } from '../../util/buffer-arena.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import { cachedUntilFailure, type Cached } from '../../util/memoize.ts';
import { claimedError } from '../commit/replacement-guard.ts';
import type { CommitRemedies, CommitStrategy, PendingOutcome, Recovered, RecoveryRequest } from '../commit/strategy.ts';
import type { CopyResult, ShardContext, WorkItem } from '../context.ts';
import { throwIfOutage } from '../outage.ts';
import { protectsOthersWork } from '../overwrite-policy.ts';
import { hasAnotherFolder, isWorthRetrying, MAX_TRIES } from '../retries.ts';
import { formatDigest, type Digest } from '../stream/digest.ts';
import { outcomeDetailsOf } from '../stream/outcome-details.ts';
import { isDetailed } from '../stream/verification.ts';
import type { WholeFileTarget } from '../stream/write-target.ts';
import type { LooseFiles } from './loose-files.ts';
import { memberMetadataFor, memberTargetFor } from './member-metadata.ts';

/** A file that waits for its group's pack. */
interface WaitingMember {
  readonly entry: NewTarEntry;
  /** The headers of the directories above it, from the top down. */
  readonly directories: readonly NewTarEntry[];
  /** What a copy of its own would have had to keep to. */
  readonly limit: TargetMetadata | undefined;
}

export class PackStrategy implements CommitStrategy {
  readonly groupWaitMs = { unlimited: 5000, limited: 1000 };
  readonly #context: ShardContext;
  readonly #inner: CommitStrategy;
  readonly #folder: RelativePath;
  readonly #loose: LooseFiles;
  readonly #target: WholeFileTarget;
  readonly #contents: BufferArena;
  readonly #waiting = new Map<WorkItem, WaitingMember>();
  readonly #directories = new Map<RelativePath, Cached<readonly NewTarEntry[]>>();

  constructor(context: ShardContext, inner: CommitStrategy, folder: RelativePath, loose: LooseFiles) {
    this.#context = context;
    this.#inner = inner;
    this.#folder = folder;
    this.#loose = loose;
    this.#contents = new BufferArena(context.buffers);
    this.#target = {
      maxBytes: (context.settings.packBelow ?? DEFAULT_PACK_BELOW_BYTES) - 1,
      // A further name could not be made a hard link to a member.
      accepts: ({ signature }) => signature?.linkKey === undefined || !context.recorder.keepsHardLinks,
      write: (item, file, digest) => this.#addMember(item, file, digest),
    };
  }

  async recover(request: RecoveryRequest): Promise<Recovered> {
    const { destination, jobId, lease, signal } = this.#context;
    for (const epoch of request.recovery.uncleanEpochs) {
      await discardPack(destination, this.#folder, packTag(jobId, { ...lease, epoch }), signal).catch(() =>
        this.#context.noteOrphanedTemporary(),
      );
    }
    return this.#inner.recover(request);
  }

  async write(item: WorkItem): Promise<CopyResult | undefined> {
    return this.#inner.write(item, (await this.#loose.mayPack(item.entry.path)) ? this.#target : undefined);
  }

  bytesHeldFor(item: WorkItem): number {
    return this.#waiting.get(item)?.entry.lengthBytes ?? 0;
  }

  abandon(item: WorkItem): Promise<void> {
    this.#forget(item);
    return this.#inner.abandon(item);
  }

  mayHavePublished(item: WorkItem): boolean {
    return this.#inner.mayHavePublished(item);
  }

  async completeAdopted(item: WorkItem): Promise<Loss[]> {
    return (await this.#inner.completeAdopted?.(item)) ?? [];
  }

  /** The pack comes last, so that little can keep its outcomes from being recorded. */
  async commit(group: readonly PendingOutcome[], remedies: CommitRemedies): Promise<undefined> {
    const packed = group.filter(({ item }) => item.isWritten && this.#waiting.has(item));
    const others = group.filter(({ item }) => !this.#waiting.has(item));
    if (others.length > 0) await this.#inner.commit(others, remedies);
    const members = await this.#withoutClaimed(packed);
    try {
      if (members.length > 0) await this.#writeWithRetries(members);
    } catch (error) {
      await throwIfOutage({ ...this.#context, signal: NEVER_ABORTED }, error);
      await this.#inner.requireWritable((members[0] as PendingOutcome).item.entry, error, NEVER_ABORTED);
      for (const pending of members) fail(pending, error);
    }
    for (const { item } of group) this.#forget(item);
  }

  rollBack(group: readonly PendingOutcome[]): Promise<void> {
    return this.#inner.rollBack(group.filter(({ item }) => !this.#forget(item)));
  }

  async finish(): Promise<void> {
    await this.#inner.finish?.();
  }

  makeDirectory(path: RelativePath): Promise<void> {
    return this.#inner.makeDirectory(path);
  }

  async prepareDirectories(paths: readonly RelativePath[]): Promise<void> {
    await this.#inner.prepareDirectories?.(paths);
  }

  setDirectoryMetadata(path: RelativePath, mtimeUs: number, target: TargetMetadata | undefined): Promise<Metadata[]> {
    return this.#inner.setDirectoryMetadata(path, mtimeUs, target);
  }

  requireWritable(entry: Entry, error: unknown, signal: AbortSignal): Promise<void> {
    return this.#inner.requireWritable(entry, error, signal);
  }

  /** Returns whether the item was waiting for a pack. */
  #forget(item: WorkItem): boolean {
    const content = this.#waiting.get(item)?.entry.content;
    if (content !== undefined) this.#contents.release(content);
    return this.#waiting.delete(item);
  }

  /** The result gets its identity and its verification when the pack has been written. */
  async #addMember(item: WorkItem, file: WholeFile, digest: Digest): Promise<CopyResult> {
    const { guard, recorder, settings } = this.#context;
    const { entry } = item;
    const { sizeBytes, mtimeUs } = file;
    const limit = guard.targetForFile(entry.path, file.metadata);
    const target = limit ?? memberTargetFor(this.#context, file.metadata, 'file');
    const held = memberMetadataFor(target, 'file');
    const original = { kind: 'file', metadata: file.metadata, linkKey: (file.signature ?? entry).linkKey } as const;
    const { notKept, metadata } = recorder.record(entry, original, { metadata: held }, target);
    const losesHeaders = file.headers !== undefined && isBucket(settings.destination);
    const directories = await this.#headersDownTo(parentOf(entry.path));
    const member = new NewTarEntry(
      { path: entry.path, kind: 'file', sizeBytes, mtimeUs, metadata: held },
      this.#contents.copy(file.content),
    );
    this.#waiting.set(item, { entry: member, directories, limit });
    return {
      sizeBytes,
      mtimeUs,
      verification: '',
      checksum: formatDigest(digest),
      identity: '',
      details: outcomeDetailsOf(
        entry,
        file,
        { sizeBytes, mtimeUs, identity: '' },
        losesHeaders ? [...notKept, 'headers'] : notKept,
      ),
      metadata,
    };
  }

  /** Without a header, tar would make a directory that is open to all. A source without modes has no headers to give. */
  #headersDownTo(path: RelativePath): Promise<readonly NewTarEntry[]> {
    let headers = this.#directories.get(path);
    if (headers === undefined) {
      const { source, signal } = this.#context;
      headers = cachedUntilFailure(async () => {
        if (path === ROOT || source.capabilities.lacksDirectoryTimes) return [];
        const above = await this.#headersDownTo(parentOf(path));
        const directory = await source.stat(path, signal);
        if (directory?.metadata === undefined) return above;
        const metadata = memberMetadataFor(
          memberTargetFor(this.#context, directory.metadata, 'directory'),
          'directory',
        );
        return [
          ...above,
          new NewTarEntry({ path, kind: 'directory', sizeBytes: 0, mtimeUs: directory.mtimeUs, metadata }),
        ];
      });
      this.#directories.set(path, headers);
    }
    return headers();
  }

  /** Fails each file whose name another job has copied from another source, and returns the others. */
  async #withoutClaimed(packed: readonly PendingOutcome[]): Promise<PendingOutcome[]> {
    const { hasRivals, settings, storeIntents } = this.#context;
    if (!hasRivals || packed.length === 0) return [...packed];
    const claims = await storeIntents(encodeOutcomes(packed.map(({ outcome }) => outcome as Outcome)));
    const byIndex = new Map(claims.map((claim) => [claim.index, claim]));
    return packed.filter((pending) => {
      const claim = byIndex.get(pending.item.index);
      const isClaimed = claim !== undefined && (claim.isPacked || claim.isInFlight) && protectsOthersWork(settings);
      if (isClaimed) fail(pending, claimedError(claim));
      return !isClaimed;
    });
  }

  async #writeWithRetries(members: PendingOutcome[]): Promise<void> {
    // tar sets the metadata of a directory when it leaves it, so the files of each must stay together.
    members.sort((a, b) => (a.item.entry.path < b.item.entry.path ? -1 : 1));
    const tag = packTag(this.#context.jobId, this.#context.lease);
    const unlock = this.#context.isOnlyShard ? undefined : await lockName(tag, NEVER_ABORTED);
    try {
      let tries = 1;
      for (;;) {
        try {
          return await this.#write(members, tag);
        } catch (error) {
          if (!hasAnotherFolder(error) && (!isWorthRetrying(error) || tries >= MAX_TRIES)) throw error;
          if (!hasAnotherFolder(error)) tries += 1;
        }
      }
    } finally {
      unlock?.();
    }
  }

  async #write(members: readonly PendingOutcome[], tag: string): Promise<void> {
    const { destination, settings, profiles, guard, leaseGuard, waits } = this.#context;
    const waiting = members.map(({ item }) => this.#waiting.get(item) as WaitingMember);
    const pieces = piecesOf(waiting);
    const readsBack = waiting.some(({ entry }) => isDetailed(settings, entry.header.mtimeUs));
    if (leaseGuard.hasExpired) await leaseGuard.renew(NEVER_ABORTED);
    const startMs = performance.now();
    const pack = await writePack(
      destination,
      { settings, profiles },
      {
        folder: this.#folder,
        tag,
        plannedFolder: members[0]?.item.temporary.plannedFolder,
        pieces,
        readsBack,
        verify({ metadata }) {
          for (const { entry, limit } of waiting) guard.requirePrivate(entry.header.path, metadata, limit);
        },
      },
    );
    waits.note('destination', startMs);

    const { identity, destinationIndex, verifiedChecksum } = pack.written;
    const places = pack.members.filter((_, index) => pieces[index]?.header.kind === 'file');
    const verification = verifiedChecksum ?? (readsBack ? 'read-back' : 'size');
    for (const [index, pending] of members.entries()) {
      const outcome = pending.outcome as Outcome;
      pending.outcome = {
        ...outcome,
        identity: identityOfMember(identity, places[index] as PackMember),
        verification,
        details: destinationIndex ? { ...outcome.details, destinationIndex } : outcome.details,
      };
    }
  }
}

/** Returns the members' entries in their order, each after the headers of its directories that have not come yet. */
function piecesOf(members: readonly WaitingMember[]): NewTarEntry[] {
  const pieces: NewTarEntry[] = [];
  let previous: readonly NewTarEntry[] = [];
  for (const { directories, entry } of members) {
    if (directories !== previous) pieces.push(...directories.filter((header, depth) => header !== previous[depth]));
    pieces.push(entry);
    previous = directories;
  }
  return pieces;
}

function fail(pending: PendingOutcome, error: unknown): void {
  pending.outcome = failedOutcome(pending.item.index, pending.item.entry, error, Date.now());
}
