// Fills a new directory under a temporary name, with its small files under their real ones. One rename then publishes them
// all. If the directory has other files by then, or a group holds only some of its files, each is renamed by itself.

import type { Entry } from '../../model/entry.ts';
import { keepsModes } from '../../model/job-policy.ts';
import { parentOf, ROOT, type RelativePath } from '../../model/relative-path.ts';
import { temporaryTag, type Lease } from '../../model/task.ts';
import type { StagedDestination, TemporaryName } from '../../stores/contract/destination.ts';
import { stagingPathOf, temporaryOf } from '../../stores/temporary-name.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import { CHUNK_BYTES, type ShardContext, type WorkItem } from '../context.ts';
import { needsGuard } from './replacement-guard.ts';
import type { PendingOutcome } from './strategy.ts';

/** For fewer files, a directory of their own saves too little. */
const MIN_FILES = 8;

/** A directory of a task that may be staged. */
interface Candidate {
  readonly directory: RelativePath;
  /** The indices of its entries. */
  readonly indices: number[];
}

export class StagingDirectories {
  readonly #context: ShardContext;
  readonly #destination: StagedDestination;
  readonly #candidates: ReadonlyMap<RelativePath, Candidate>;
  /** The tag of each staging directory that is still to be published or removed. It is undefined if there is to be none. */
  readonly #tags = new Map<RelativePath, Promise<string | undefined>>();

  constructor(context: ShardContext, destination: StagedDestination) {
    this.#context = context;
    this.#destination = destination;
    // Directories that a manifest makes private are found by their paths.
    const mayStage =
      context.isOnlyShard && (keepsModes(context.settings) || !context.entries.some(({ manifest }) => manifest));
    this.#candidates = mayStage ? candidatesAmong(context.entries) : new Map();
  }

  /** Returns the name for the item's temporary. */
  async nameFor({ temporary }: WorkItem): Promise<TemporaryName> {
    const directory = parentOf(temporary.path);
    let tag = this.#tags.get(directory);
    if (tag === undefined) {
      tag = this.#chooseTag(directory);
      this.#tags.set(directory, tag);
    }
    const { path, plannedFolder } = temporary;
    return { path, tag: temporary.tag, isLink: false, plannedFolder, stagingTag: await tag };
  }

  /** Publishes each staging directory of which the group has all files. Those items are no longer `isWritten`. */
  async publishComplete(group: readonly PendingOutcome[]): Promise<void> {
    const itemsByTag = new Map<string, WorkItem[]>();
    for (const { item } of group) {
      const { stagingTag } = item.temporary;
      if (stagingTag === undefined || !item.isWritten || needsGuard(this.#context, item)) continue;
      const items = itemsByTag.get(stagingTag) ?? [];
      items.push(item);
      itemsByTag.set(stagingTag, items);
    }
    for (const items of itemsByTag.values()) {
      const directory = parentOf((items[0] as WorkItem).entry.path);
      if (items.length !== this.#candidates.get(directory)?.indices.length) continue;
      if (
        !(await this.#destination.publishStaged(
          items.map(({ temporary }) => temporary),
          NEVER_ABORTED,
        ))
      )
        continue;
      this.#tags.delete(directory);
      for (const item of items) item.isWritten = false;
    }
  }

  /** Removes the staging directories whose files were published one by one, or not at all. It throws nothing. */
  async removeUnpublished(): Promise<void> {
    for (const [directory, pendingTag] of this.#tags) {
      const tag = await pendingTag;
      const isGone =
        tag === undefined ||
        (await this.#destination.removeDirectory(stagingPathOf(directory, tag), NEVER_ABORTED).catch(() => false));
      if (!isGone) this.#context.noteOrphanedTemporary();
    }
  }

  /** An error is left to the write that follows. */
  async #chooseTag(directory: RelativePath): Promise<string | undefined> {
    const { jobId, lease, signal } = this.#context;
    const candidate = this.#candidates.get(directory);
    const mayStage =
      candidate !== undefined && (await this.#destination.mayStage(directory, signal).catch(() => false));
    return mayStage ? stagingTagOf(jobId, lease, candidate) : undefined;
  }
}

/**
 * Turns the files in an earlier attempt's staging directories into ordinary temporaries of that attempt, and removes the
 * directories. Returns false if one stays.
 */
export async function unstage(
  destination: StagedDestination,
  { jobId, lease, entries }: Pick<ShardContext, 'jobId' | 'lease' | 'entries'>,
  signal: AbortSignal,
): Promise<boolean> {
  let areAllGone = true;
  for (const candidate of destination.createWhole === undefined ? [] : candidatesAmong(entries).values()) {
    const stagingTag = stagingTagOf(jobId, lease, candidate);
    const path = stagingPathOf(candidate.directory, stagingTag);
    if ((await destination.stat(path, signal)) === undefined) continue;
    for (const index of candidate.indices) {
      const name = temporaryOf(jobId, lease, entries, index);
      await destination.takeOver({ ...name, stagingTag }, name.tag, signal);
    }
    areAllGone = (await destination.removeDirectory(path, signal)) && areAllGone;
  }
  return areAllGone;
}

/** Any entry but a small, new file would be made in the directory itself, which could then not be replaced. */
function candidatesAmong(entries: readonly Entry[]): Map<RelativePath, Candidate> {
  const candidates = new Map<RelativePath, Candidate>();
  const unfit = new Set([ROOT]);
  for (const [index, { path, kind, sizeBytes, linkKey, mark }] of entries.entries()) {
    const directory = parentOf(path);
    const candidate = candidates.get(directory) ?? { directory, indices: [] };
    if (candidate.indices.push(index) === 1) candidates.set(directory, candidate);
    if (kind !== 'file' || sizeBytes > CHUNK_BYTES || (linkKey ?? mark) !== undefined) unfit.add(directory);
  }
  return new Map(
    [...candidates].filter(([directory, { indices }]) => indices.length >= MIN_FILES && !unfit.has(directory)),
  );
}

function stagingTagOf(jobId: string, lease: Lease, { indices }: Candidate): string {
  return `${temporaryTag(jobId, lease, indices[0] as number)}-directory`;
}
