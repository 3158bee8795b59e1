// Writes small files to a local disk in one step each, and reads them back a group at a time.

import type { StagedDestination } from '../../stores/contract/destination.ts';
import type { WholeFile } from '../../stores/contract/source.ts';
import { CHUNK_BYTES, type CopyResult, type ShardContext, type WorkItem } from '../context.ts';
import { formatDigest, type Digest } from '../stream/digest.ts';
import { outcomeDetailsOf } from '../stream/outcome-details.ts';
import { isDetailed, lossesOf, verifyWriteResult } from '../stream/verification.ts';
import type { WholeFileTarget } from '../stream/write-target.ts';
import type { StagingDirectories } from './staging-directories.ts';
import type { PendingOutcome } from './strategy.ts';
import { discardTemporary, traitsOf } from './temporaries.ts';

export class WholeTemporaries implements WholeFileTarget {
  readonly maxBytes = CHUNK_BYTES;
  readonly #context: ShardContext;
  readonly #destination: StagedDestination;
  readonly #staging: StagingDirectories;

  /** The destination must have `createWhole`. */
  constructor(context: ShardContext, destination: StagedDestination, staging: StagingDirectories) {
    this.#staging = staging;
    this.#context = context;
    this.#destination = destination;
  }

  /** With `auditMode=detailed`, the result is true only if `findDamaged` does not return the item. */
  async write(item: WorkItem, file: WholeFile, digest: Digest): Promise<CopyResult> {
    const context = this.#context;
    const { guard, recorder, settings } = context;
    const { entry, isUnlinked } = item;
    const wanted = guard.targetForFile(entry.path, file.metadata);
    item.temporary = await this.#staging.nameFor(item);
    try {
      const written = await this.#destination.createWhole!(
        item.temporary,
        file,
        wanted,
        traitsOf(settings, entry, file, wanted),
      );
      const verification = verifyWriteResult(context, file, digest, written);
      guard.requirePrivate(entry.path, written.metadata, wanted);
      const original = { kind: 'file', metadata: file.metadata, linkKey: (file.signature ?? entry).linkKey } as const;
      const { notKept, metadata } = recorder.record(
        entry,
        original,
        { metadata: written.metadata, isUnlinked },
        wanted,
      );
      const losses = verification === 'size' ? [...notKept, ...lossesOf(context, file, written)] : notKept;
      if (isDetailed(settings, file.mtimeUs))
        item.awaitedReadBack = { name: item.temporary, sizeBytes: file.sizeBytes, crc32c: digest.crc32c };
      return {
        sizeBytes: file.sizeBytes,
        mtimeUs: file.mtimeUs,
        verification: item.awaitedReadBack === undefined ? verification : 'read-back',
        checksum: formatDigest(digest),
        identity: written.identity,
        details: outcomeDetailsOf(entry, file, written, losses),
        metadata,
      };
    } catch (error) {
      await discardTemporary(context, this.#destination, item);
      throw error;
    }
  }

  /** Call it once the group's temporaries are synced. Returns those that do not read back as they were written. */
  async findDamaged(written: readonly PendingOutcome[]): Promise<PendingOutcome[]> {
    const unread = written.filter(({ item }) => item.awaitedReadBack !== undefined);
    if (unread.length === 0) return [];
    const isIntact = await this.#destination.readBackWhole!(unread.map(({ item }) => item.awaitedReadBack!));
    return unread.filter((_, index) => !isIntact[index]);
  }
}
